// The nodes' own models, from a run's folder.
import { createHash } from 'node:crypto';
import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, loadNodeModel, train } from 'localsgd';
import { succeed } from '../report/support.js';
import { assertRefused, commandJson, readJson, readTensors, root, scratch } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';

const CHECKPOINT = 'checkpoint.safetensors';

/** Each site has a slope of its own, so that no two nodes' models are alike. */
function tableOf(sites) {
  const rows = sites.flatMap((site, at) => indices(6).map((x) => `${site},${x},${(at + 1) * x + 0.5}\n`));
  return `site,x,y\n${rows.join('')}`;
}

/** A folder with the sites' rows in a.csv, and a run on them in `run`. */
async function trained(t, sites, more = {}) {
  const cwd = scratch(t, { 'a.csv': tableOf(sites) });
  const run = join(cwd, 'run');
  const options = {
    algorithm: 'dpsgd',
    seed: 1,
    rounds: 5,
    output: run,
    data: { train: join(cwd, 'a.csv'), partition: 'column:site', testFraction: 0 },
    ...more,
  };
  return { cwd, run, options, ...(await train(options)) };
}

async function weightsOf(run, node) {
  return [...(await loadNodeModel(run, node)).weights];
}

/** Replaces some of a checkpoint's text by as much other text, and mends its checksum. */
function edit(run, from, to) {
  const path = join(run, CHECKPOINT);
  const bytes = Buffer.from(readFileSync(path, 'latin1').replace(from, to), 'latin1').subarray(0, -32);
  writeFileSync(path, Buffer.concat([bytes, createHash('sha256').update(bytes).digest()]));
}

const TOWNS = ['Lima', 'Oslo', 'Rio', 'São Paulo'];
const HIDDEN = { hidden: [3] };

for (const [title, more] of Object.entries({
  dpsgd: {},
  gossip: { algorithm: 'distfedpaq' },
  local: { algorithm: 'local' },
  sgp: { algorithm: 'sgp' },
  ditto: { algorithm: 'ditto' },
  fedper: { algorithm: 'fedper', model: HIDDEN },
  'local layers on a mesh': { model: { ...HIDDEN, localLayers: ['__fc_0__'] } },
  'ditto with local layers': { algorithm: 'ditto', model: { ...HIDDEN, localLayers: ['output'] } },
})) {
  test(`${title}: evaluate --node gives the scores that the run gave that node`, async (t) => {
    const { cwd, summary } = await trained(t, TOWNS, more);
    t.not(summary.nodes[0].trainLoss, summary.nodes[3].trainLoss);
    for (const node of [0, 3]) {
      const { loss } = await commandJson(t, cwd, [
        'evaluate',
        'run',
        'a.csv',
        '--json',
        '--node',
        TOWNS[node],
      ]);
      assertClose(t, loss / summary.nodes[node].trainLoss, 1, 1e-5);
    }
  });
}

test("a node's model is its row of the checkpoint, with the run's preprocessing", async (t) => {
  const { cwd, run } = await trained(t, TOWNS);
  const row = readTensors(run, CHECKPOINT)['nodes.weights'].slice(4, 6);
  for (const node of ['Rio', 2, '2']) t.deepEqual(await weightsOf(run, node), row);
  t.deepEqual(await weightsOf(run, 'São Paulo'.normalize('NFD')), await weightsOf(run, 3));

  const model = await loadNodeModel(run, 'Rio');
  const { stdout } = await succeed(t, cwd, 'predict run a.csv --node Rio');
  t.is(stdout.split('\n')[2], String(model.predict([{ x: 1 }])[0]));
  t.not(stdout, (await succeed(t, cwd, 'predict run a.csv')).stdout);
  await model.save(join(cwd, 'rio.safetensors'));
  t.is((await succeed(t, cwd, 'predict rio.safetensors a.csv')).stdout, stdout);
});

