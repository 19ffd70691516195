// The built-in image networks beside PyTorch, as it is usually run and at its best.
import { availableParallelism } from 'node:os';
import { contest, ours, printContest, runCommand, scratch, short, times } from '../contest.js';
import { NETWORK_JOBS } from '../jobs.js';
import { hasWiderThanAvx2 } from '../support.js';
import { peers } from './index.js';

export const SECONDS = 2;
/** Otherwise glibc maps each large tensor anew, and every step pays for its page faults. */
const KEEP_MEMORY = { MALLOC_MMAP_THRESHOLD_: String(2 ** 25), MALLOC_TRIM_THRESHOLD_: String(2 ** 30) };

/** PyTorch as usual, and with the variant that it finds fastest for the job. */
function pytorchFor(job, key) {
  return peers(key).flatMap(({ name, time }) => {
    const { problem, layout, onednn, compiled = false } = time({ ...job, tune: true }, KEEP_MEMORY);
    if (problem) console.log(`torch.compile is MISSING: ${problem}\n`);
    const best = { variant: { layout, onednn, compiled }, cores: availableParallelism() };
    const traits = [layout, compiled && 'compiled', !onednn && 'no oneDNN'].filter(Boolean).join(', ');
    return [
      { name: `${name}, as usual`, time },
      { name: `${name}, a process a core (${traits})`, time: () => time({ ...job, ...best }, KEEP_MEMORY) },
    ];
  });
}

export function compare(title, job, instructionSet, key) {
  const entries = contest(job, [ours('localsgd', { instructionSet }), ...pytorchFor(job, key)]);
  printContest(title, entries, 'rows/s', `loss at round ${job.checkRounds}`);
  const [own, ...others] = entries;
  const [fastest] = others.sort((a, b) => b.rate - a.rate);
  if (fastest) console.log(`${title}: ${times(own.rate / fastest.rate)} the faster (${fastest.name}).\n`);
}

/** A whole round would take minutes, so each node takes one step, on the only batch that it holds. */
function timeJs(name, { nodes, batchSize }) {
  const job = { ...NETWORK_JOBS[name](scratch, nodes * batchSize), steps: 1 };
  const run = (backend, rounds) => runCommand(job, ['--no-output', '--backend', backend, '--rounds', rounds]);
  const [before, after] = [run('cpu', 0), run('js', 1)];
  if (!(after.trainLoss < before.trainLoss))
    throw new Error(`js takes the loss of ${name} from ${before.trainLoss} to ${after.trainLoss}.`);
  console.log(`${name} on js: ${short(after.samples / after.trainSeconds)} rows/s.\n`);
}

function timeNetwork(name) {
  const job = { ...NETWORK_JOBS[name](scratch), seconds: SECONDS };
  compare(name, job, '', 'networks');
  if (job.norm) compare(`${name}, batch norm`, { ...job, norm: 'batch' }, '', 'networks');
  if (hasWiderThanAvx2()) compare(`${name}, both on AVX2`, job, 'avx2', 'networksAvx2');
  timeJs(name, job);
}

export const NETWORK_PARTS = Object.fromEntries(Object.keys(NETWORK_JOBS).map((name) => [name, timeNetwork]));
