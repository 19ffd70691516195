// train() on several ranks. Starting ranks is slow, so each launch runs every case; see train-ranks.js.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { readJson, readTensors, root, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { CASES, outcomeOf, RESUMED } from './cases.js';
import { beside, MPIS, mpiexec } from './mpi.js';

const alone = {};
let halfDone;

test.before(async () => {
  if (MPIS.length === 0) return;
  halfDone = mkdtempSync(join(tmpdir(), 'localsgd-'));
  for (const [index, [name, optionsIn]] of Object.entries(CASES).entries()) {
    const outcome = await outcomeOf({ ...optionsIn(halfDone), output: join(halfDone, String(index)) });
    alone[name] = JSON.parse(JSON.stringify(outcome));
  }
  for (const name of RESUMED) await outcomeOf({ ...CASES[name](), rounds: 3, output: join(halfDone, name) });
});
test.after.always(() => halfDone && rmSync(halfDone, { recursive: true }));

const numbersIn = (value) => (typeof value === 'object' ? Object.values(value).flatMap(numbersIn) : [value]);

function assertSame(t, name, got, rank) {
  const { checkpoint, ...shared } = alone[name];
  const expected = rank === 0 ? alone[name] : shared;
  if (!name.startsWith('js: ')) return t.deepEqual(got, expected, `${name}, on rank ${rank}`);
  // The js backend adds losses row by row, so their last bits depend on where ranks cut the rows.
  t.deepEqual([got.weights, got.checkpoint], [expected.weights, expected.checkpoint], name);
  const numbers = numbersIn(got.history);
  for (const [index, number] of numbersIn(expected.history).entries())
    t.true(Math.abs(numbers[index] - number) <= 1e-13 * number, `${name}: ${numbers[index]} for ${number}`);
}

function assertConforms(t, folder, found) {
  for (const [name, { tensors, trainLoss }] of Object.entries(
    readJson(root, 'test/conformance/expected.json'),
  )) {
    const got = Object.values(readTensors(folder, name, 'model.safetensors')).flat();
    assertClose(t, got, Object.values(tensors).flat(2), 1e-4, `${name}'s model`);
    assertClose(t, found[name].summary.trainLoss, trainLoss, 1e-4, `${name}'s loss`);
  }
}

function assertRefusals(t, refusals, rank, last) {
  const expected = {
    option: ['RUN_MISMATCH', `local.learningRate is 0.05 on rank 0 and 0.5 on rank ${last}\\.`],
    seed: ['RUN_MISMATCH', `: seed is 7 on rank 0 and 8 on rank ${last}\\.`],
    backend: ['RUN_MISMATCH', `the backend is "cpu" on rank 0 and "js" on rank ${last}\\.`],
    rows: ['RUN_MISMATCH', `^Rank ${last} .*the rows of data.train`],
    file: ['READ_FAILED', `^On rank ${last} \\(.*absent.csv`],
    folder: ['RUN_MISMATCH', 'case0 holds another run'],
    callback: [rank === 0 ? 'MINE' : 'BACKEND_FAILED', 'no more'],
    count: ['INVALID_OPTION', `is 9, but the launcher started ${last + 1} ranks`],
    aggregate: ['INVALID_OPTION', 'sync.aggregate.*localsgd/cluster'],
    trainer: ['INVALID_OPTION', 'nprocs.*Trainer runs in one process'],
  };
  for (const [name, [code, pattern]] of Object.entries(expected)) {
    t.is(refusals[name].code, code, name);
    t.regex(refusals[name].message, new RegExp(pattern));
  }
}

/** Each rank has two neighbours on the ring, and sends each of them one vector of 2,048 values a round. */
function assertPacked(t, bytes) {
  const vectors = { none: 4 * 2048, fp16: 2 * 2048, 'qsgd:1': 4 + (2 * 2048) / 8, 'topk:0.01': 8 * 20 };
  t.deepEqual(bytes, Object.fromEntries(Object.entries(vectors).map(([name, size]) => [name, 2 * size])));
}

if (MPIS.length > 0) {
  test.serial('the cases are what they claim to be', (t) => {
    const failures = Object.entries(alone).filter(([, { code }]) => code);
    t.deepEqual(
      failures.map(([name, { code }]) => [name, code]),
      ['a node that diverges', 'divergence after many rounds', 'a server that diverges'].map((name) => [
        name,
        'DIVERGED',
      ]),
    );
    t.regex(alone['a node that diverges'].message, /round 1: .* node 4 /);
    t.regex(alone['divergence after many rounds'].message, /round \d\d+: .* node \d /);
    t.regex(alone['a server that diverges'].message, /the server's weights/);
    t.is(alone['rounds that are undone'].summary.skipped, 5);
    t.true(alone['a goal that is reached'].summary.round < 200);
  });
}

/** Every MPI and both counts, in as few launches as that takes. */
const LAUNCHES = (MPIS.length === 1 ? [...MPIS, ...MPIS] : MPIS).map((mpi, index) => [mpi, 3 - (index % 2)]);

for (const [mpi, ranks] of LAUNCHES) {
  test.serial(`${mpi.name}: ${ranks} ranks give the bits of one process, or refuse together`, async (t) => {
    const cwd = scratch(t);
    // At 2,000 bytes, many messages are split as those above 1 GB are.
    const request = { halfDone, conforms: ranks === 2, mostBytes: ranks === 3 ? 2000 : undefined };
    const { code, stdout, stderr } = await mpiexec(t, mpi, cwd, ranks, [
      beside('train-ranks.js'),
      JSON.stringify(request),
    ]);
    t.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' });
    const all = Array.from({ length: ranks }, (_, rank) => readJson(cwd, `rank${rank}/found.json`));
    for (const [rank, found] of all.entries()) {
      for (const name of Object.keys(CASES)) assertSame(t, name, found.cases[name], rank);
      for (const name of RESUMED) assertSame(t, name, found.resumed[name], rank);
      assertRefusals(t, found.refusals, rank, ranks - 1);
      t.deepEqual(found.drawn, all[0].drawn);
      t.is(found.evaluations, rank === 0 ? 3 : 0);
      t.is(found.stopped.code, 'ABORTED');
      t.is(found.alone.summary.seed, 1 + rank);
      t.is(found.folders > 0, rank === 0);
      // Rank 0 also sends the result, whose size varies.
      if (rank > 0) assertPacked(t, found.bytes);
    }
    t.true(all[0].drawn.summary.seed > 0);
    if (request.conforms) assertConforms(t, join(cwd, 'rank0'), all[0].conformance);
  });
}
