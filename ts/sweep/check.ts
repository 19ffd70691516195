// Reads the data, and checks every combination against it before any of them trains.

import { join } from 'node:path';
import { ruleOf } from '../algorithms/choice.js';
import { refuseIgnored } from '../algorithms/ignored.js';
import { requireRoom } from '../backend/room.js';
import type { Layer } from '../config/layer.js';
import { type ReadingHooks, readTrainingRows, type TrainingRows } from '../data/training-rows.js';
import { definitionFor } from '../options/in-force.js';
import { ownerOf } from '../options/own-options.js';
import { resolveSpec, type Spec } from '../options/spec.js';
import type { FlatOptions } from '../options/stored.js';
import type { TrainConfig, TrainKey } from '../options/train-options.js';
import { changesToAlgorithm } from '../report/differences.js';
import { nameOf } from '../report/sweep-result.js';
import { RunFile } from '../run/persistence/run-files.js';
import { resolvedOptions } from '../run/persistence/saved-config.js';
import { backendSpecOf } from '../run/session/backend-spec.js';
import { requireHistoryFits } from '../run/session/history.js';
import type { Job } from '../run/session/job.js';
import { Planner } from '../run/session/planner.js';
import { resolveWithInit } from '../run/setup/init.js';
import { prepareJob } from '../run/setup/prepare-job.js';
import { statusOf } from '../support/output.js';
import { keepingIn, type Warn } from '../support/warnings.js';
import { folderFor, runFolder } from './files.js';
import { type Candidate, layersOf, narrowed, withContext } from './grid.js';
import {
  fromSharedMemory,
  type RowLocators,
  rowsKeyOf,
  type SharedRows,
  toSharedMemory,
} from './shared-rows.js';

/** These options do not affect how rows are read, split, scaled or partitioned. Layers do, if they take images. */
const NON_DATA_KEYS =
  /^(algorithm|rounds|model\.(norm|activation|bias|output|localLayers)|local|server|sync|network|baseline|eval|benchmark)\b/;

interface CheckedCombination {
  readonly options: FlatOptions;
  readonly changes: FlatOptions;
  readonly sameAs: FlatOptions[];
  readonly folder: string;
  readonly layers: readonly Layer[];
  /** The key of its rows in `sharedRows`. Undefined for synthetic data, which each run generates. */
  readonly rowsKey?: string;
  /**
   * Warnings from the options and from reading the rows. Its worker skips those steps, so it is handed these for
   * the summary.
   */
  readonly warnings: readonly string[];
}

interface CheckedCandidate extends Pick<CheckedCombination, 'rowsKey' | 'changes'> {
  readonly computation: string;
  /** It lacks the options that its algorithm would ignore, which only a trial of its rounds shows. */
  readonly candidate: Candidate;
}

export interface CheckedGrid {
  readonly combinations: readonly CheckedCombination[];
  readonly sharedRows: ReadonlyMap<string, SharedRows>;
  /** Roughly the memory that the largest run needs. */
  readonly runBytes: number;
}

/**
 * A key that is equal for runs which compute the same at every seed. It omits an algorithm that only names a
 * set of defaults.
 */
function computationOf(job: Job): string {
  const { spec } = job;
  const resolved = resolvedOptions(job);
  const keys = spec.resultKeys.filter((key) => key !== 'algorithm');
  // These two count as they were given too, since `auto` can resolve differently at another seed.
  const given = [spec.local.learningRate, spec.rounds];
  const rule = ruleOf(resolved.algorithm, spec.chosen.fingerprint);
  return JSON.stringify([rule, keys.map((key) => resolved[key]), given]);
}

function changesOf({ keys, origins, byKey, chosen, savedDefinition }: Spec): FlatOptions {
  return changesToAlgorithm({
    given: Object.fromEntries(keys.filter(origins.isGiven).map((key) => [key, byKey[key]])),
    resolved: { algorithm: chosen.definition.name },
    definition: savedDefinition,
  });
}

/** Applies a single run's checks on memory and limits, and returns the bytes that the run needs. */
function requireFit(job: Job, { options }: Candidate, isOpenEnded: boolean): number {
  const { output, overwrite, backend } = job.spec;
  const folder = output && runFolder(output, { folder: folderFor(options) }, job.seed);
  const hasBegun = folder && !overwrite && statusOf(join(folder, RunFile.checkpoint));
  const spec = backendSpecOf(job, new Planner(job).slots.count);
  return (
    requireHistoryFits(job, isOpenEnded || Boolean(hasBegun)) +
    requireRoom(spec, backend === 'auto' ? 'cpu' : backend, job.threads)
  );
}

