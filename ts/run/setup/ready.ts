// From options to a session that holds its rows and its state, fresh or from a checkpoint.
import { randomInt } from 'node:crypto';
import type { ReadingHooks } from '../../data/training-rows.js';
import { optionError } from '../../options/place.js';
import type { TrainConfig } from '../../options/train-options.js';
import { LocalSgdError } from '../../support/errors.js';
import type { Warn } from '../../support/warnings.js';
import type { CheckpointState } from '../persistence/checkpoint.js';
import { claimFolder, claimTrace } from '../persistence/claim.js';
import { printsFor } from '../persistence/data-fingerprint.js';
import { type Identity, identityOf, requireSameRun } from '../persistence/identity.js';
import { CallbackCheck, engineIn, engineOf, warnOfOtherCallbacks } from '../persistence/replay.js';
import { type Candidate, findCheckpoints } from '../persistence/resume.js';
import type { RunFile } from '../persistence/run-files.js';
import { loadRows } from '../session/backend-spec.js';
import type { ProcessGroup } from '../session/driver.js';
import { History, requireHistoryFits } from '../session/history.js';
import { hasEnded } from '../session/loop.js';
import { reachesGoal } from '../session/metrics.js';
import { Profiler } from '../session/profiler.js';
import { Session } from '../session/session.js';
import { keptFrom, withKept } from './kept-options.js';
import { type Job, prepareJob } from './prepare-job.js';

export interface Ready {
  readonly session: Session;
  readonly history: History;
  readonly profiler?: Profiler;
  readonly identity?: Identity;
  readonly resumed?: { readonly path: string; readonly state: CheckpointState };
  /** Whether the output folder already holds this run. */
  readonly isOwnRun: boolean;
  /** Its files that are damaged past recognizing. */
  readonly unrecognized: readonly RunFile[];
}

export function aborted(signal: AbortSignal | undefined, message: string): LocalSgdError {
  return new LocalSgdError('ABORTED', message, { cause: signal?.reason });
}

export function requireNotAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw aborted(signal, 'Stopped before training began.');
}

/** Where both a named checkpoint and the folder's own exist, they are one run, and the later saves work. */
function chooseCheckpoint(
  job: Job,
  identities: readonly Identity[],
  candidates: readonly Candidate[],
  lastRound: number,
): Candidate | undefined {
  for (const { checkpoint, where, cure } of candidates) {
    const { state } = checkpoint;
    const identity = identities.find(({ fingerprints }) => fingerprints.data === state.fingerprints.data);
    requireSameRun(job, identity ?? identities[0], state, lastRound, where, cure);
  }
  return candidates.toSorted((a, b) => a.checkpoint.state.round - b.checkpoint.state.round).at(-1);
}

/** `use` says what for: a run that saves nothing, one that does, or a trainer's steps, which know no end. */
export async function makeReady(
  config: TrainConfig,
  use: 'run' | 'saved run' | 'steps',
  hooks: ReadingHooks & {
    readonly warn: Warn;
    readonly group?: ProcessGroup;
    readonly isOpenEnded?: boolean;
  },
): Promise<Ready> {
  const { warn, signal, group } = hooks;
  if (!group && config.get('nprocs') > 1) {
    throw optionError(
      config,
      'nprocs',
      `is ${config.get('nprocs')}, but a sweep or a Trainer runs in one process. Leave it out; localsgd train and train() can use several.`,
    );
  }
  const profiler = Profiler.from(config, warn);
  const candidates = await findCheckpoints(config, warn);
  let session: Session | undefined;
  try {
    const output = config.get('output') || undefined;
    const isOwnRun = !config.get('overwrite') && candidates.some(({ where }) => where === output);
    const unrecognized = output ? claimFolder(config, output, isOwnRun) : [];
    if (profiler && (profiler.path || output)) claimTrace(config, profiler.path, output ?? '');
    const earlier = candidates[0]?.checkpoint.state;
    const seed = config.get('seed') || earlier?.seed || randomInt(1, 2 ** 31);
    const kept = keptFrom(config, earlier?.options);
    await group?.prepare(seed, kept);
    // Rows that were read under other options would not serve.
    const reading = kept ? { ...hooks, trainingRows: undefined } : hooks;
    const job = await prepareJob(withKept(config, kept), seed, warn, reading, group?.cores);
    requireNotAborted(signal);
    requireHistoryFits(job, Boolean(use === 'steps' || earlier || hooks.isOpenEnded || profiler?.stopsRun));
    session = new Session(job, warn, group);
    const needsIdentity = use !== 'run' || candidates.length > 0 || group !== undefined;
    const prints = needsIdentity
      ? printsFor(
          job.data,
          candidates.map(({ checkpoint }) => checkpoint.state.fingerprints.data),
        )
      : [];
    await loadRows(job, session.backend, prints);
    const identities = await Promise.all(prints.map(async (print) => identityOf(job, await print.finish())));
    const identity = identities.at(0);
    if (identity) await group?.requireSame(job, identity);
    const chosen =
      identity && chooseCheckpoint(job, identities, candidates, use === 'steps' ? Infinity : job.rounds);
    const checkpoint = chosen?.checkpoint;
    const history = (await checkpoint?.readHistory(session)) ?? new History();
    // A trainer's owner steers it, and may mean to go on with other functions.
    if (chosen && use !== 'steps') {
      const isFinished =
        chosen.checkpoint.state.round >= job.rounds ||
        reachesGoal(history.last, job.config.get('eval.stopAt'));
      if (!isFinished) warnOfOtherCallbacks(session, chosen, warn);
      // An old checkpoint from elsewhere may be a trainer's, whose weights may have been set.
      else if (chosen.checkpoint.state.callbacks || chosen.where === output)
        await new CallbackCheck(session, chosen, history.ends, signal)
          .run(warn)
          .finally(() => requireNotAborted(signal));
    }
    await (checkpoint ? checkpoint.restore(session) : session.start());
    return {
      session,
      history,
      profiler,
      identity,
      resumed: checkpoint && { path: checkpoint.path, state: checkpoint.state },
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
export function changeOfEngine({ session, resumed }: Ready): readonly string[] | undefined {
  if (!resumed) return undefined;
  const engines = [engineOf(resumed.state), engineIn(session)];
  return engines[0] === engines[1] ? undefined : engines;
}

export function warnOfOtherRounding(ready: Ready, warn: Warn): void {
  const [before, after] = changeOfEngine(ready) ?? [];
  if (before && ready.session.progress.round > 0 && !hasEnded(ready)) {
    warn(
      'CHECKPOINT',
      `This run began on ${before} and goes on with ${after}, so its rounding will differ from an unbroken run's.`,
    );
  }
}
