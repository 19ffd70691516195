// Reads the data, and checks every combination against it before any of them trains.

import { join } from 'node:path';
import { ruleOf } from '../algorithms/choice.js';
import { refuseIgnored } from '../algorithms/ignored.js';
import { requireRoom } from '../backend/room.js';
import type { Layer } from '../config/layer.js';
import { CapturedArrays } from '../data/dataset/arrays.js';
import { type ReadingHooks, readTrainingRows, type TrainingRows } from '../data/training-rows.js';
import { definitionFor, isNeverDropped } from '../options/in-force.js';
import { ownerOf } from '../options/own-options.js';
import { resolveSpec, type Spec } from '../options/spec.js';
import type { FlatOptions } from '../options/stored.js';
import type { TrainConfig, TrainKey } from '../options/train-options.js';
import { changesToAlgorithm } from '../report/differences.js';
import { type Combination, nameOf, valuesOf } from '../report/sweep-result.js';
import { RunFile } from '../run/persistence/run-files.js';
import { resolvedOptions } from '../run/persistence/saved-config.js';
import { backendSpecOf } from '../run/session/backend-spec.js';
import { requireHistoryFits } from '../run/session/history.js';
import type { Job } from '../run/session/job.js';
import { Planner } from '../run/session/planner.js';
import { resolveWithInit } from '../run/setup/init.js';
import { prepareJob } from '../run/setup/prepare-job.js';
import { refuse } from '../support/errors.js';
import { statusOf } from '../support/output.js';
import { keepingIn, type Warn } from '../support/warnings.js';
import { folderFor, runFolder } from './files.js';
import { type Candidate, layersOf, narrowed, type Refused, refusalOf, withContext } from './grid.js';
import {
  fromSharedMemory,
  type RowLocators,
  rowsKeyOf,
  type SharedRows,
  toSharedMemory,
} from './shared-rows.js';

/** These options do not affect how rows are read, split, scaled or partitioned. Layers do, if they take images. */
const NON_DATA_KEYS =
  /^(algorithm|rounds|model\.(norm|activation|bias|output|localLayers)|local|server|sync|attack|network|baseline|eval|benchmark)\b/;

export interface CheckedCombination extends Omit<Combination, 'runs'> {
  readonly sameAs: FlatOptions[];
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
  readonly refused: readonly Refused[];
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
function requireFit(job: Job, candidate: Candidate, isOpenEnded: boolean): number {
  const { output, overwrite, backend } = job.spec;
  const folder = output && runFolder(output, { folder: folderFor(valuesOf(candidate)) }, job.seed);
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
    const { config } = candidate;
    // A user's algorithm may give a default to any option.
    const values = Object.entries({ ...definitionFor(config).defaults, ...valuesOf(candidate) });
    const key = JSON.stringify(
      values.filter(([key]) => !NON_DATA_KEYS.test(key) && !ownerOf(config.schema.options.get(key))),
    );
    if (!groups.get(key)?.push(candidate)) groups.set(key, [candidate]);
  }
  return groups.values();
}

/** Reads each kind of rows once, since the data may come through a pipe. It remembers a failure too. */
class Readings {
  readonly shared = new Map<string, SharedRows>();
  readonly warnings = new Map<string | undefined, string[]>();
  private readonly locators = new Map<string, Promise<RowLocators>>();
  private readonly taken = new Set<unknown>();
  private readonly seed: number;
  private readonly warn: Warn;
  private readonly hooks: ReadingHooks;

  constructor(seed: number, warn: Warn, hooks: ReadingHooks) {
    this.seed = seed;
    this.warn = warn;
    this.hooks = hooks;
  }

  async rowsOf(config: TrainConfig, key: string): Promise<TrainingRows> {
    if (!this.locators.has(key)) this.locators.set(key, this.read(config, key));
    const locators = await this.locators.get(key);
    return fromSharedMemory(config, this.shared.get(key) as SharedRows, locators);
  }

  private async read(config: TrainConfig, key: string): Promise<RowLocators> {
    const { spec, init } = await resolveWithInit(config, this.warn);
    for (const source of [spec.data.train, spec.data.test].filter((each) => each instanceof CapturedArrays)) {
      if (this.taken.has(source))
        refuse(
          'INVALID_OPTION',
          '{ x, y } can be read in only one way. Give the rows as a Dataset or a file.',
        );
      this.taken.add(source);
    }
    const warnings: string[] = [];
    const rows = await readTrainingRows(
      spec.data,
      this.seed,
      keepingIn(warnings, this.warn),
      this.hooks,
      init,
    );
    this.warnings.set(key, warnings);
    this.shared.set(key, await toSharedMemory(rows));
    return { train: rows.train.placeOf, test: rows.test?.placeOf };
  }
}

