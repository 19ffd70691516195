// The installed declarations, as a strict TypeScript project sees them.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { root } from '../support/command.js';
import { install, manifest, run, TARBALL } from './support.js';

const STRICT = {
  strict: true,
  exactOptionalPropertyTypes: true,
  noUncheckedIndexedAccess: true,
  verbatimModuleSyntax: true,
  skipLibCheck: false,
  noEmit: true,
  target: 'es2023',
  module: 'nodenext',
  types: ['node'],
};
const PROJECTS = {
  'es2023 alone': { lib: ['es2023'] },
  'esnext.disposable': { lib: ['es2023', 'esnext.disposable'] },
  "a bundler's resolution and the DOM": { lib: ['es2023', 'dom'], module: 'preserve' },
};

const project = await install([TARBALL, `@types/node@${manifest.devDependencies['@types/node']}`]);
const imports = Object.keys(manifest.exports)
  .filter((subpath) => !subpath.endsWith('.json'))
  .map((subpath, index) => `export * as subpath${index} from 'localsgd${subpath.slice(1)}';\n`);
writeFileSync(join(project, 'subpaths.ts'), imports.join(''));

for (const [index, [name, options]] of Object.entries(PROJECTS).entries()) {
  test(`every subpath compiles with ${name}`, async (t) => {
    const config = { compilerOptions: { ...STRICT, ...options }, files: ['strict.ts', 'subpaths.ts'] };
    writeFileSync(join(project, `tsconfig.${index}.json`), JSON.stringify(config));
    const tsc = [join(root, 'node_modules/.bin/tsc'), '--project', `tsconfig.${index}.json`];
    t.like(await run(project, tsc), { code: 0, stdout: '' });
  });
}
