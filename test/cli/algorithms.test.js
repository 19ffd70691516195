// What the settings summary and the result say of each kind of algorithm.
import test from 'ava';
import { succeed } from '../report/support.js';
import { scratch } from '../support/command.js';

async function settingsOf(t, words, files) {
  return (await succeed(t, scratch(t, files), `-n 6 --dry-run ${words}`)).stderr;
}

async function resultOf(t, words) {
  return (await succeed(t, scratch(t), `--rounds 2 --no-baseline ${words}`)).stdout;
}

for (const [words, algorithm, protocol] of [
  [
    'ditto --participants 2',
    'ditto: Ditto (Li et al., 2021), with lambda 0.1',
    'server, 2 of 6 nodes drawn each round',
  ],
  ['fedbuff --compress fp16', 'fedbuff: FedBuff (Nguyen et al., 2022)', 'server, compressed by fp16'],
  ['sgp', 'sgp: stochastic gradient push (Assran et al., 2019)', 'mesh over the one-peer topology'],
  ['local', 'local: every node trains alone', 'none, so nothing is sent'],
]) {
  test(`the summary of ${words} names it, and claims no rule`, async (t) => {
    const settings = await settingsOf(t, `--algorithm ${words}`);
    const lineOf = (label) => new RegExp(`^${label} +(.*)`, 'm').exec(settings)?.[1];
    t.deepEqual(['Algorithm', 'Protocol', 'Averaging'].map(lineOf), [algorithm, protocol, undefined]);
  });
}

test('the summary shows local layers, and how many weights they hold', async (t) => {
  const settings = await settingsOf(t, '--algorithm fedper --data digits --hidden 8');
  t.regex(settings, /^Averaging +6 of 6 nodes train each round, and the server averages them$/m);
  t.regex(settings, /^Local +each node keeps its own __fc_1__: 90 of the 610 parameters$/m);
  t.notRegex(await settingsOf(t, '--algorithm fedavg'), /^(Local|Algorithm)/m);
});

test('the result shows the nodes that have models of their own, and how to use them', async (t) => {
  const personal = await resultOf(t, '--algorithm ditto --data diabetes --partition column:sex');
  t.regex(personal, /^server model .*\nnode "1" .*\nnode "2" .*\n\n/m);
  t.regex(personal, /--node NAME\.\nSaved in /);
  const alone = await resultOf(t, '--algorithm local -n 3');
  t.regex(alone, /The nodes sent nothing, .*\n.*--node NUMBER/);
  t.notRegex(await resultOf(t, '--algorithm fedavg -n 3'), /^node |--node/m);
  t.notRegex(await resultOf(t, '--algorithm dpsgd -n 3 --no-output'), /--node/);
});

test("a user's words stay text, on one line", async (t) => {
  const mine = `export default {
    name: 'mine',
    about: 'red \\x1b[31m\\nSeed  7',
    round({ server, everyone }) {
      const nodes = everyone();
      server.weights = nodes.mean(nodes.send(nodes.train({ from: server.weights })));
    },
  };`;
  const settings = await settingsOf(t, '--algorithm ./mine.mjs', { 'mine.mjs': mine });
  t.regex(settings, /^Algorithm +mine: red \ufffd\[31m Seed 7\nProtocol +server\n/m);
});

test('the summary leaves out the local settings that an algorithm decides by itself', async (t) => {
  const linesFor = async (value) => {
    const mine = `export default {
      name: 'mine',
      round({ server, sample }) {
        const [cohort, from] = [sample(), server.weights];
        server.weights = cohort.mean(cohort.send(${value}));
      },
    };`;
    const settings = await settingsOf(t, '--algorithm ./mine.mjs -lr auto', { 'mine.mjs': mine });
    return /^Rounds +(.*)\nOptimizer +(.*)/m.exec(settings).slice(1);
  };
  t.deepEqual(await linesFor('cohort.train({ from, steps: 3, batchSize: 8, learningRate: 0.5 })'), [
    '100',
    'sgd',
  ]);
  t.deepEqual(await linesFor('cohort.gradient(from)'), ['100, on batches of 32 rows', "the algorithm's own"]);
});
