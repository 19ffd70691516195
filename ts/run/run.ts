// One attempt at a run, from its options to its files. `train` and the command are both this.
import { resolve } from 'node:path';
import type { TrainConfig } from '../config/train-options.js';
import type { ReadingHooks } from '../data/training-rows.js';
import type { CustomWeights } from '../model/custom-result.js';
import type { Model } from '../model/model.js';
import { type Contact, MOST_PAIRS } from '../protocol/contacts.js';
import { requireWritable, writeAtomically } from '../support/files.js';
import type { Warn } from '../support/warnings.js';
import { grouped } from '../support/wording.js';
import { RunFolder } from './folder.js';
import { warnOfPoorEnding } from './health.js';
import { hasEnded, runRounds } from './loop.js';
import type { Metrics, Summary } from './metrics.js';
import type { PhaseTimes, Profiler } from './profiler.js';
import {
  aborted,
  changeOfEngine,
  makeReady,
  type Ready,
  requireNotAborted,
  warnOfOtherRounding,
} from './ready.js';
import { Recorder } from './recorder.js';
import type { Session } from './session.js';
import type { Team } from './team.js';

export interface TrainResult<Result = Model> {
  readonly summary: Summary;
  /** Every evaluation, also those from before a resume. */
  readonly history: readonly Metrics[];
  readonly model: Result;
  /** Who drew whom, and how often. */
  readonly contacts: readonly Contact[];
}

export interface RunHooks extends ReadingHooks {
  readonly warn: Warn;
  /** The other ranks, on rank 0 of several. */
  readonly team?: Team;
  /** Where to make a folder when `output` is not set. */
  readonly defaultParent?: string;
  /** All is checked and loaded, and nothing is written yet. */
  readonly onReady?: (session: Session) => unknown;
  readonly onStart?: (session: Session, output: string | undefined) => void;
  readonly onMetrics?: (metrics: Metrics) => unknown;
  readonly onRound?: (round: number) => void;
  readonly onProfile?: (table: readonly PhaseTimes[], tracePath: string) => void;
}

function summarize({ session, history, resumed }: Ready, output: string | undefined): Summary {
  const { job, backend, progress } = session;
  // A finished run is reported as it ran, not as it was opened.
  const ranOn =
    resumed?.state.round === progress.round
      ? resumed.state
      : { backend: backend.name, instructionSet: backend.instructionSet };
  const isBenchmark =
    (job.config.get('benchmark.batchSize') ?? job.config.get('benchmark.maxStep')) !== undefined;
  return {
    ...history[history.length - 1],
    seed: job.seed,
    backend: ranOn.backend,
    ...(ranOn.instructionSet && { instructionSet: ranOn.instructionSet }),
    parameters: job.parameters,
    features: job.data.featureCount,
    trainRows: job.data.trainRows,
    testRows: job.data.testRows,
    ...(job.sync.spectralGap !== undefined && { spectralGap: job.sync.spectralGap }),
    trainSeconds: progress.trainSeconds,
    ...(isBenchmark &&
      progress.samples > 0 && { samplesPerSecond: progress.samples / progress.trainSeconds }),
    output: output ?? null,
  };
}

async function reportProfile(profiler: Profiler, path: string, { warn, onProfile }: RunHooks): Promise<void> {
  const table = profiler.table();
  if (table.length === 0) {
    warn(
      'OPTION',
      `Nothing was profiled: no round of batch_range [${profiler.first},${profiler.end}] was run.`,
    );
    return;
  }
  await writeAtomically(path, profiler.trace());
  onProfile?.(table, path);
}

async function trainReady(
  ready: Ready,
  folder: RunFolder | undefined,
  hooks: RunHooks,
): Promise<TrainResult<Model | CustomWeights>> {
  const { session, history, profiler, identity } = ready;
  const { warn, signal } = hooks;
  const tracePath = profiler?.path ?? resolve(folder?.path ?? '.', 'trace.json');
  if (profiler) await requireWritable(tracePath);
  const recorder = folder && identity && new Recorder(folder, session, identity, history);
  await recorder?.begin(ready.isOwnRun, ready.resumed?.path, hasEnded(ready));
  warnOfOtherRounding(ready, warn);
  hooks.onStart?.(session, folder?.path);

  const isFinished = await runRounds({ ...hooks, session, history, recorder, profiler });
  // Another backend would round the nodes' mean its own way, and so alter a finished run's model.
  const recorded = changeOfEngine(ready) && (await recorder?.recordedModel());
  const model = recorded || (await session.model());
  const summary = isFinished ? summarize(ready, folder?.path) : undefined;
  await recorder?.end(model, summary);
  if (session.contacts.isFull)
    warn('GRAPH', `Contacts are counted only for the first ${grouped(MOST_PAIRS)} pairs of nodes that met.`);
  if (profiler) await reportProfile(profiler, tracePath, hooks);
  if (!summary) {
    const saved = folder ? ` It is saved in ${folder.path}; run again with that as the output to go on.` : '';
    throw aborted(
      signal,
      `Stopped after round ${grouped(session.progress.round)} of ${grouped(session.job.rounds)}.${saved}`,
    );
  }
  warnOfPoorEnding(session.job, history, model.weights, warn);
  return { summary, history, model, contacts: session.contacts.list() };
}

/** Only a config with `model.custom` gives another result than a Model. */
export async function run<Result extends Model | CustomWeights = Model>(
  config: TrainConfig,
  hooks: RunHooks,
): Promise<TrainResult<Result>> {
  const { warn, signal } = hooks;
  requireNotAborted(signal);
  const output = config.get('output');
  const parent = output === undefined ? hooks.defaultParent : undefined;
  // Locked first, so that the checkpoint cannot change under the reading of it.
  let folder = output ? await RunFolder.open(output, warn, signal) : undefined;
  let ready: Ready | undefined;
  try {
    ready = await makeReady(config, folder || parent !== undefined ? 'saved run' : 'run', hooks);
    await hooks.onReady?.(ready.session);
    requireNotAborted(signal);
    if (parent !== undefined) folder = await RunFolder.createUnder(parent, warn);
    return (await trainReady(ready, folder, hooks)) as TrainResult<Result>;
  } finally {
    ready?.session.driver.close();
    await folder?.release();
  }
}

/** Checks and loads all that `run` would, and writes nothing. */
export async function rehearse(config: TrainConfig, hooks: RunHooks): Promise<undefined> {
  const { session } = await makeReady(config, 'run', hooks);
  try {
    await hooks.onReady?.(session);
  } finally {
    session.driver.close();
  }
}
