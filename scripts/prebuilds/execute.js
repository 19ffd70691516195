import { execFile } from 'node:child_process';
import { root } from '../toolchain.js';

/** Resolves to the program's standard output. If it fails, the error holds all that it printed. */
export function execute(program, words, variables = {}) {
  const options = { cwd: root, env: { ...process.env, ...variables }, maxBuffer: 1 << 28 };
  return new Promise((resolve, reject) => {
    execFile(program, words, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else
        reject(new Error(`${stdout}${stderr}\n\`${[program, ...words].join(' ')}\` failed (${error.code}).`));
    });
  });
}
