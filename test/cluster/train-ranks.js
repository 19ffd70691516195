// One rank of train.test.js. It works in a folder of its own, as if it shared no files with the others.
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Trainer } from 'localsgd';
import { loadConfig } from 'localsgd/config';
import { joinWorld } from '../../dist/library/join.js';
import { readJson, root } from '../support/command.js';
import { CASES, outcomeOf, RESUMED } from './cases.js';

const { mostBytes, conforms, halfDone } = JSON.parse(process.argv[2]);
const { world } = await joinWorld(mostBytes);
const { rank, size: nprocs } = world;
const folder = resolve(`rank${rank}`);
mkdirSync(folder);
process.chdir(folder);
const onLast = (mine, others) => (rank === nprocs - 1 ? mine : others);
const found = { cases: {}, resumed: {}, conformance: {}, bytes: {} };

for (const [index, [name, optionsIn]] of Object.entries(CASES).entries())
  found.cases[name] = await outcomeOf({ ...optionsIn(folder), nprocs, output: `case${index}` });

for (const [index, name] of RESUMED.entries()) {
  const output = `resumed${index}`;
  if (rank === 0) cpSync(join(halfDone, name), output, { recursive: true });
  found.resumed[name] = await outcomeOf({ ...CASES[name](folder), nprocs, output });
}

for (const name of conforms ? Object.keys(readJson(root, 'test/conformance/expected.json')) : []) {
  const file = join(root, `test/conformance/${name}.json`);
  found.conformance[name] = await outcomeOf(
    await loadConfig({ file, values: { nprocs, output: name }, env: {}, rcFiles: [] }),
  );
}

// Two lengths of a run differ by what their further rounds send, and by nothing else.
for (const compress of ['none', 'fp16', 'qsgd:1', 'topk:0.01']) {
  const sentIn = async (rounds) => {
    const before = world.bytesSent;
    const data = {
      train: { x: Array.from({ length: 6 }, (_, i) => Array(2047).fill(i / 6e3)), y: Array(6).fill(0.5) },
    };
    await outcomeOf({
      algorithm: 'choco',
      nodes: 6,
      data,
      sync: { compress },
      rounds,
      nprocs,
      seed: 1,
      eval: { every: 0 },
    });
    return world.bytesSent - before;
  };
  found.bytes[compress] = ((await sentIn(12)) - (await sentIn(2))) / 10;
}

const usual = { ...CASES.fedavg(), nprocs };
const rows = (y) => ({ train: { x: [[0], [1], [2], [3]], y: [0.5, 1.5, 2.5, y] } });
const stopper = new AbortController();
let evaluations = 0;
found.drawn = await outcomeOf({ ...usual, seed: 0 }, { onMetrics: () => evaluations++ });
found.evaluations = evaluations;
found.refusals = {
  option: await outcomeOf({ ...usual, local: { ...usual.local, learningRate: onLast(0.5, 0.05) } }),
  seed: await outcomeOf({ ...usual, seed: onLast(8, 7) }),
  backend: await outcomeOf({ ...usual, backend: onLast('js', 'cpu') }),
  rows: await outcomeOf({ nodes: 3, nprocs, data: rows(onLast(4.5, 3.5)) }),
  file: await outcomeOf({ ...usual, data: { train: onLast('absent.csv', usual.data.train) } }),
  folder: await outcomeOf({ ...usual, output: 'case0' }),
  callback: await outcomeOf(usual, {
    onMetrics({ round }) {
      if (round > 0) throw Object.assign(new Error('no more'), { code: 'MINE' });
    },
  }),
  count: await outcomeOf({ ...usual, nprocs: 9 }),
  aggregate: await outcomeOf({ ...usual, sync: { aggregate() {} } }),
  trainer: await Trainer.create(usual).catch(({ code, message }) => ({ code, message })),
};
setTimeout(() => onLast(stopper)?.abort(), 100);
found.stopped = await outcomeOf({ ...usual, rounds: 1e9, eval: { every: 0 } }, { signal: stopper.signal });
found.alone = await outcomeOf({ ...CASES.fedavg(), seed: 1 + rank });
found.folders = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory()).length;
writeFileSync('found.json', JSON.stringify(found));
