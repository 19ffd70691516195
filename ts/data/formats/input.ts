// A file's bytes, unpacked if it is gzipped. They are read once and in order, so a pipe works too.
import { open } from 'node:fs/promises';
import { LocalSgdError } from '../../support/errors.js';
import { readFailure, reasonOf } from '../../support/files.js';
import { requireMemory } from '../../support/machine/memory.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import { DEFLATE_CEILING } from '../rows/limits.js';
import { ByteStream } from './byte-stream.js';
import { gunzip, isGzip } from './gzip.js';

export interface Input {
  readonly path: string;
  readonly bytes: ByteStream;
  /** The size in bytes, which is known only for a file that is neither gzipped nor a pipe. */
  readonly size?: number;
  /** Whether `path` leads to these very bytes, so that they can be read again and in any order. */
  readonly isPlainFile?: boolean;
  /** An upper bound on the length of `bytes`. */
  readonly mostBytes: number;
  /** The fraction of the file that has been read, from 0 to 1. It is 1 if the size is not known. */
  progress(): number;
}

/** Opens a file for as long as `use` runs. */
export async function withInput<Result>(
  path: string,
  use: (input: Input) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const failed = (cause: unknown): Promise<never> => Promise.reject(readFailure(path, cause));
  const handle = await open(path).catch(failed);
  try {
    const status = await handle.stat().catch(failed);
    const size = status.isFile() ? status.size : 0;
    let position = 0;
    const read = () =>
      handle.read(Buffer.allocUnsafe(raw.chunkBytes), 0, raw.chunkBytes).catch((cause: Error) => cause);
    async function* written(): AsyncGenerator<Buffer> {
      // A file is read one chunk ahead of its parser. A pipe is not, since that read might never end.
      for (let ahead: ReturnType<typeof read> | undefined; ; ) {
        if (signal?.aborted)
          throw new LocalSgdError('ABORTED', `Stopped while reading ${path}.`, { cause: signal.reason });
        const result = await (ahead ?? read());
        const { buffer, bytesRead } = result instanceof Error ? await failed(result) : result;
        if (bytesRead === 0) return;
        position += bytesRead;
        ahead = size > 0 ? read() : undefined;
        yield buffer.subarray(0, bytesRead);
      }
    }
    const raw: ByteStream = new ByteStream(written());
    const isPacked = isGzip(await raw.peek(2));
    return await use({
      path,
      bytes: isPacked ? new ByteStream(gunzip(raw, path, size)) : raw,
      size: isPacked || size === 0 ? undefined : size,
      isPlainFile: !isPacked && size > 0,
      mostBytes: (isPacked ? DEFLATE_CEILING * size : size) || Infinity,
      progress: () => (size > 0 ? Math.min(position / size, 1) : 1),
    });
  } finally {
    await handle.close();
  }
}

/** Reads everything into memory. A format that needs random access does so when its file is gzipped or a pipe. */
export async function allBytes(input: Input): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of input.bytes.chunks()) {
    length += chunk.length;
    if (chunks.push(chunk) % 256 > 0) continue;
    requireMemory((2 * length) / input.progress(), `Unpacking ${input.path}`, 'Unpack it first.');
    if (length >= 2 ** 31) refuseSize(`${input.path} holds more than 2 GB. Unpack it into a file first.`);
  }
  return Buffer.concat(chunks);
}

/** Turns a library's failure on a damaged file into an error of this package. */
export function refuseUnreadable(path: string, format: string, error: unknown): never {
  if (error instanceof LocalSgdError) throw error;
  return refuseData(
    `${path} is not a whole ${format} file: ${reasonOf(error)
      .replace(/\p{Cc}/gu, ' ')
      .slice(0, 300)
      .replace(/\.$/, '')}.`,
    error,
  );
}