/** Merges the candidates that give the same run. With tuning, each row keeps all of its own settings. */
function distinctCombinations(
  checked: readonly CheckedCandidate[],
  readings: Readings,
): CheckedCombination[] {
  const distinct = new Map<string, CheckedCombination>();
  const folders = new Set<string>();
  for (const { candidate, rowsKey, computation, changes } of checked) {
    const { options, tuned, config } = candidate;
    const [key, folder] = [computation + JSON.stringify(tuned && options), folderFor(valuesOf(candidate))];
    if (folders.has(folder)) continue;
    folders.add(folder);
    if (distinct.get(key)?.sameAs.push(valuesOf(candidate))) continue;
    const layers = layersOf(config);
    const warnings = [...candidate.warnings, ...(readings.warnings.get(rowsKey) ?? [])];
    distinct.set(key, { options, tuned, changes, sameAs: [], folder, layers, rowsKey, warnings });
  }
  return [...distinct.values()];
}

/**
 * @param expanded The grid's candidates, and those that their options alone have had refused.
 * @param isOpenEnded Whether the profiler may end each run before its last round.
 */
export async function checkGrid(
  expanded: { readonly candidates: readonly Candidate[]; readonly refused: readonly Refused[] },
  seed: number,
  warn: Warn,
  hooks: ReadingHooks,
  isOpenEnded: boolean,
): Promise<CheckedGrid & { readonly settled: readonly Candidate[] }> {
  const { candidates } = expanded;
  const readings = new Readings(seed, warn, hooks);
  const checked = new Map<Candidate, CheckedCandidate>();
  const refusals = new Map<Candidate, Refused>();
  /** For each option, the first candidate whose algorithm would ignore it. */
  const ignorers = new Map<TrainKey, { readonly spec: Spec; readonly given: Candidate }>();
  let runBytes = 0;
  for (const group of groupedByData(candidates)) {
    let rowsKey: string | undefined;
    let trainingRows: TrainingRows | undefined;
    try {
      rowsKey = rowsKeyOf(resolveSpec(group[0].config));
      trainingRows = rowsKey === undefined ? undefined : await readings.rowsOf(group[0].config, rowsKey);
    } catch (problem) {
      // The error names the file, which says more than a combination's name.
      for (const given of group) refusals.set(given, { ...refusalOf(given, problem, given.config), problem });
      continue;
    }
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
        const ignored = (job.sync.ignored as TrainKey[]).filter(
          (key) => given.config.isGiven(key) && !isNeverDropped(key),
        );
        for (const key of ignored) if (!ignorers.has(key)) ignorers.set(key, { spec: job.spec, given });
        if (ignored.length > 0) {
          candidate = narrowed(given, ignored);
          job = await jobOf(candidate);
        }
        refuseIgnored(job.spec, job.sync.ignored, warn);
        if (given.tuned && !job.data.validationRows)
          refuse(
            'INVALID_OPTION',
            'Tuning needs validation rows, and data.validationFraction holds out none.',
          );
        runBytes = Math.max(runBytes, requireFit(job, candidate, isOpenEnded));
        checked.set(given, {
          candidate,
          rowsKey,
          computation: computationOf(job),
          changes: changesOf(job.spec),
        });
      } catch (problem) {
        refusals.set(given, refusalOf(candidate, problem, candidate.config));
      }
    }
  }

  const inOrder = candidates.flatMap((given) => checked.get(given) ?? []);
  const settled = inOrder.map(({ candidate }) => candidate);
  const refused = [...expanded.refused, ...candidates.flatMap((given) => refusals.get(given) ?? [])];
  if (settled.length === 0) throw refused[0].problem;
  for (const [key, { spec, given }] of ignorers) {
    if ([...settled, ...refused].some(({ config }) => config?.isGiven(key))) continue;
    try {
      refuseIgnored(spec, [key], warn);
    } catch (problem) {
      throw withContext(problem, nameOf(given));
    }
  }
  return {
    combinations: distinctCombinations(inOrder, readings),
    // Values that a combination does not use make copies of it.
    refused: [...new Map(refused.map((each) => [folderFor(valuesOf(each)), each])).values()],
    sharedRows: readings.shared,
    runBytes,
    settled,
  };
}