test("under fedper, a node has the server's body and its own head", async (t) => {
  const { run } = await trained(t, TOWNS, { algorithm: 'fedper', model: HIDDEN });
  const { 'server.weights': shared, 'nodes.localLayers': own } = readTensors(run, CHECKPOINT);
  t.deepEqual(await weightsOf(run, 'Oslo'), [...shared.slice(0, 6), ...own.slice(16, 20)]);
});

test("the models of a user's algorithm open without its module", async (t) => {
  const mine = `export default {
    name: 'mine',
    nodes: { own: 'model' },
    scored: 'own',
    round({ server, sample }) {
      const cohort = sample();
      cohort.own = cohort.train({ from: server.weights });
      server.weights = cohort.mean(cohort.send(cohort.own));
    },
  };`;
  const path = join(scratch(t, { 'mine.mjs': mine }), 'mine.mjs');
  const { cwd, summary } = await trained(t, TOWNS, { algorithm: path });
  writeFileSync(path, 'process.exit(9);');
  const { loss } = await commandJson(t, cwd, 'evaluate run a.csv --json --node Oslo');
  assertClose(t, loss / summary.nodes[1].trainLoss, 1, 1e-5);
});

test('a network with running statistics has models of its nodes too', async (t) => {
  const output = scratch(t);
  const model = { type: 'cnn', norm: 'batch' };
  await train({
    algorithm: 'dpsgd',
    nodes: 2,
    rounds: 0,
    seed: 1,
    data: { train: 'digits', shape: [1, 8, 8] },
    model,
    output,
  });
  assertClose(t, await weightsOf(output, 1), [...(await loadModel(output)).weights], 1e-6);
});

test('names that look like numbers are names', async (t) => {
  const { cwd, run } = await trained(t, ['1', '2', '10.0']);
  t.deepEqual(await weightsOf(run, '1'), await weightsOf(run, 0));
  t.deepEqual(await weightsOf(run, '10.0'), await weightsOf(run, 2));
  await assertRefused(t, cwd, 'predict run a.csv --node 0', /no node "0". Its nodes are named .*"10.0"/);
});

test('every node of a large run is found by its whole name', async (t) => {
  const sites = indices(450).map((at) => `${'s'.repeat(70)}${1000 + at}${'s'.repeat(70)}`);
  const { run } = await trained(t, sites, { rounds: 1, sync: { topology: 'ring' } });
  t.false(readJson(run, 'nodes.json').shards.some(({ node }) => node === 1));
  t.deepEqual(await weightsOf(run, sites[1]), readTensors(run, CHECKPOINT)['nodes.weights'].slice(2, 4));
});

test('an unknown node is refused with the nearest names, or the range of numbers', async (t) => {
  const { cwd, run } = await trained(t, [...TOWNS, 'Bern', 'Cork', 'Riga']);
  await assertRefused(
    t,
    cwd,
    'predict run a.csv --node oslo',
    /no node "oslo". Of its 7 names, the nearest are "Oslo", /,
  );
  for (const node of [7, -1, 0.5, null])
    await t.throwsAsync(loadNodeModel(run, node), { code: 'INVALID_ARGUMENT', message: /from 0 to 6/ });
  await t.throwsAsync(loadNodeModel(run), { code: 'INVALID_ARGUMENT' });
  await succeed(t, cwd, '--data a.csv -n 3 --rounds 1 -o dealt');
  for (const node of ['3', 'Oslo', ''])
    await assertRefused(t, cwd, ['evaluate', 'dealt', 'a.csv', '--node', node], /numbered from 0 to 2/);
});

