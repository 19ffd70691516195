// The safetensors format: an 8-byte header length, a JSON header, then the tensors' bytes with no
// gaps. All is little-endian, as is every machine that this package runs on.
import { type FileHandle, open } from 'node:fs/promises';
import { LocalSgdError } from '../../support/errors.js';
import { readFailure } from '../../support/files.js';
import { isRecord } from '../../support/numbers.js';
import { grouped, show } from '../../support/wording.js';
import { isOnnxPath } from '../architecture.js';

const ELEMENT_BITS = {
  F4: 4,
  F6_E2M3: 6,
  F6_E3M2: 6,
  BOOL: 8,
  U8: 8,
  I8: 8,
  F8_E4M3: 8,
  F8_E4M3FNUZ: 8,
  F8_E5M2: 8,
  F8_E5M2FNUZ: 8,
  F8_E8M0: 8,
  U16: 16,
  I16: 16,
  F16: 16,
  BF16: 16,
  U32: 32,
  I32: 32,
  F32: 32,
  U64: 64,
  I64: 64,
  F64: 64,
  C64: 64,
} as const;
export type Dtype = keyof typeof ELEMENT_BITS;

/** The limit on a header's bytes in the format's reference implementation. */
export const LONGEST_HEADER = 100_000_000;
const READ_AHEAD = 1 << 16;
const LONGEST_READ = 1 << 30;
/** Holds the name of a zip archive's first file. */
const PICKLE_SIGN_BYTES = 512;

export interface TensorInfo {
  readonly name: string;
  readonly dtype: Dtype;
  readonly shape: readonly number[];
}

export interface TensorSource extends TensorInfo {
  /** The values in order, in pieces of any size; a generator keeps a large tensor out of memory. */
  readonly chunks: Iterable<ArrayBufferView>;
}

export interface StoredTensor extends TensorInfo {
  /** Where the tensor's bytes start, counted from the start of the file. */
  readonly offset: number;
}

/** The result has a fraction if a tensor of sub-byte values ends within a byte, which the format forbids. */
export function byteLength({ dtype, shape }: TensorInfo): number {
  return shape.reduce((product, size) => product * size, ELEMENT_BITS[dtype] / 8);
}

/** All of a file that comes before the bytes of these tensors. */
export function encodeHeader(tensors: readonly TensorInfo[], metadata: Record<string, string>): Uint8Array {
  let end = 0;
  const entries = tensors.map((tensor) => {
    end += byteLength(tensor);
    return [
      tensor.name,
      { dtype: tensor.dtype, shape: tensor.shape, data_offsets: [end - byteLength(tensor), end] },
    ];
  });
  const notes = Object.keys(metadata).length > 0 ? [['__metadata__', metadata]] : [];
  const json = JSON.stringify(Object.fromEntries([...notes, ...entries]));
  // Padded with spaces, so that the tensors start on an 8-byte boundary.
  const header = Buffer.alloc(8 + Math.ceil(Buffer.byteLength(json) / 8) * 8, ' ');
  if (header.length > LONGEST_HEADER) {
    throw new LocalSgdError(
      'TOO_LARGE',
      `A safetensors header holds at most 100 MB; this one needs ${grouped(header.length)} bytes.`,
    );
  }
  header.writeBigUInt64LE(BigInt(header.length - 8));
  header.write(json, 8);
  return header;
}

export function* encodeSafetensors(
  tensors: readonly TensorSource[],
  metadata: Record<string, string>,
): Generator<Uint8Array> {
  yield encodeHeader(tensors, metadata);
  for (const { chunks } of tensors) {
    for (const chunk of chunks) yield new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  }
}

function isSizeList(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0);
}

/** `torch.save` writes a zip archive that starts with a pickle, and once wrote a bare one, of protocol 2 to 5. */
function isPickle(start: Buffer): boolean {
  if (start.toString('latin1', 0, 2) === 'PK') return start.includes('data.pkl');
  return start[0] === 0x80 && start[1] >= 2 && start[1] <= 5 && start[2] !== 0;
}

/** An open file whose header has been checked against its size. */
export class SafetensorsFile {
  readonly path: string;
  readonly tensors = new Map<string, StoredTensor>();
  readonly metadata = new Map<string, string>();
  size = 0;
  private readonly handle: FileHandle;
  private ahead = { offset: 0, bytes: new ArrayBuffer(0) };

  private constructor(path: string, handle: FileHandle) {
    this.path = path;
    this.handle = handle;
  }

  static async open(path: string): Promise<SafetensorsFile> {
    const handle = await open(path).catch((cause) => Promise.reject(readFailure(path, cause)));
    const file = new SafetensorsFile(path, handle);
    try {
      await file.readHeader();
      return file;
    } catch (problem) {
      await handle.close();
      throw problem instanceof LocalSgdError ? problem : readFailure(path, problem);
    }
  }

