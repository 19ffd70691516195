// Beside each prebuild lies a hash of the sources that it was made from. An old addon under newer
// TypeScript could load and compute something else.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../toolchain.js';

const INPUTS = ['native', 'binding.gyp', 'CMakeLists.txt', 'scripts/prebuilds'];

/** The paths have forward slashes on every system, since prebuilds from several systems go into one package. */
export function filesUnder(path) {
  if (!existsSync(join(root, path))) return [];
  if (!statSync(join(root, path)).isDirectory()) return [path];
  const names = readdirSync(join(root, path)).filter((name) => !name.startsWith('.'));
  return names.sort().flatMap((name) => filesUnder(`${path}/${name}`));
}

function hashSources() {
  const hash = createHash('sha256');
  for (const file of INPUTS.flatMap(filesUnder).filter((path) => !path.startsWith('native/test/')))
    hash.update(`${file}\0`).update(readFileSync(join(root, file)));
  return `${hash.digest('hex')}\n`;
}

// Taken before any build starts, so that an edit during one leaves it stale.
const SOURCES = hashSources();

const stampOf = (file) => join(root, `${file}.sources`);

export function stamp(file) {
  writeFileSync(stampOf(file), SOURCES);
}

export function isCurrent(file) {
  const exists = existsSync(join(root, file)) && existsSync(stampOf(file));
  return exists && readFileSync(stampOf(file), 'utf8') === SOURCES;
}
