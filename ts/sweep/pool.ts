// Executes runs in parallel, each on a worker thread of its own, since a small run is mostly JavaScript.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { packageFile } from '../support/package.js';
import type { Task, TaskOutcome, WorkerData, WorkerMessage } from './worker.js';

interface PoolSettings<Item extends Task> extends WorkerData {
  readonly cores: number;
  readonly workers: number;
  readonly signal?: AbortSignal;
  /** If it throws, the runs under way stop at a round's end, and then the pool rejects. */
  onTaskEnd(task: Item, outcome: TaskOutcome): Promise<void>;
}

export async function runInPool<Item extends Task>(
  tasks: readonly Item[],
  settings: PoolSettings<Item>,
): Promise<void> {
  const { cores, sharedRows, modules, signal, onTaskEnd } = settings;
  const workers = Array.from(
    { length: settings.workers },
    () =>
      new Worker(packageFile('dist/library/worker.js'), {
        workerData: { sharedRows, modules } satisfies WorkerData,
      }),
  );
  const failures: unknown[] = [];
  let next = 0;
  const stop = (): void => {
    next = tasks.length;
    for (const worker of workers) worker.postMessage('stop' satisfies WorkerMessage);
  };
  const serve = async (worker: Worker): Promise<void> => {
    try {
      while (next < tasks.length) {
        // The last runs get more threads, to use the cores that idle workers leave. Threads never change a result.
        const threads = Math.ceil(cores / Math.min(workers.length, tasks.length - next));
        const task = tasks[next++];
        const { layers, rowsKey, seed, output, warnings } = task;
        worker.postMessage({ layers, rowsKey, seed, output, warnings, threads } satisfies WorkerMessage);
        await onTaskEnd(task, (await once(worker, 'message'))[0]);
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
