// What the snapshot of the public surface notices, and what it lets pass.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { surfaceOf } from '../../scripts/surface/extract.js';
import { root, scratch } from '../support/command.js';

function surfaceWith(t, files) {
  const exports = { '.': { types: './index.d.ts' }, './more': { types: './more.d.ts' } };
  const folder = scratch(t, {
    'package.json': JSON.stringify({ name: 'sample', type: 'module', exports }),
    'more.d.ts': 'export declare const a: 1, b: 2;',
    ...files,
  });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(join(root, 'node_modules/@types'), join(folder, 'node_modules/@types'), 'junction');
  return surfaceOf(folder);
}

test('it holds the types behind the exports, but no comments, private members or file names', (t) => {
  const surface = surfaceWith(t, {
    'index.d.ts': "export { Job } from './job.js';",
    'job.d.ts': `type Mode =\n'slow'\n| 'fast';
      export declare class Job { run(mode: Mode): void; }`,
  });
  for (const part of [/'slow'\s+\| 'fast'/, /run\(mode: Mode\): void/, /sample_more/, /const b: 2/])
    t.regex(surface, part);

  const refactored = surfaceWith(t, {
    'index.d.ts': `import type { Mode } from './mode.js';
      /** A job. */
      export declare class Job { #private; private cache; /** Runs it. */ run(mode: Mode): void; }`,
    'mode.d.ts': `export type Mode =\n'slow'\n/** Costs more. */\n| 'fast';\nexport declare const unused: 0;`,
    'more.d.ts': 'export declare const b: 2, a: 1;',
  });
  t.is(refactored, surface);
});
