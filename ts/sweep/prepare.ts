// Prepares a sweep: expands its grid, reads the data and checks every combination, without writing anything.

import { join } from 'node:path';
import type { ReadingHooks } from '../data/training-rows.js';
import { modulesOf } from '../options/algorithm-choice.js';
import { originsOf } from '../options/origins.js';
import { filesOf } from '../options/spec.js';
import type { TrainConfig } from '../options/train-options.js';
import type { Measure } from '../report/measures.js';
import { peekAtState } from '../run/persistence/checkpoint/checkpoint.js';
import { inputFilesOf } from '../run/persistence/folder/inputs.js';
import { checkOutputFolder, checkTraceFile } from '../run/persistence/folder/output-checks.js';
import { CHECKPOINT_FILES, RunFile, runFilesIn } from '../run/persistence/run-files.js';
import { profilerOf } from '../run/setup/profiler-options.js';
import { savedDefaultsFor, withSavedDefaults } from '../run/setup/saved-defaults.js';
import { LocalSgdError } from '../support/errors.js';
import { availableCores } from '../support/machine/cores.js';
import { memoryLimit } from '../support/machine/memory.js';
import { requireReplaceable, statusOf } from '../support/output.js';
import type { Warn } from '../support/warnings.js';
import { listed } from '../support/wording.js';
import { labelled, requireSameAlgorithms, type SweptModule, sweptModules } from './algorithms.js';
import { type CheckedGrid, checkGrid } from './check.js';
import { folderFor, runFolder, SWEEP_FILE_KINDS, SweepFile } from './files.js';
import { type Candidate, expand, type Grid, parseGrid, seedsFor } from './grid.js';
import { tryReadManifest } from './manifest.js';

/** The fraction of the machine's memory that the runs in progress may use together. */
const MEMORY_FRACTION = 0.6;

interface SweepRequest {
  readonly base: TrainConfig;
  /** Each axis is a key and then its values, as they were typed. */
  readonly axes: readonly (readonly string[])[];
  readonly seedCount?: number;
  readonly rankedBy?: Measure;
  /** Warnings that the caller has printed already, which the runs' summaries must list too. */
  readonly earlierWarnings?: readonly string[];
}

export interface PreparedSweep extends SweepRequest, CheckedGrid {
  readonly grid: Grid;
  readonly modules: readonly SweptModule[];
  readonly seeds: readonly number[];
  /** The files that any of its runs reads. */
  readonly inputs: readonly string[];
  readonly cores: number;
  /** How many runs go at once. */
  readonly workers: number;
}

/** Refuses, before any data is read, a folder in which the sweep or one of its runs would lose a file. */
function checkSweepFolder(
  folder: string,
  candidates: readonly Candidate[],
  seeds: readonly number[],
  inputs: readonly string[],
): void {
  const isSweep = statusOf(join(folder, SweepFile.result)) !== undefined;
  const present = runFilesIn(folder).filter((file) => !(isSweep && file === SweepFile.report));
  if (present.length > 0) {
    throw new LocalSgdError(
      'OUTPUT_UNAVAILABLE',
      `${folder} holds ${listed(present)}, so it is a run's folder and not a sweep's. Choose another --output.`,
    );
  }
  for (const [name, kind] of Object.entries(SWEEP_FILE_KINDS))
    requireReplaceable({ path: join(folder, name), kind, inputs });
  for (const { options, config } of candidates) {
    const files = filesOf(config);
    for (const seed of seeds) {
      const path = runFolder(folder, { folder: folderFor(options) }, seed);
      if (!statusOf(path)) continue;
      const resumes = !files.overwrite && runFilesIn(path).some((file) => CHECKPOINT_FILES.includes(file));
      // One run's files may be another's input.
      checkOutputFolder(files, path, resumes, files.overwrite ? inputs : undefined);
    }
  }
}

/**
 * A resumed run keeps some options as it began, even if their defaults have changed. This gives the same values
 * to all candidates, so that new seeds are true repeats of the saved ones.
 */
async function matchSavedRuns(
  candidates: readonly Candidate[],
  seeds: readonly number[],
): Promise<readonly Candidate[]> {
  for (const { options, config } of candidates) {
    const folder = config.get('output');
    if (!folder || config.get('overwrite')) continue;
    for (const seed of seeds) {
      const path = join(runFolder(folder, { folder: folderFor(options) }, seed), RunFile.checkpoint);
      const kept = savedDefaultsFor(config, (await peekAtState(path))?.options);
      if (kept)
        return candidates.map((candidate) => ({
          ...candidate,
          config: withSavedDefaults(candidate.config, kept),
        }));
    }
  }
  return candidates;
}

export async function prepareSweep(
  request: SweepRequest,
  warn: Warn,
  hooks: ReadingHooks,
): Promise<PreparedSweep> {
  const { base, axes, seedCount } = request;
  if (base.get('checkpoint.path') !== undefined)
    throw originsOf(base).error('checkpoint.path', 'belongs to one run. A sweep goes on from its --output.');
  if (base.get('nprocs') > 1)
    throw originsOf(base).error(
      'nprocs',
      'spreads one run over processes, but a sweep uses one. --threads sets its cores.',
    );
  const grid = parseGrid(axes, base, seedCount ?? 1);
  const seeds = seedsFor(base, seedCount);
  const output = base.get('output');
  const hasManifest = output && statusOf(join(output, SweepFile.result))?.isFile();
  const earlier = hasManifest && modulesOf(base.schema).size > 0 ? await tryReadManifest(output) : undefined;
  const modules = sweptModules(grid, base, earlier);
  const expanded = expand(grid, base, warn, (key, value) => labelled(modules, key, value));
  const candidates = await matchSavedRuns(expanded, seeds);
  const inputs = [...new Set(candidates.flatMap(({ config }) => inputFilesOf(filesOf(config))))];
  const profiler = profilerOf(base, warn);
  const tracePath = profiler?.path;
  if (output) checkSweepFolder(output, candidates, seeds, inputs);
  if (output && !base.get('overwrite')) requireSameAlgorithms(output, modules, earlier);
  if (tracePath) requireReplaceable({ ...checkTraceFile(filesOf(base), tracePath, ''), inputs });
  const { settled, ...checked } = await checkGrid(
    candidates,
    seeds[0],
    warn,
    hooks,
    profiler?.stopsRun ?? false,
  );
  // A combination that has lost an option has another folder.
  const unchecked = new Set(settled);
  for (const candidate of candidates) unchecked.delete(candidate);
  if (output) checkSweepFolder(output, [...unchecked], seeds, inputs);
  const threads = base.get('threads');
  const cores = threads === 'auto' ? availableCores() : threads;
  const memory = memoryLimit();
  const runsThatFit =
    base.get('backend') === 'cuda'
      ? 1
      : Math.max(Math.floor((MEMORY_FRACTION * memory) / checked.runBytes), 1);
  const workers = Math.min(cores, runsThatFit, checked.combinations.length * seeds.length);
  return { ...request, ...checked, grid, modules, seeds, inputs, cores, workers };
}
