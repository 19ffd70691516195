// Paths, the reading of text files, and the wording of file errors. Writing is in output.ts.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { detectEncoding } from './encoding.js';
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

export function decodeText(bytes: Uint8Array): string {
  const decoder = new TextDecoder(detectEncoding(bytes), { fatal: true });
  // Streaming avoids a fast path in some Node versions that wrongly decodes Windows-1252 as Latin-1.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

export async function readText(path: string): Promise<string> {
  try {
    return decodeText(await readFile(path));
  } catch (cause) {
    throw readFailure(path, cause);
  }
}
