// The nodes' own models, in a Trainer.
import { join } from 'node:path';
import test from 'ava';
import { loadModel, loadNodeModel, Trainer, train, weightedAverage } from 'localsgd';
import { scratch } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';
import { linear, optionsFor } from './support.js';

/** The output layer is the last 3 of its 11 weights. */
const HIDDEN = { hidden: [2] };
const BODY = 8;
const LOCAL = { ...HIDDEN, localLayers: ['output'] };
const RING = { topology: 'ring' };
const KINDS = {
  dpsgd: { algorithm: 'dpsgd', model: HIDDEN, sync: RING },
  local: { algorithm: 'local', model: HIDDEN },
  ditto: { algorithm: 'ditto', model: HIDDEN },
  fedper: { algorithm: 'fedper', model: HIDDEN },
  'local layers on a mesh': { algorithm: 'dpsgd', model: LOCAL, sync: RING },
  'ditto with local layers': { algorithm: 'ditto', model: LOCAL },
};

async function trainerFor(t, settings) {
  const trainer = await Trainer.create(optionsFor(settings));
  t.teardown(() => trainer.close());
  await trainer.step(8, { evaluate: false });
  return trainer;
}

for (const [name, settings] of Object.entries(KINDS)) {
  test(`${name}: a trainer's models are those that a saved run has`, async (t) => {
    const output = scratch(t);
    await train(optionsFor({ ...settings, output }));
    const trainer = await trainerFor(t, settings);
    for (const node of [undefined, 0, 4]) {
      const { weights } = await (node === undefined ? loadModel(output) : loadNodeModel(output, node));
      t.deepEqual(trainer.weights(node), weights);
      t.deepEqual((await trainer.model(node)).weights, weights);
    }
    t.notDeepEqual(trainer.weights(0), trainer.weights(4));
  });

  test(`${name}: setWeights sets one node's model, or every model`, async (t) => {
    const trainer = await trainerFor(t, settings);
    const before = await trainer.step(0);
    const [own, other] = [trainer.weights(2).fill(3, BODY), trainer.weights(1)];
    trainer.setWeights(own, 2);
    t.deepEqual([trainer.weights(2), trainer.weights(1)], [own, other]);
    t.deepEqual(trainer.weights(), (await trainer.model()).weights);
    const { nodes } = await trainer.step(0);
    t.deepEqual(nodes[1], before.nodes[1]);
    t.true(nodes[2].trainLoss > before.nodes[2].trainLoss);

    const all = own.map((_, at) => at / 8);
    trainer.setWeights(all);
    for (const node of [undefined, ...indices(5)]) t.deepEqual(trainer.weights(node), all);
  });
}

test("fedper: the run's head is the mean of the nodes', and one node cannot set the body", async (t) => {
  const trainer = await trainerFor(t, KINDS.fedper);
  const models = indices(5).map((node) => trainer.weights(node));
  assertClose(t, trainer.weights(), weightedAverage(models, [1, 1, 1, 1, 1]), 1e-6);
  t.throws(() => trainer.setWeights(models[0].with(2, 7).with(BODY, 7), 0), {
    code: 'INVALID_ARGUMENT',
    message: /weights\[2\] lies outside them/,
  });
  t.deepEqual(trainer.weights(0), models[0]);
});

test('a node is found by its name, and a wrong one leaves the trainer open', async (t) => {
  const cwd = scratch(t, { 'a.csv': 'site,x,y\n2,1,1\n2,2,2\n1,1,5\n1,2,3\n5,3,0\n5,1,1\n5,2,9\n' });
  const data = { train: join(cwd, 'a.csv'), partition: 'column:site' };
  const trainer = await trainerFor(t, { nodes: 3, data });
  await t.throwsAsync(trainer.model('0'), { code: 'INVALID_ARGUMENT', message: /no node "0"/ });
  await t.throwsAsync(trainer.model(5), { code: 'INVALID_ARGUMENT', message: /from 0 to 2/ });
  const model = await trainer.model('5');
  t.deepEqual(model.weights, trainer.weights(2));
  await trainer.close();
  t.is(model.predict([{ x: 1 }]).length, 1);

  const served = await trainerFor(t, { algorithm: 'fedavg' });
  await t.throwsAsync(served.model(0), { code: 'INVALID_ARGUMENT', message: /no models of their own/ });
  t.is((await served.step()).round, 9);
});

test("a custom model's node gives its weights", async (t) => {
  const trainer = await trainerFor(t, { model: { custom: linear } });
  t.like(await trainer.model(1), { type: 'custom', weights: trainer.weights(1) });
});
