// The one place that writes and deletes files. It never replaces an input, nor a file of another kind than the one
// being written. Links are followed, and pipes and devices are written into.
import { randomBytes } from 'node:crypto';
import {
  accessSync,
  type BigIntStats,
  closeSync,
  constants,
  createReadStream,
  fstatSync,
  lstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { type FileHandle, open, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { LocalSgdError } from './errors.js';
import type { FileKind } from './file-kinds.js';
import { errnoOf, reasonOf, writeFailure } from './files.js';

const DEFAULT_SEARCH_BYTES = 1 << 16;
const PARTIAL_NAME = /^\.localsgd-[0-9a-f]{16}\.partial$/;

export type Contents = string | Iterable<Uint8Array | string> | AsyncIterable<Uint8Array>;

/** A file to write or delete, with what is needed to tell whether that is safe. */
export interface Output {
  readonly path: string;
  readonly kind: FileKind;
  /** The files that the command reads, none of which may be replaced. */
  readonly inputs?: readonly string[];
  /** Whether only its owner may read it. */
  readonly isSecret?: boolean;
  /** Throws if the writer has lost its lock on the folder. It is called just before each change. */
  readonly requireOwned?: () => void;
}

/** The status of the file that a path leads to, through any links; undefined if it cannot be reached. */
export function statusOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true, throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function isSameFile(a: BigIntStats | undefined, b: BigIntStats | undefined): boolean {
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

/** Resolves a path's links, even if the file at their end does not exist yet. */
function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (problem) {
    if (errnoOf(problem) !== 'ENOENT' || dirname(path) === path) throw problem;
  }
  const folder = realPathOf(dirname(path));
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? realPathOf(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
}

export function readBytesAt(path: string, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  const descriptor = openSync(path, 'r');
  try {
    return bytes.subarray(0, readSync(descriptor, bytes, 0, length, position));
  } finally {
    closeSync(descriptor);
  }
}

/** 1 or 2 for a name of standard output or standard error, such as /dev/stdout. */
export function standardStreamOf(path: string): number | undefined {
  const status = statusOf(path);
  return status && [1, 2].find((descriptor) => isSameFile(status, fstatSync(descriptor, { bigint: true })));
}

function unavailable(path: string, cause: unknown): LocalSgdError {
  return new LocalSgdError('OUTPUT_UNAVAILABLE', `Cannot write ${path}: ${reasonOf(cause)}.`, { cause });
}

/** Whether two paths lead to the same file, which need not exist yet. */
export function haveOneDestination(a: string, b: string): boolean {
  const [own, other] = [a, b].map((path) => {
    try {
      return realPathOf(path);
    } catch (cause) {
      throw unavailable(path, cause);
    }
  });
  return own === other;
}

/** Whether the path holds a non-empty file that is not of the output's kind. */
export function holdsOtherKind({ path, kind }: Output): boolean {
  const status = statusOf(path);
  if (!status?.isFile() || status.size === 0n || standardStreamOf(path)) return false;
  try {
    const start = readBytesAt(
      path,
      0,
      Math.min(Number(status.size), kind.searchBytes ?? DEFAULT_SEARCH_BYTES),
    );
    return !kind.signature.test(start.toString('latin1'));
  } catch (cause) {
    throw unavailable(path, cause);
  }
}

export function requireNoInput({ path, inputs = [] }: Output): void {
  const status = statusOf(path);
  // A terminal may be both an input and an output.
  if (!status || status.isCharacterDevice()) return;
  if (status.isDirectory()) throw unavailable(path, 'it is a folder');
  const input = inputs.find((each) => isSameFile(status, statusOf(each)));
  if (input === undefined) return;
  throw new LocalSgdError(
    'OUTPUT_UNAVAILABLE',
    `Writing ${path} would replace an input${input === path ? '' : `, ${input}`}. Use a copy of the input, or write somewhere else.`,
  );
}

export function requireReplaceable(output: Output): void {
  requireNoInput(output);
  if (!holdsOtherKind(output)) return;
  throw new LocalSgdError(
    'OUTPUT_UNAVAILABLE',
    `${output.path} is not ${output.kind.name}, so it will not be replaced. Move it, or write somewhere else.`,
  );
}

function isStream(path: string): boolean {
  return statusOf(path)?.isFile() === false || standardStreamOf(path) !== undefined;
}

/** Checks early that a file can be written, so that long work is not wasted on a refusal at its end. */
export function requireWritable(output: Output): void {
  const { path } = output;
  requireReplaceable(output);
  try {
    if (!standardStreamOf(path))
      accessSync(isStream(path) ? path : dirname(realPathOf(path)), constants.W_OK);
  } catch (cause) {
    throw unavailable(path, cause);
  }
}

function requireChangeable(output: Output): void {
  output.requireOwned?.();
  requireReplaceable(output);
}

async function writeChunks(
  contents: Contents,
  write: (chunk: Uint8Array | string) => Promise<void>,
): Promise<void> {
  for await (const chunk of typeof contents === 'string' ? [contents] : contents) await write(chunk);
}

async function writeStream(path: string, contents: Contents): Promise<void> {
  const standard = standardStreamOf(path);
  if (standard) {
    // Uses the open stream, since reopening the path would lose its position, and fails for a socket.
    const stream = standard === 1 ? process.stdout : process.stderr;
    return writeChunks(
      contents,
      (chunk) => new Promise((done, fail) => stream.write(chunk, (cause) => (cause ? fail(cause) : done()))),
    );
  }
  const file = await open(path, 'w');
  await writeChunks(contents, (chunk) => file.writeFile(chunk)).finally(() => file.close());
}

/** Makes a rename durable. Windows and some network file systems cannot, which is no failure. */
async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r').catch(() => undefined);
  await folder?.sync().catch(() => {});
  await folder?.close();
}

async function moveFile(path: string, to: Output): Promise<void> {
  requireReplaceable(to);
  if (isStream(to.path)) return writeStream(to.path, createReadStream(path));
  await rename(path, realPathOf(to.path)).catch((cause) => {
    if (errnoOf(cause) === 'EXDEV') return replaceFile(to, createReadStream(path));
    if (errnoOf(cause) !== 'ENOENT') throw cause;
    return undefined;
  });
}

async function replaceFile(output: Output, contents: Contents, keepOldAs?: Output): Promise<void> {
  const path = realPathOf(output.path);
  const partial = join(dirname(path), `.localsgd-${randomBytes(8).toString('hex')}.partial`);
  try {
    // The new file keeps the old one's permissions.
    const file = await open(
      partial,
      'wx',
      Number(statusOf(path)?.mode ?? 0o666) & (output.isSecret ? 0o700 : 0o777),
    );
    try {
      await writeChunks(contents, (chunk) => file.writeFile(chunk));
      await file.sync();
    } finally {
      await file.close();
    }
    requireChangeable(output);
    if (keepOldAs) await moveFile(path, keepOldAs);
    await rename(partial, path);
    await syncFolder(dirname(path));
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => {});
    throw cause;
  }
}

/** The latest write to each path. Writes to one path are queued, so that the last one requested wins. */
const lastWrites = new Map<string, Promise<void>>();

/**
 * Writes atomically: even after a crash or a power cut, the file is either as it was or complete. With
 * `keepOldAs`, the old file moves to that place once the new one is safely on disk.
 */
export async function writeOutput(output: Output, contents: Contents, keepOldAs?: Output): Promise<void> {
  const { path } = output;
  const write = async (): Promise<void> => {
    requireChangeable(output);
    await (isStream(path) ? writeStream(path, contents) : replaceFile(output, contents, keepOldAs));
  };
  const key = resolve(path);
  const done = lastWrites.get(key)?.then(write, write) ?? write();
  lastWrites.set(key, done);
  try {
    await done;
  } catch (cause) {
    throw writeFailure(path, cause);
  } finally {
    if (lastWrites.get(key) === done) lastWrites.delete(key);
  }
}

/** A file that grows by lines. It stays open, so no line can land in another file that takes its name. */
export class Log {
  private readonly output: Output;
  private readonly file: FileHandle;

  private constructor(output: Output, file: FileHandle) {
    this.output = output;
    this.file = file;
  }

  static async open(output: Output, linesSoFar: Iterable<Uint8Array>): Promise<Log> {
    const isFile = !isStream(output.path);
    if (isFile) await writeOutput(output, linesSoFar);
    requireChangeable(output);
    const file = await open(output.path, 'a').catch((cause) =>
      Promise.reject(writeFailure(output.path, cause)),
    );
    const log = new Log(output, file);
    if (!isFile) for (const lines of linesSoFar) log.append(lines);
    return log;
  }

  /** Writes synchronously, since a short line takes less time than a trip to another thread would. */
  append(text: string | Uint8Array): void {
    this.output.requireOwned?.();
    try {
      writeFileSync(this.file.fd, text);
    } catch (cause) {
      throw writeFailure(this.output.path, cause);
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }
}

/** Deletes the file. If the path is a link, the link stays, so that the next write goes through it again. */
export async function removeOutput(output: Output): Promise<void> {
  if (!statusOf(output.path) || isStream(output.path)) return;
  requireChangeable(output);
  await rm(realPathOf(output.path)).catch((cause) => Promise.reject(writeFailure(output.path, cause)));
}

/** Renames a file that may not be replaced to NAME.old, and returns its new path. */
export async function setAside(output: Output): Promise<string> {
  output.requireOwned?.();
  requireNoInput(output);
  let path = `${output.path}.old`;
  for (let count = 2; lstatSync(path, { throwIfNoEntry: false }); count++)
    path = `${output.path}.old${count}`;
  await rename(output.path, path).catch((cause) => Promise.reject(writeFailure(output.path, cause)));
  return path;
}

/** Deletes the temporary files that a killed writer left in a folder. The caller must hold the folder's lock. */
export async function removePartials(folder: string): Promise<void> {
  for (const name of await readdir(folder))
    if (PARTIAL_NAME.test(name)) await rm(join(folder, name), { force: true });
}
