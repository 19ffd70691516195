// Words the failure to import a user's module, with the file and the line where there is one.
import { spawnSync } from 'node:child_process';
import { dirname, isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type LocalSgdError, messageOf } from '../../support/errors.js';
import { asMistake, lineIn, mistake, nearPath } from '../interface/mistakes.js';
import type { Source } from './sources.js';

/** The place that Node writes above the stack of some syntax errors. */
function lineAbove(stack: unknown): string | undefined {
  const [, place = '', line] = /^(.+):(\d+)\n/.exec(String(stack)) ?? [];
  const path = place.startsWith('file:') ? fileURLToPath(place) : place;
  return isAbsolute(path) ? `${nearPath(path)}:${line}` : undefined;
}

/** A syntax error in an ES module does not tell its place, but `node --check` prints it. */
function lineByChecking(sources: readonly Source[], message: string): string | undefined {
  for (const { path, text: input } of sources.filter(({ path }) => /\.m?js$/.test(path))) {
    const { stderr } = spawnSync(process.execPath, ['--input-type=module', '--check'], {
      input,
      encoding: 'utf8',
      env: { ...process.env, NODE_OPTIONS: '' },
    });
    const line = stderr?.includes(message) && /^\[stdin\]:(\d+)/m.exec(stderr)?.[1];
    if (line) return `${nearPath(path)}:${line}`;
  }
  return undefined;
}

export function importFailure(problem: unknown, sources: readonly Source[]): LocalSgdError {
  const { name, code, stack } = Object(problem);
  const file = nearPath(sources[0].path);
  const [message] = messageOf(problem).split('\n');
  const failure = (text: string, line: string = file): LocalSgdError =>
    Object.assign(mistake(text, line), { cause: problem });
  const isMissing = /MODULE_NOT_FOUND$/.test(code);
  if (isMissing && /^Cannot find (package|module) 'localsgd['/]/.test(message))
    return failure(
      `It imports localsgd, which Node cannot find from ${dirname(sources[0].path)}. Run \`npm install localsgd\` in that folder, or \`npm link localsgd\` if it is installed globally.`,
    );
  if (code === 'ERR_PACKAGE_PATH_NOT_EXPORTED' && message.includes("'./algorithms'"))
    return failure(`It finds an older localsgd, which has no localsgd/algorithms. Update that. ${message}.`);
  if (code === 'ERR_UNKNOWN_FILE_EXTENSION' && /"\.[cm]?ts"/.test(message))
    return failure(
      'This Node cannot run TypeScript. Compile it, and name the .js file; or use Node 22.18 or later.',
    );
  if (isMissing) return failure(`It cannot be imported: ${message}.`);
  if (name === 'SyntaxError') {
    const line = lineAbove(stack) ?? lineByChecking(sources, message);
    const advice = /outside a module|token 'export'/.test(message)
      ? ' Node takes the file for CommonJS: name it .mjs, or put "type": "module" in package.json.'
      : '';
    if (line) return failure(`Syntax error: ${message.replace(/\.$/, '')}.${advice}`, line);
  }
  return name === 'LocalSgdError' || lineIn(stack)
    ? asMistake(problem, 'Importing the algorithm')
    : failure(`Importing the algorithm failed: ${message}`);
}
