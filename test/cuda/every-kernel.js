// compute-sanitizer runs this file, which launches every kernel in one process.
import { ENGINES, trainOn } from '../support/engines.js';
import { JOBS } from './jobs.js';

for (const engine of ENGINES) {
  for (const [name, options] of JOBS) {
    const { summary } = await trainOn(engine, { ...options, rounds: 2 });
    if (summary.backend !== 'cuda') throw new Error('Set LOCALSGD_TEST_GPU.');
    console.log(`${engine}: ${name}`);
  }
}
