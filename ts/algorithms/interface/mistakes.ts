// Errors in an algorithm, which name the line of the user's own code.
import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LocalSgdError, messageOf } from '../../support/errors.js';
import { packageFile } from '../../support/package.js';

const FRAME = /^\s+at (?:.*? \()?(?:async )?(.+?):(\d+):\d+\)?$/;
/** The frames of the package that can lie above the user's. */
const FRAMES = 30;

/** A path from the working directory, if the file lies under it. */
export function nearPath(path: string): string {
  const near = relative('', path);
  return near.startsWith('..') ? path : near;
}

/** The first place in a stack that is neither Node's nor this package's, such as `mine.js:12`. */
export function lineIn(stack: unknown): string | undefined {
  const own = packageFile('dist');
  for (const frame of String(stack).split('\n')) {
    const [, place = '', line] = FRAME.exec(frame) ?? [];
    const path = place.startsWith('file:') ? fileURLToPath(place) : place;
    if (!isAbsolute(path) || path.startsWith(own)) continue;
    return `${nearPath(path)}:${line}`;
  }
  return undefined;
}

export function callersLine(): string | undefined {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = FRAMES;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  return lineIn(stack);
}

/** @param line It is the caller's by default. */
export function mistake(problem: string, line: string | undefined = callersLine()): LocalSgdError {
  return new LocalSgdError('INVALID_ALGORITHM', line ? `${line}: ${problem}` : problem);
}

/** Words what a user's code threw. Our own errors pass, also from another copy of the package. */
export function asMistake(problem: unknown, doing: string): LocalSgdError {
  if (problem instanceof LocalSgdError) return problem;
  const { name, code, stack } = Object(problem);
  if (name === 'LocalSgdError') return new LocalSgdError(code, messageOf(problem));
  const line = lineIn(stack);
  const message = `${line ? `${line}: ` : ''}${doing} failed: ${messageOf(problem)}`;
  return new LocalSgdError('INVALID_ALGORITHM', message, { cause: problem });
}
