// `npm run prebuilds [-- TARGET …]`: fills prebuilds/ for `npm pack`, skipping what is current.
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build, installDependencies, root } from '../toolchain.js';
import { execute } from './execute.js';
import { excessNeeds } from './portability.js';
import { isCurrent, stamp } from './stamp.js';
import { targetsHere } from './targets.js';

function chooseTargets(names) {
  const targets = targetsHere();
  for (const name of names) {
    const target = targets.find((each) => each.name === name);
    if (!target)
      throw new Error(`This machine builds ${targets.map((each) => each.name).join(', ')}; got "${name}".`);
    if (target.missing?.()) throw new Error(`${name} cannot be built: ${target.missing()}.`);
  }
  if (names.length > 0) return targets.filter(({ name }) => names.includes(name));
  return targets.filter(({ name, missing }) => {
    const cause = missing?.();
    if (cause) console.error(`Leaving out ${name}: ${cause}.`);
    return !cause;
  });
}

async function make(target) {
  const { name, file, libc, objdump } = target;
  if (isCurrent(file)) return console.error(`${file} is current.`);
  const path = join(root, file);
  rmSync(path, { force: true });
  const built = await target.build();
  const excess = libc ? excessNeeds(await execute(objdump, ['-p', built], { LC_ALL: 'C' }), libc) : [];
  if (excess.length > 0) throw new Error(`${name} is not portable: it needs ${excess.join(', ')}.`);
  mkdirSync(dirname(path), { recursive: true });
  copyFileSync(built, path);
  stamp(file);
  console.error(`Built ${file} (at ${Math.round(process.uptime())} s).`);
}

let targets;
build(() => {
  targets = chooseTargets(process.argv.slice(2));
}, installDependencies);
const results = await Promise.allSettled(targets.map(make));
// Targets that share a compiler share its failure.
for (const message of new Set(results.flatMap(({ reason }) => reason?.message ?? []))) {
  console.error(message);
  process.exitCode = 1;
}
