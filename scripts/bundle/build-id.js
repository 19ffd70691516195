// The build id lets code in a user's bundle check that the installed package is the same build; see
// ts/support/package.ts.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { root } from '../toolchain.js';
import { dist } from './shared.js';

const hash = createHash('sha256').update(
  JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).version,
);
for (const name of readdirSync(dist, { recursive: true })
  .map((path) => path.replaceAll(sep, '/'))
  .sort())
  if (name.endsWith('.js')) hash.update(readFileSync(join(dist, name)));
writeFileSync(join(dist, 'support/build-id.js'), `export const BUILD_ID = '${hash.digest('hex')}';\n`);
