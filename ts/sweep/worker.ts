// A sweep's worker thread. It trains one run after another, just as the command would.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { Layer } from '../config/layer.js';
import { runAndReport } from '../report/run-and-report.js';
import type { Summary } from '../run/session/metrics.js';
import { type ErrorCode, LocalSgdError } from '../support/errors.js';
import type { WarningCode } from '../support/warnings.js';
import { type SweptModule, schemaForWorker } from './algorithms.js';
import { configWith } from './grid.js';
import { fromSharedMemory, type SharedRows } from './shared-rows.js';

export interface WorkerData {
  readonly sharedRows: ReadonlyMap<string, SharedRows>;
  readonly modules: readonly SweptModule[];
}

export interface Task {
  readonly layers: readonly Layer[];
  readonly rowsKey?: string;
  readonly seed: number;
  readonly output: string;
  /** Warnings from the sweep's preparation, for the run's summary. */
  readonly warnings: readonly string[];
}

export type WorkerMessage = (Task & { readonly threads: number }) | 'stop';

export interface TaskOutcome {
  readonly warnings: readonly (readonly [WarningCode, string])[];
  /** Set if the run finished. Otherwise `failure` is. */
  readonly summary?: Summary;
  readonly failure?: { readonly code: ErrorCode; readonly message: string };
  /** Whether the run had already finished in an earlier sweep, so that nothing was trained. */
  readonly wasDone?: boolean;
}

const port = parentPort as MessagePort;
const { sharedRows, modules }: WorkerData = workerData;
/** All modules are imported for the first task, so that a later edit cannot reach the sweep. */
let schema: ReturnType<typeof schemaForWorker> | undefined;
const stopping = new AbortController();

async function runTask(message: Exclude<WorkerMessage, 'stop'>): Promise<TaskOutcome> {
  const { layers, rowsKey, seed, output, threads } = message;
  const shared = rowsKey === undefined ? undefined : sharedRows.get(rowsKey);
  const warnings: [WarningCode, string][] = [];
  let evaluations = 0;
  try {
    schema ??= schemaForWorker(modules);
    const config = configWith(await schema, layers, { seed, output, threads }, 'the sweep');
    const { summary } = await runAndReport(config, {
      signal: stopping.signal,
      earlierWarnings: message.warnings,
      trainingRows: shared && fromSharedMemory(config, shared),
      warn: (code, text) => warnings.push([code, text]),
      onMetrics: () => evaluations++,
    });
    return { warnings, summary, wasDone: evaluations === 0 };
  } catch (problem) {
    if (!(problem instanceof LocalSgdError)) throw problem;
    return { warnings, failure: { code: problem.code, message: problem.message } };
  }
}

port.on('message', async (message: WorkerMessage) => {
  if (message === 'stop') stopping.abort();
  else port.postMessage(await runTask(message));
});
