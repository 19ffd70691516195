import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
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
