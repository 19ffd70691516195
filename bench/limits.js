// How close a job comes to what the machine can do at all.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { beside, execute, scratch, short } from './contest.js';
import { readTable } from './jobs.js';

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
  if (!job.table)
    return { values: readFileSync(join(job.folder, 'train-images-idx3-ubyte')).subarray(16), width: 784 };
  const values = readTable(job);
  return { values, width: values.length / job.rows - 1 };
}

/** Counts only the work that is really needed: none for a feature that is zero, and none for padding. Errors that a ReLU zeroes do count. */
export function shareOfLimit(job, rate, limits) {
  if (job.vectors) return `${Math.round((100 * rate) / limits.bytes)}% of the memory's bandwidth`;
  const { values, width } = featuresOf(job);
  const filled = (width * values.reduce((count, value) => count + (value !== 0), 0)) / values.length;
  const [first, ...later] = job.layers;
  const multiplyAdds = later.reduce(
    (sum, outputs, i) => sum + 3 * job.layers[i] * outputs,
    2 * filled * first,
  );
  // A sparse entry takes an index beside its value, and pixels under one output take a byte each. Rows that fit in a
  // core's cache need no memory.
  const isPixels = job.layers.at(-1) === 1 && values.every((value) => value >= 0 && value <= 1);
  const bytes = values.byteLength < 1e6 ? 0 : Math.min((isPixels ? 1 : 4) * width, 8 * filled);
  const [arithmetic, memory] = [multiplyAdds / limits.multiplyAdds, bytes / limits.bytes];
  const percent = (cost) => `${Math.round(100 * rate * cost)}%`;
  return `${percent(arithmetic)} of the multiply-add peak${bytes ? ` and ${percent(memory)} of the memory's bandwidth` : ''}`;
}
