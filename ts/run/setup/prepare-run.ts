// From options to a session that holds its rows and its state, fresh or from a checkpoint.

import { randomInt } from 'node:crypto';
import type { ReadingHooks } from '../../data/training-rows.js';
import { originsOf } from '../../options/origins.js';
import { filesOf } from '../../options/spec.js';
import type { TrainConfig } from '../../options/train-options.js';
import type { Warn } from '../../support/warnings.js';
import { DataFingerprint, isOfMappedRows } from '../persistence/checkpoint/data-fingerprint.js';
import { type Identity, identityOf, requireSameRun } from '../persistence/checkpoint/identity.js';
import { CallbackCheck, engineIn, engineOf, warnOfOtherCallbacks } from '../persistence/checkpoint/replay.js';
import { type Candidate, findCheckpoints } from '../persistence/checkpoint/resume.js';
import { checkOutputFolder, checkTraceFile } from '../persistence/folder/output-checks.js';
import type { OpenRun } from '../persistence/folder/recorder.js';
import { History, requireHistoryFits } from '../session/history.js';
import type { Job } from '../session/job.js';
import { hasEnded } from '../session/loop.js';
import { reachesGoal } from '../session/metrics.js';
import type { Profiler } from '../session/profiler.js';
import { Session } from '../session/session.js';
import { requireNotAborted } from './abort.js';
import { continuationOf } from './continuation.js';
import { loadRows } from './load-rows.js';
import { prepareJob } from './prepare-job.js';
import type { ProcessGroup } from './process-group.js';
import { profilerOf } from './profiler-options.js';
import { savedDefaultsFor, withSavedDefaults } from './saved-defaults.js';

export interface PreparedRun extends OpenRun {
  readonly profiler?: Profiler;
}

export function drawSeed(): number {
  return randomInt(1, 2 ** 31);
}

/** A named checkpoint and the folder's own must both belong to this run. The later one is chosen, to save work. */
async function chooseCheckpoint(
  job: Job,
  identity: Identity,
  candidates: readonly Candidate[],
  lastRound: number,
): Promise<Candidate | undefined> {
  for (const { checkpoint, where, advice } of candidates)
    await requireSameRun(job, identity, checkpoint.state, lastRound, where, advice);
  return candidates.toSorted((a, b) => a.checkpoint.state.round - b.checkpoint.state.round).at(-1);
}

/** @param use A run that saves nothing, a run that is saved, or a Trainer's steps, which may pass `rounds`. */
export async function prepareRun(
  config: TrainConfig,
  use: 'run' | 'saved run' | 'steps',
  hooks: ReadingHooks & {
    readonly warn: Warn;
    readonly group?: ProcessGroup;
    readonly isOpenEnded?: boolean;
  },
): Promise<PreparedRun> {
  const { warn, signal, group } = hooks;
  if (!group && config.get('nprocs') > 1) {
    throw originsOf(config).error(
      'nprocs',
      `is ${config.get('nprocs')}, but a sweep or a Trainer runs in one process. Leave it out; localsgd train and train() can use several.`,
    );
  }
  const profiler = profilerOf(config, warn);
  const files = filesOf(config);
  const candidates = await findCheckpoints(files, warn);
  let session: Session | undefined;
  try {
    const output = files.output || undefined;
    const isOwnRun = !files.overwrite && candidates.some(({ where }) => where === output);
    const unrecognized = output ? checkOutputFolder(files, output, isOwnRun) : [];
    if (profiler && (profiler.path || output)) checkTraceFile(files, profiler.path, output ?? '');
    const earlier = candidates[0]?.checkpoint.state;
    const seed = config.get('seed') || earlier?.seed || drawSeed();
    const savedDefaults = savedDefaultsFor(config, earlier?.options);
    const continuation = continuationOf(config, earlier);
    const readsRows = earlier !== undefined && !isOfMappedRows(earlier.fingerprints.data);
    await group?.prepare({ seed, savedDefaults, continuation, readsRows });
    // Rows that the caller has read already cannot be reused, since the saved defaults change how files are read.
    const reading = {
      ...hooks,
      continuation,
      relay: group,
      ...(savedDefaults && { trainingRows: undefined }),
    };
    const job = await prepareJob(withSavedDefaults(config, savedDefaults), seed, warn, reading, group?.cores);
    requireNotAborted(signal);
    requireHistoryFits(job, Boolean(use === 'steps' || earlier || hooks.isOpenEnded || profiler?.stopsRun));
    session = new Session(job, warn, group);
    const needsIdentity = use !== 'run' || candidates.length > 0 || group !== undefined;
    const fingerprint = needsIdentity ? new DataFingerprint(job.data, readsRows) : undefined;
    await loadRows(job, session.backend, fingerprint);
    const identity = fingerprint && identityOf(job, await fingerprint.finish());
    if (identity) await group?.requireSame(job, identity);
    const chosen =
      identity &&
      (await chooseCheckpoint(job, identity, candidates, use === 'steps' ? Infinity : job.rounds));
    const checkpoint = chosen?.checkpoint;
    const history = (await checkpoint?.readHistory(session)) ?? new History();
    // A Trainer's callbacks are not checked, since its user may mean to continue with other ones.
    if (chosen && use !== 'steps') {
      // Unlike `hasEnded`, this ignores a profiler that stops the run, and takes a goal met at the last evaluation
      // even if a Trainer stepped on after it.
      const isFinished =
        chosen.checkpoint.state.round >= job.rounds || reachesGoal(history.last, job.spec.eval.stopAt);
      if (!isFinished) warnOfOtherCallbacks(session, chosen, warn);
      // A named checkpoint with no record of callbacks may be a Trainer's, whose weights may have been set,
      // so it is not replayed.
      else if (chosen.checkpoint.state.callbacks || chosen.where === output)
        await new CallbackCheck(session, chosen, history.headAndTail, signal)
          .run(warn)
          .finally(() => requireNotAborted(signal));
    }
    await (checkpoint ? checkpoint.restore(session) : session.start());
    const names = await checkpoint?.readNodeNames(job.nodes);
    const hasOtherNames = names?.some((name, node) => name !== String(job.data.nodeNames?.[node]));
    return {
      session,
      history,
      profiler,
      identity,
      resumed: checkpoint && { path: checkpoint.path, state: checkpoint.state, hasOtherNames },
      isOwnRun,
      unrecognized,
    };
  } catch (problem) {
    session?.driver.close();
    throw problem;
  } finally {
    for (const { checkpoint } of candidates) await checkpoint.close();
  }
}

/** The engine that saved the checkpoint and the one that goes on, if they differ. */
export function changeOfEngine({ session, resumed }: PreparedRun): readonly string[] | undefined {
  if (!resumed) return undefined;
  const engines = [engineOf(resumed.state), engineIn(session)];
  return engines[0] === engines[1] ? undefined : engines;
}

export function warnOfOtherRounding(prepared: PreparedRun, warn: Warn): void {
  const [before, after] = changeOfEngine(prepared) ?? [];
  if (before && prepared.session.progress.round > 0 && !hasEnded(prepared)) {
    warn(
      'CHECKPOINT',
      `This run began on ${before} and goes on with ${after}, so its rounding will differ from an unbroken run's.`,
    );
  }
}
