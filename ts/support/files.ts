import { access, constants, open, readFile, rename, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { LocalSgdError, messageOf } from './errors.js';

/** Expands a leading `~`, which no shell does inside a config file or a variable. */
export function absolutePath(path: string, directory: string = '.'): string {
  return /^~(?:$|[/\\])/.test(path) ? join(homedir(), path.slice(1)) : resolve(directory, path);
}

export function errnoOf(problem: unknown): string | undefined {
  return (problem as NodeJS.ErrnoException | undefined)?.code;
}

/** The system's own words, such as "no space left on device". */
export function reasonOf(problem: unknown): string {
  if (errnoOf(problem) === 'EISDIR') return 'it is a folder';
  return getSystemErrorMap().get((problem as NodeJS.ErrnoException)?.errno ?? 0)?.[1] ?? messageOf(problem);
}

export function readFailure(path: string, cause: unknown): LocalSgdError {
  return new LocalSgdError('READ_FAILED', `Cannot read ${path}: ${reasonOf(cause)}.`, { cause });
}

export function writeFailure(path: string, cause: unknown): LocalSgdError {
  if (cause instanceof LocalSgdError) return cause;
  return new LocalSgdError('WRITE_FAILED', `Cannot write ${path}: ${reasonOf(cause)}.`, { cause });
}

/** UTF-16 if a byte order mark says so, else UTF-8, or Windows-1252 where it is not valid UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  const mark = bytes[0] * 256 + bytes[1];
  if (mark === 0xfffe || mark === 0xfeff) {
    return new TextDecoder(mark === 0xfffe ? 'utf-16le' : 'utf-16be').decode(bytes);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (problem) {
    if (errnoOf(problem) !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw problem;
    // Streaming avoids a fast path in some Node versions that decodes as Latin-1 instead.
    return new TextDecoder('windows-1252').decode(bytes, { stream: true });
  }
}

export async function readText(path: string): Promise<string> {
  try {
    return decodeText(await readFile(path));
  } catch (cause) {
    throw readFailure(path, cause);
  }
}

export const PARTIAL_SUFFIX = '.partial';

/** Writes to one path take turns, since they share its partial file. */
const lastWrites = new Map<string, Promise<void>>();

export type Contents = string | Iterable<Uint8Array | string> | AsyncIterable<Uint8Array>;

/**
 * Leaves `path` either as it was or whole, also across a crash or a power cut. With `keepOldAs`, the
 * file that was there moves to that path once the new one is safely on disk.
 */
export async function writeAtomically(path: string, contents: Contents, keepOldAs?: string): Promise<void> {
  const key = resolve(path);
  const write = (): Promise<void> => replaceFile(path, contents, keepOldAs);
  const done = lastWrites.get(key)?.then(write, write) ?? write();
  lastWrites.set(key, done);
  try {
    await done;
  } finally {
    if (lastWrites.get(key) === done) lastWrites.delete(key);
  }
}

async function replaceFile(path: string, contents: Contents, keepOldAs: string | undefined): Promise<void> {
  const partial = path + PARTIAL_SUFFIX;
  try {
    const file = await open(partial, 'w');
    try {
      for await (const chunk of typeof contents === 'string' ? [contents] : contents)
        await file.writeFile(chunk);
      await file.sync();
    } finally {
      await file.close();
    }
    if (keepOldAs) await rename(path, keepOldAs);
    await rename(partial, path);
    await syncFolder(dirname(path));
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => {});
    throw writeFailure(path, cause);
  }
}

/** Makes a rename durable. Windows and some network file systems cannot, which is no failure. */
async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r').catch(() => undefined);
  await folder?.sync().catch(() => {});
  await folder?.close();
}

/** For a file that is written only after long work, which a mistyped folder would waste. */
export async function requireWritable(path: string): Promise<void> {
  try {
    if ((await stat(path).catch(() => undefined))?.isDirectory()) throw new Error('it is a folder');
    await access(dirname(path), constants.W_OK);
  } catch (cause) {
    throw new LocalSgdError('OUTPUT_UNAVAILABLE', `Cannot write ${path}: ${reasonOf(cause)}.`, { cause });
  }
}
