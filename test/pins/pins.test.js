// The bits that release c613c26 computed. A failure here means that users' seeds no longer repeat their runs.
// To pin a new case, instruction set or compiler, see scripts/pin.js.
import test from 'ava';
import { readJson, root } from '../support/command.js';
import { ENGINES, trainOn } from '../support/engines.js';
import { CASES, hashOf } from './cases.js';
import { pinName } from './toolchain.js';

const pins = readJson(root, 'test/pins/hashes.json');

for (const engine of ENGINES) {
  const name = pinName(engine);
  // Every x64 machine has the baseline, so CI cannot lose its native pins by a change of compiler.
  const isRequired = process.env.CI && engine === 'baseline';
  (pins[name] || isRequired ? test.serial : test.skip)(
    `${name}: every run has its pinned bits`,
    async (t) => {
      const hashes = {};
      for (const [key, options] of Object.entries(CASES))
        hashes[key] = hashOf(await trainOn(engine, options));
      t.deepEqual(hashes, pins[name]);
    },
  );
}
