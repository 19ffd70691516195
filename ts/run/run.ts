// One attempt at a run, from its options to its files. `train` and the command are both this.
import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import type { TrainConfig } from '../config/train-options.js';
import type { ReadingHooks } from '../data/training-rows.js';
import type { Model } from '../model/model.js';
import { type Contact, MOST_PAIRS } from '../protocol/contacts.js';
import { LocalSgdError } from '../support/errors.js';
import { requireWritable, writeAtomically } from '../support/files.js';
import type { Warn } from '../support/warnings.js';
import { grouped } from '../support/wording.js';
import type { CheckpointState } from './checkpoint.js';
import { RunFolder } from './folder.js';
import { warnOfPoorEnding } from './health.js';
import { type Identity, identityOf, requireSameRun } from './identity.js';
import { type Job, prepareJob } from './job.js';
import { loadRows } from './loading.js';
import { hasEnded, runRounds } from './loop.js';
import type { Metrics, Summary } from './metrics.js';
import { type PhaseTimes, Profiler } from './profiler.js';
import { Recorder } from './recorder.js';
import { type Candidate, findCheckpoints, requireNothingLost } from './resume.js';
import { Session } from './session.js';

export interface TrainResult {
  readonly summary: Summary;
  /** Every evaluation, also those from before a resume. */
  readonly history: readonly Metrics[];
  readonly model: Model;
  /** Who drew whom, and how often. */
  readonly contacts: readonly Contact[];
}

export interface RunHooks extends ReadingHooks {
  readonly warn: Warn;
  /** Where to make a folder when `output` is not set. */
  readonly defaultParent?: string;
  /** All is checked and loaded, and nothing is written yet. */
  readonly onReady?: (session: Session) => unknown;
  readonly onStart?: (session: Session, output: string | undefined) => void;
  readonly onMetrics?: (metrics: Metrics) => unknown;
  readonly onRound?: (round: number) => void;
  readonly onProfile?: (table: readonly PhaseTimes[], tracePath: string) => void;
}

interface Ready {
  readonly session: Session;
  readonly history: Metrics[];
  readonly profiler?: Profiler;
  readonly identity?: Identity;
  readonly resumed?: { readonly path: string; readonly state: CheckpointState };
  /** Whether the output folder already holds this run. */
  readonly isOwnRun: boolean;
}

function aborted(signal: AbortSignal | undefined, message: string): LocalSgdError {
  return new LocalSgdError('ABORTED', message, { cause: signal?.reason });
}

function requireNotAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw aborted(signal, 'Stopped before training began.');
}

/** Where both a named checkpoint and the folder's own exist, they are one run, and the later saves work. */
function chooseCheckpoint(
  job: Job,
  identity: Identity,
  candidates: readonly Candidate[],
): Candidate | undefined {
  for (const { checkpoint, where, cure } of candidates)
    requireSameRun(job, identity, checkpoint.state, where, cure);
  return candidates.toSorted((a, b) => a.checkpoint.state.round - b.checkpoint.state.round).at(-1);
}

async function makeReady(config: TrainConfig, savesState: boolean, hooks: RunHooks): Promise<Ready> {
  const { warn, signal } = hooks;
  const profiler = Profiler.from(config, warn);
  const candidates = await findCheckpoints(config, warn);
  let session: Session | undefined;
  try {
    const isOwnRun =
      !config.get('overwrite') && candidates.some(({ where }) => where === config.get('output'));
    await requireNothingLost(config, isOwnRun);
    const seed = config.get('seed') || candidates[0]?.checkpoint.state.seed || randomInt(1, 2 ** 31);
    const job = await prepareJob(config, seed, warn, hooks);
    requireNotAborted(signal);
    session = new Session(job, warn);
    const fingerprint = await loadRows(job, session.backend, savesState || candidates.length > 0);
    const identity = fingerprint === undefined ? undefined : identityOf(job, fingerprint);
    const checkpoint = identity && chooseCheckpoint(job, identity, candidates)?.checkpoint;
    if (!checkpoint) await session.start();
    return {
      session,
      history: (await checkpoint?.restore(session)) ?? [],
      profiler,
      identity,
      resumed: checkpoint && { path: checkpoint.path, state: checkpoint.state },
      isOwnRun,
    };
  } catch (problem) {
    session?.backend.close();
    throw problem;
  } finally {
    for (const { checkpoint } of candidates) await checkpoint.close();
  }
}

/** The engine that saved the checkpoint and the one that goes on, if they differ. */
function changeOfEngine({ session: { backend }, resumed }: Ready): readonly string[] | undefined {
  if (!resumed) return undefined;
  const engines = [
    resumed.state.instructionSet ?? resumed.state.backend,
    backend.instructionSet ?? backend.name,
  ];
  return engines[0] === engines[1] ? undefined : engines;
}

function warnOfOtherRounding(ready: Ready, warn: Warn): void {
  const [before, after] = changeOfEngine(ready) ?? [];
  if (before && ready.session.progress.round > 0 && !hasEnded(ready)) {
    warn(
      'CHECKPOINT',
      `This run began on ${before} and goes on with ${after}, so its rounding will differ from an unbroken run's.`,
    );
  }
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
): Promise<TrainResult> {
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

export async function run(config: TrainConfig, hooks: RunHooks): Promise<TrainResult> {
  const { warn, signal } = hooks;
  requireNotAborted(signal);
  const output = config.get('output');
  const parent = output === undefined ? hooks.defaultParent : undefined;
  // Locked first, so that the checkpoint cannot change under the reading of it.
  let folder = output ? await RunFolder.open(output, warn, signal) : undefined;
  let ready: Ready | undefined;
  try {
    ready = await makeReady(config, folder !== undefined || parent !== undefined, hooks);
    await hooks.onReady?.(ready.session);
    requireNotAborted(signal);
    if (parent !== undefined) folder = await RunFolder.createUnder(parent, warn);
    return await trainReady(ready, folder, hooks);
  } finally {
    ready?.session.backend.close();
    await folder?.release();
  }
}

/** Checks and loads all that `run` would, and writes nothing. */
export async function rehearse(config: TrainConfig, hooks: RunHooks): Promise<void> {
  const { session } = await makeReady(config, false, hooks);
  try {
    await hooks.onReady?.(session);
  } finally {
    session.backend.close();
  }
}