test('a run without such models, a model file, and a missing or damaged checkpoint are refused', async (t) => {
  const served = await trained(t, TOWNS, { algorithm: 'fedavg' });
  await assertRefused(t, served.cwd, 'predict run a.csv --node Rio', /have no models of their own/);

  const { cwd, run } = await trained(t, TOWNS);
  const refuses = (pattern, path = 'run') =>
    assertRefused(t, cwd, `predict ${path} a.csv --node Rio`, pattern);
  await refuses(/is a file.*Name that folder, .*run\.$/m, 'run/model.safetensors');
  await refuses(/nowhere/, 'nowhere');
  const path = join(run, CHECKPOINT);
  const whole = readFileSync(path);
  for (const [from, to, pattern] of [
    ['localTensors\\":[]', 'localTensors\\":{}', /its state does not describe a run/],
    ['tensor\\":\\"nodes.weights', 'tensor\\":\\"nodes.weighty', /no tensor nodes.weighty/],
    ['"Lima","Oslo"', '"Lima-,-Oslo"', /not one name for each node/],
  ]) {
    edit(run, from, to);
    await refuses(pattern);
    writeFileSync(path, whole);
  }
  writeFileSync(path, Buffer.from(whole).fill(0, whole.length - 40, whole.length - 39));
  await refuses(/is damaged: its checksum/);
  truncateSync(path, 100);
  await refuses(/not a whole safetensors file/);
  rmSync(path);
  await refuses(/has no checkpoint.safetensors/);
});

for (const [file, title, more, message] of [
  ['model.safetensors', 'size', { model: { hidden: [4] } }, /differ in size/],
  [
    'model.safetensors',
    'activation',
    { model: { ...HIDDEN, activation: 'sigmoid' } },
    /differ in the layers/,
  ],
  ['model.safetensors', 'seed', { model: HIDDEN, seed: 2 }, /starting weights/],
  [CHECKPOINT, 'rate', { model: HIDDEN, local: { learningRate: 0.003 } }, /local.learningRate is/],
]) {
  test(`the ${file} of a run with another ${title} is refused`, async (t) => {
    const [own, other] = [await trained(t, TOWNS, { model: HIDDEN }), await trained(t, TOWNS, more)];
    cpSync(join(other.run, file), join(own.run, file));
    await t.throwsAsync(loadNodeModel(own.run, 0), { code: 'RUN_MISMATCH', message });
  });
}

test('the model file and the checkpoint suffice, even if the checkpoint is of a later round', async (t) => {
  const { cwd, run, options } = await trained(t, TOWNS);
  const copy = join(cwd, 'copy');
  cpSync(join(run, 'model.safetensors'), join(copy, 'model.safetensors'));
  await train({ ...options, rounds: 9 });
  cpSync(join(run, CHECKPOINT), join(copy, CHECKPOINT));
  t.deepEqual(await weightsOf(copy, 'Rio'), await weightsOf(run, 'Rio'));
});

for (const name of ['mesh', 'gossip']) {
  test(`release 1, ${name}: the nodes' models are in the checkpoint`, async (t) => {
    const run = join(root, 'test/fixtures/release-1', name);
    const last = await weightsOf(run, String(readJson(run, 'config.json').resolved.nodes - 1));
    t.deepEqual(last, readTensors(run, CHECKPOINT)['nodes.weights'].slice(-last.length));
  });
}

test("release 1: a server's nodes have no models", async (t) => {
  await t.throwsAsync(loadNodeModel(join(root, 'test/fixtures/release-1/server'), 0), {
    message: /no models of their own/,
  });
});

test('without a record of the models, names come from nodes.json, as far as it lists them', async (t) => {
  const sites = indices(450).map((at) => `s${1000 + at}`);
  const { run } = await trained(t, sites, { rounds: 1, sync: { topology: 'ring' } });
  edit(run, 'nodeModels', 'otherField');
  t.deepEqual(await weightsOf(run, 's1449'), await weightsOf(run, 449));
  t.deepEqual(await weightsOf(run, '1'), await weightsOf(run, 1));
  await t.throwsAsync(loadNodeModel(run, 's1001'), { message: /name only 200 of its 450 nodes/ });
});
