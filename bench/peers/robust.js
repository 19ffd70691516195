// `-- robust`: the aggregators on 100 updates of a million values, beside NumPy and PyTorch.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { drawNormal } from '../../dist/random/noise.js';
import { beside, contest, printContest, scratch, script, times } from '../contest.js';
import { peers } from './index.js';

const [UPDATES, LENGTH] = [100, 1_000_000];
const CASES = [
  { aggregator: 'median' },
  { aggregator: 'trimmed:20' },
  { aggregator: 'geomedian', settles: false, title: 'geomedian, peers take eight steps' },
  { aggregator: 'geomedian', settles: true, title: 'geomedian, peers stop when it settles' },
  { aggregator: 'krum:20' },
];
/** The peers sum a million values in float32. */
const AGREEMENT = 1e-4;

/** The updates share a direction, and differ in how far they stray from it. */
function writeUpdates(file) {
  const [common, own] = [new Float32Array(LENGTH), new Float32Array(LENGTH)];
  drawNormal({ low: 1, high: 0 }, 0, common);
  for (let node = 0; node < UPDATES; node++) {
    drawNormal({ low: 2, high: 0 }, node, own);
    appendFileSync(
      file,
      own.map((value, at) => common[at] + (1 + node / 50) * value),
    );
  }
}

export function timeRobust() {
  const file = join(scratch, 'updates.bin');
  writeUpdates(file);
  const ours = script('localsgd', process.execPath, [beside('robust.js')]);
  for (const { aggregator, settles, title = aggregator } of CASES) {
    const job = { file, aggregator, settles, updates: UPDATES, length: LENGTH, seconds: 1.5 };
    const [own, ...others] = contest(job, [ours, ...peers('robustNumpy', 'robustTorch')]);
    const astray = others.find(
      ({ trials }) => !(Math.abs(trials[0].loss / own.trials[0].loss - 1) < AGREEMENT),
    );
    if (astray) throw new Error(`${astray.name} and localsgd differ on ${aggregator}.`);
    const named = others.map((each) => ({ ...each, name: `${each.name}: ${each.trials[0].way}` }));
    printContest(title, [own, ...named], 'calls/s', 'norm');
    const [fastest] = named.sort((a, b) => b.rate - a.rate);
    if (fastest)
      console.log(
        `${title}: ${times(own.rate / fastest.rate)} the fastest peer that ran (${fastest.name}).\n`,
      );
  }
}
