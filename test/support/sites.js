import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { trainOptions } from 'localsgd/config';
import { BUILT_IN } from '../../dist/algorithms/built-in/index.js';
import { Session } from '../../dist/run/session/session.js';
import { loadRows } from '../../dist/run/setup/load-rows.js';
import { prepareJob } from '../../dist/run/setup/prepare-job.js';
import { scratch } from './command.js';
import { indices, randomSource } from './numbers.js';

export const ALGORITHMS = Object.keys(BUILT_IN);

/** Data options for a regression in which each site has its own scale and its own truth. Also gives the rows. */
export function unlikeSites(t, sizes) {
  const next = randomSource(9);
  const rows = sizes.flatMap((size, site) =>
    indices(size).map(() => {
      const x = [next() * (1 + site / 2), next() + site / 4].map((value) => Math.fround(value));
      return { site, x, y: [Math.fround((site - 1) * x[0] - site * x[1] + next() / 10)] };
    }),
  );
  const train = join(scratch(t), 'sites.csv');
  writeFileSync(train, `site,a,b,y\n${rows.map(({ site, x, y }) => [site, ...x, ...y]).join('\n')}\n`);
  return { rows, data: { train, partition: 'column:site', standardize: false } };
}

export function matrixFile(t, rows) {
  const path = join(scratch(t), 'matrix.csv');
  writeFileSync(path, typeof rows === 'string' || rows instanceof Uint8Array ? rows : rows.join('\n'));
  return path;
}

export async function jobOf(options, warnings = []) {
  const config = trainOptions.resolve({ data: { train: 'diabetes' }, ...options });
  return prepareJob(config, options.seed ?? 1, (_, message) => warnings.push(message));
}

/** A started session, with access to its nodes' weights. `change` may alter the job first. */
export async function sessionOf(t, options, change = (job) => job) {
  const job = change(await jobOf(options));
  const session = new Session(job, t.fail);
  t.teardown(() => session.backend.close());
  await loadRows(job, session.backend);
  await session.start();
  const first = session.algorithm.firstNodeModel;
  const readNodes = () => indices(job.nodes).map((node) => session.backend.readSlots(first + node, 1));
  const writeNodes = (vectors) =>
    session.backend.writeSlots(first, Float32Array.from(vectors.flatMap((vector) => [...vector])));
  return { session, job, readNodes, writeNodes };
}

/** Leaves only the averaging in a job's rounds. */
export function withoutSteps(job) {
  return { ...job, local: { ...job.local, steps: 0 } };
}
