import { availableParallelism } from 'node:os';
import { readCpuQuotas } from './cgroup.js';

let quota: number | undefined;

/**
 * How many threads can work at once: the cores that this process may use, or its CPU quota if that is
 * less. The quota is rounded down, since threads that use it up are all stopped until its next period.
 */
export function availableCores(): number {
  quota ??= Math.min(...readCpuQuotas().map(({ cores }) => cores));
  return Math.max(Math.min(availableParallelism(), Math.floor(quota)), 1);
}
