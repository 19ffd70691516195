// Runs side by side, each on a JavaScript thread of its own, since a small run is mostly JavaScript.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { packageFile } from '../support/package.js';
import type { Plan } from './plan.js';
import type { Order, Reply, Task } from './worker.js';

export interface PoolSettings<Item extends Task> {
  readonly cores: number;
  readonly workers: number;
  readonly readings: Plan['readings'];
  readonly signal?: AbortSignal;
  /** If it throws, the runs under way stop at a round's end, and then the pool rejects. */
  onReply(task: Item, reply: Reply): Promise<void>;
}

export async function runInPool<Item extends Task>(
  tasks: readonly Item[],
  settings: PoolSettings<Item>,
): Promise<void> {
  const { cores, readings, signal, onReply } = settings;
  const workers = Array.from(
    { length: settings.workers },
    () => new Worker(packageFile('dist/sweep/worker.js'), { workerData: readings }),
  );
  const failures: unknown[] = [];
  let next = 0;
  const stop = (): void => {
    next = tasks.length;
    for (const worker of workers) worker.postMessage('stop' satisfies Order);
  };
  const serve = async (worker: Worker): Promise<void> => {
    try {
      while (next < tasks.length) {
        // The last runs get the cores that the others are about to leave. Threads never change a result.
        const threads = Math.ceil(cores / Math.min(workers.length, tasks.length - next));
        const task = tasks[next++];
        const { layers, reading, seed, output, warnings } = task;
        worker.postMessage({ layers, reading, seed, output, warnings, threads } satisfies Order);
        await onReply(task, (await once(worker, 'message'))[0]);
      }
    } catch (problem) {
      failures.push(problem);
      stop();
    } finally {
      await worker.terminate();
    }
  };
  signal?.addEventListener('abort', stop);
  if (signal?.aborted) stop();
  await Promise.all(workers.map(serve));
  signal?.removeEventListener('abort', stop);
  if (failures.length > 0) throw failures[0];
}
