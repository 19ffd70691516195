// How close a job comes to what the machine can do at all.
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { beside, execute, scratch, short } from './contest.js';
import { readTable } from './jobs.js';
import { mnist } from './support.js';

/** Undefined without a C compiler. */
export function measureLimits() {
  const program = join(scratch, 'limits');
  try {
    execute('cc', [
      '-O2',
      '-march=native',
      '-ffp-contract=fast',
      '-pthread',
      beside('limits.c'),
      '-o',
      program,
    ]);
  } catch {
    console.log("The machine's limits are left out: cc could not build limits.c.\n");
    return undefined;
  }
  const limits = JSON.parse(execute(program, [String(availableParallelism())]).stdout);
  console.log(
    `Limits: ${short(limits.multiplyAdds)} multiply-adds and ${short(limits.bytes)}B of reading a second.\n`,
  );
  return limits;
}

function featuresOf(job) {
  if (!job.table) return { values: mnist('train').x, width: 784 };
  const values = readTable(job);
  return { values, width: values.length / job.rows - 1 };
}

/** Counts only the work that is really needed: none for an input that is zero, and none for padding. */
export function shareOfLimit(job, rate, limits) {
  if (job.vectors) return `${Math.round((100 * rate) / limits.bytes)}% of the memory's bandwidth`;
  const { values, width } = featuresOf(job);
  const filled = (width * values.reduce((count, value) => count + (value !== 0), 0)) / values.length;
  const [first, ...later] = job.layers;
  const multiplyAdds = later.reduce(
    (sum, outputs, i) => sum + 3 * job.layers[i] * outputs,
    2 * filled * first,
  );
  // A sparse entry takes an index beside its value. Rows that fit in a core's cache need no memory.
  const bytes = values.byteLength < 1e6 ? 0 : Math.min(4 * width, 8 * filled);
  const [arithmetic, memory] = [multiplyAdds / limits.multiplyAdds, bytes / limits.bytes];
  const share = Math.round(100 * rate * Math.max(arithmetic, memory));
  return `${share}% of the ${arithmetic > memory ? 'multiply-add peak' : "memory's bandwidth"}`;
}