/** Groups the candidates that can share their prepared rows, since preparing rows is most of the work of a check. */
function groupedByData(candidates: readonly Candidate[]): Iterable<Candidate[]> {
  const groups = new Map<string, Candidate[]>();
  for (const candidate of candidates) {
    const { options, config } = candidate;
    // A user's algorithm may give a default to any option.
    const values = Object.entries({ ...definitionFor(config).defaults, ...options });
    const key = JSON.stringify(
      values.filter(([key]) => !NON_DATA_KEYS.test(key) && !ownerOf(config.schema.options.get(key))),
    );
    if (!groups.get(key)?.push(candidate)) groups.set(key, [candidate]);
  }
  return groups.values();
}

/** @param isOpenEnded Whether the profiler may end each run before its last round. */
export async function checkGrid(
  candidates: readonly Candidate[],
  seed: number,
  warn: Warn,
  hooks: ReadingHooks,
  isOpenEnded: boolean,
): Promise<CheckedGrid & { readonly settled: readonly Candidate[] }> {
  const sharedRows = new Map<string, SharedRows>();
  const locators = new Map<string, RowLocators>();
  const readingWarnings = new Map<string | undefined, string[]>();
  const readOnce = async (config: TrainConfig, key: string): Promise<TrainingRows> => {
    if (!sharedRows.has(key)) {
      const warnings: string[] = [];
      const { spec, init } = await resolveWithInit(config, warn);
      const rows = await readTrainingRows(spec.data, seed, keepingIn(warnings, warn), hooks, init);
      readingWarnings.set(key, warnings);
      locators.set(key, { train: rows.train.placeOf, test: rows.test?.placeOf });
      sharedRows.set(key, toSharedMemory(rows));
    }
    return fromSharedMemory(config, sharedRows.get(key) as SharedRows, locators.get(key));
  };

  const checked = new Map<Candidate, CheckedCandidate>();
  /** For each option, the first candidate whose algorithm would ignore it. */
  const ignorers = new Map<TrainKey, { readonly spec: Spec; readonly given: Candidate }>();
  let runBytes = 0;
  for (const group of groupedByData(candidates)) {
    const rowsKey = rowsKeyOf(resolveSpec(group[0].config));
    const trainingRows = rowsKey === undefined ? undefined : await readOnce(group[0].config, rowsKey);
    let job: Job | undefined;
    // Works on a copy, since a config caches each default that is read, and all candidates stay in memory.
    const jobOf = ({ config }: Candidate): Promise<Job> =>
      prepareJob(config.snapshot(), seed, warn, {
        ...hooks,
        trainingRows,
        data: job?.data,
        allowsIgnored: true,
      });
    for (const given of group) {
      let candidate = given;
      try {
        job = await jobOf(given);
        const ignored = (job.sync.ignored as TrainKey[]).filter((key) => given.config.isGiven(key));
        for (const key of ignored) if (!ignorers.has(key)) ignorers.set(key, { spec: job.spec, given });
        if (ignored.length > 0) {
          candidate = narrowed(given, ignored);
          job = await jobOf(candidate);
        }
        refuseIgnored(job.spec, job.sync.ignored, warn);
        runBytes = Math.max(runBytes, requireFit(job, candidate, isOpenEnded));
      } catch (problem) {
        throw withContext(problem, nameOf(candidate));
      }
      checked.set(given, {
        candidate,
        rowsKey,
        computation: computationOf(job),
        changes: changesOf(job.spec),
      });
    }
  }
  for (const [key, { spec, given }] of ignorers) {
    if ([...checked.values()].some(({ candidate }) => candidate.config.isGiven(key))) continue;
    try {
      refuseIgnored(spec, [key], warn);
    } catch (problem) {
      throw withContext(problem, nameOf(given));
    }
  }

  const distinct = new Map<string, CheckedCombination>();
  const folders = new Set<string>();
  for (const given of candidates) {
    const { candidate, rowsKey, computation, changes } = checked.get(given) as CheckedCandidate;
    const { options, config } = candidate;
    const [equivalent, folder] = [distinct.get(computation), folderFor(options)];
    if (!equivalent) {
      const layers = layersOf(config);
      const warnings = [...candidate.warnings, ...(readingWarnings.get(rowsKey) ?? [])];
      distinct.set(computation, { options, changes, sameAs: [], folder, layers, rowsKey, warnings });
    } else if (!folders.has(folder)) equivalent.sameAs.push(options);
    folders.add(folder);
  }
  const settled = [...checked.values()].map(({ candidate }) => candidate);
  return { combinations: [...distinct.values()], sharedRows, runBytes, settled };
}
