// Checkpoints with memory, scalars, lists, learners and local layers, which every later version must go on from.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadNodeModel, train } from 'localsgd';
import { RUNS } from '../fixtures/algorithms/runs.js';
import { readJson, root, scratch } from '../support/command.js';

const fixture = join(root, 'test/fixtures/algorithms');

for (const [name, expected] of Object.entries(readJson(fixture, 'expected.json'))) {
  test(`a stored run of ${name} goes on to the same bits`, async (t) => {
    const output = scratch(t);
    cpSync(join(fixture, `${name}.safetensors`), join(output, 'checkpoint.safetensors'));
    const onMetrics = ({ round }) => t.true(round > 3);
    const { model, summary } = await train({ ...RUNS[name], output }, { onMetrics });
    const node = name === 'fedbuff' ? model : await loadNodeModel(output, 1);
    t.deepEqual(
      { weights: [...model.weights], node: [...node.weights], bytesTotal: summary.bytesTotal },
      expected,
    );
  });
}
