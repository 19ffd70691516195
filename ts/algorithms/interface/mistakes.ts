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

function framesIn(stack: unknown): { path: string; line: string }[] {
  return String(stack)
    .split('\n')
    .map((frame) => {
      const [, place = '', line] = FRAME.exec(frame) ?? [];
      return { path: place.startsWith('file:') ? fileURLToPath(place) : place, line };
    })
    .filter(({ path }) => isAbsolute(path));
}

/** V8 writes the text only once `stack` is read. */
function capture(frames: number, below?: (...args: never[]) => unknown): { readonly stack?: unknown } {
  const [limit, holder] = [Error.stackTraceLimit, {}];
  Error.stackTraceLimit = frames;
  Error.captureStackTrace(holder, below);
  Error.stackTraceLimit = limit;
  return holder;
}

/** The first place in a stack that is neither Node's nor this package's, such as `mine.js:12`. */
export function lineIn(stack: unknown): string | undefined {
  // This code may lie in a user's bundle, or come from a code cache that names the folder in which it was built.
  const [here] = framesIn(capture(1).stack);
  const frame = framesIn(stack).find(
    ({ path }) => path !== here?.path && !path.startsWith(packageFile('dist')),
  );
  return frame && `${nearPath(frame.path)}:${frame.line}`;
}

export function callersLine(): string | undefined {
  return lineIn(capture(FRAMES).stack);
}

/** The line that called a function which is under way. It is worked out on demand, since the built-ins never need it. */
export function lineThatCalled(callee: (...args: never[]) => unknown): () => string | undefined {
  const captured = capture(1, callee);
  return () => framesIn(captured.stack).map(({ path, line }) => `${nearPath(path)}:${line}`)[0];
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
