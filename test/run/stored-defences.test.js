// Saved runs with a robust aggregator or privacy. Never regenerate these: a failure here is a broken promise.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { RUNS } from '../fixtures/defences/runs.js';
import { readJson, root, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';

const fixture = join(root, 'test/fixtures/defences');
const expected = readJson(fixture, 'expected.json');

for (const [name, options] of Object.entries(RUNS)) {
  test(`${name}: the checkpoint goes on to the same end`, async (t) => {
    const output = scratch(t);
    copyFileSync(join(fixture, `${name}.safetensors`), join(output, 'checkpoint.safetensors'));
    const onMetrics = ({ round }) => t.true(round > 3);
    const { model, summary } = await train({ ...options, output }, { onMetrics });
    assertClose(t, model.weights, expected[name].weights, 1e-6);
    const { epsilon, ...counts } = expected[name].summary;
    if (epsilon) assertClose(t, summary.epsilon, epsilon, 0.01);
    else t.like(summary, counts);
  });
}

test('a private model still tells a later run what it has spent', async (t) => {
  const model = { init: join(fixture, 'model.safetensors') };
  const { summary } = await train({ ...RUNS.private, rounds: 0, model });
  assertClose(t, summary.epsilon, expected.private.summary.epsilon, 0.01);
  t.false(summary.privacy.simulated);
});
