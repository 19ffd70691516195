// One rank of library.test.js.
import { writeFileSync } from 'node:fs';
import { joinCluster } from 'localsgd/cluster';
import { joinWorld } from '../../dist/library/join.js';
import { LENGTHS, LOOPS, runLoop, vectorOf, weightOf } from './loops.js';

// Longer vectors are then split as those above 1 GB are.
await joinWorld(1000);
const cluster = await joinCluster();
const { rank, size } = cluster;
const isLast = rank === size - 1;
const refusalOf = (call) =>
  call.then(
    () => 'none',
    ({ code, message }) => `${code}: ${message}`,
  );
const found = { rank, size, loops: {} };

// Calls that are made together are served in order.
const averages = await Promise.all(
  LENGTHS.map((length) => cluster.average(vectorOf(rank, length), weightOf(rank))),
);
found.averages = averages.map((average) => [...average]);
const own = rank === 0 ? vectorOf(0, 200) : new Float32Array(200).fill(Number.NaN);
await cluster.average(own, Number(rank === 0), own);
found.inPlace = [...own];
for (const [name, options] of Object.entries(LOOPS)) found.loops[name] = await runLoop(cluster, options);

const weights = new Float32Array(4);
const sync = await cluster.synchronizer(weights, { every: 1 });
found.refusals = {
  length: await refusalOf(cluster.average(new Float32Array(isLast ? 5 : 4))),
  type: await refusalOf(cluster.average(isLast ? [1] : weights)),
  weights: await refusalOf(cluster.average(weights, 0)),
  option: await refusalOf(
    cluster.synchronizer(weights, { every: 1, server: { momentum: isLast ? 0.5 : 0.9 } }),
  ),
  call: await refusalOf(isLast ? sync.sync() : cluster.average(weights)),
};
if (isLast) weights[2] = Number.NaN;
found.refusals.diverged = await refusalOf(sync.step());
found.afterDivergence = [...weights];

if (!isLast) found.refusals.left = await refusalOf(cluster.average(weights));
writeFileSync(`${rank}.json`, JSON.stringify(found));