  /** Reads bytes into a buffer of their own, so that they are aligned for any typed array. */
  async read(offset: number, length: number): Promise<ArrayBuffer> {
    const bytes = new Uint8Array(length);
    for (let done = 0; done < length; ) {
      const { bytesRead } = await this.handle
        .read(bytes.subarray(done), 0, Math.min(length - done, LONGEST_READ), offset + done)
        .catch((cause) => Promise.reject(readFailure(this.path, cause)));
      if (bytesRead === 0) this.refuse('it is cut short');
      done += bytesRead;
    }
    return bytes.buffer;
  }

  /** Small tensors are read several at a time, since each read is a trip to another thread. */
  async readTensor(tensor: StoredTensor): Promise<ArrayBuffer> {
    const [{ offset }, length] = [tensor, byteLength(tensor)];
    if (length >= READ_AHEAD) return this.read(offset, length);
    let { ahead } = this;
    if (offset < ahead.offset || offset + length > ahead.offset + ahead.bytes.byteLength) {
      ahead = { offset, bytes: await this.read(offset, Math.min(READ_AHEAD, this.size - offset)) };
      this.ahead = ahead;
    }
    return ahead.bytes.slice(offset - ahead.offset, offset - ahead.offset + length);
  }

  close(): Promise<void> {
    return this.handle.close();
  }

  private refuse(problem: string): never {
    throw new LocalSgdError('INVALID_DATA', `${this.path} is not a whole safetensors file: ${problem}.`);
  }

  private async readHeader(): Promise<void> {
    this.size = (await this.handle.stat()).size;
    const length = Number(new DataView(await this.read(0, 8)).getBigUint64(0, true));
    if (length > Math.min(this.size - 8, LONGEST_HEADER)) {
      if (isPickle(Buffer.from(await this.read(0, Math.min(this.size, PICKLE_SIGN_BYTES))))) {
        throw new LocalSgdError(
          'INVALID_DATA',
          `${this.path} is a pickle, as torch.save writes, and only Python can read that. Save the weights with safetensors.torch.save_model(model, "weights.safetensors"), or save_file for a state_dict.`,
        );
      }
      if (isOnnxPath(this.path))
        throw new LocalSgdError(
          'INVALID_DATA',
          `${this.path} is an ONNX file, which only --model takes. Train it, even for --rounds 0, and give that run's folder here.`,
        );
      this.refuse('it does not start with a header that fits in it');
    }
    const text = new TextDecoder().decode(await this.read(8, length));
    let header: unknown;
    try {
      header = JSON.parse(text);
    } catch {
      this.refuse('its header is not JSON');
    }
    if (!isRecord(header)) this.refuse('its header is not an object');

    const start = 8 + length;
    for (const [name, entry] of Object.entries(header)) {
      if (name !== '__metadata__') this.tensors.set(name, this.checkedTensor(name, entry, start));
      else this.readMetadata(entry ?? {});
    }
    let end = start;
    for (const tensor of [...this.tensors.values()].sort(
      (a, b) => a.offset - b.offset || byteLength(a) - byteLength(b),
    )) {
      if (tensor.offset !== end)
        this.refuse(`the tensor ${show(tensor.name)} overlaps another or follows a gap`);
      end += byteLength(tensor);
    }
    if (end !== this.size)
      this.refuse(`its header describes ${grouped(end)} bytes, but it has ${grouped(this.size)}`);
  }

  private readMetadata(entry: unknown): void {
    if (!isRecord(entry)) this.refuse('its metadata is not an object');
    for (const [key, value] of Object.entries(entry)) {
      if (typeof value === 'object' && value !== null) this.refuse(`its metadata ${show(key)} is not text`);
      this.metadata.set(key, String(value));
    }
  }

  private checkedTensor(name: string, entry: unknown, start: number): StoredTensor {
    const { dtype, shape, data_offsets: offsets }: Record<string, unknown> = isRecord(entry) ? entry : {};
    if (typeof dtype !== 'string' || !Object.hasOwn(ELEMENT_BITS, dtype)) {
      this.refuse(`the tensor ${show(name)} has the unknown dtype ${show(dtype)}`);
    }
    if (!isSizeList(shape) || !isSizeList(offsets) || offsets.length !== 2)
      this.refuse(`the tensor ${show(name)} has no proper shape or place`);
    const tensor = { name, dtype: dtype as Dtype, shape, offset: start + offsets[0] };
    if (offsets[1] - offsets[0] !== byteLength(tensor))
      this.refuse(`the size of the tensor ${show(name)} does not match its shape`);
    return tensor;
  }
}
