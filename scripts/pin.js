// `npm run pin -- FOLDER`: adds to test/pins/hashes.json what the package in FOLDER, a built checkout of a
// release, gives on this machine. A hash that is already there is never replaced.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CASES, hashOf } from '../test/pins/cases.js';
import { pinName } from '../test/pins/toolchain.js';
import { ENGINES } from '../test/support/engines.js';
import { root } from './toolchain.js';

if (process.argv.length !== 3) {
  console.error('Name the folder of a built release: npm run pin -- FOLDER');
  process.exit(2);
}
const { train } = await import(pathToFileURL(resolve(process.argv[2], 'dist/index.js')).href);
const path = join(root, 'test/pins/hashes.json');
const pins = JSON.parse(readFileSync(path, 'utf8'));
for (const engine of ENGINES) {
  const [key, backend] = [pinName(engine), engine === 'js' ? 'js' : 'cpu'];
  process.env.LOCALSGD_ISA = backend === 'cpu' ? engine : '';
  pins[key] ??= {};
  for (const [name, options] of Object.entries(CASES))
    pins[key][name] ??= hashOf(await train({ ...options, backend }));
}
writeFileSync(path, `${JSON.stringify(pins, null, 2)}\n`);
