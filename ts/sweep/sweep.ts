// One attempt at a sweep, from its options to its files.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ReadingHooks } from '../data/training-rows.js';
import { originsOf } from '../options/origins.js';
import { filesOf } from '../options/spec.js';
import type { TrainConfig } from '../options/train-options.js';
import { pageOf } from '../report/html.js';
import type { Measure } from '../report/measures.js';
import { commandLine, flagsFor, flagText, LONGEST_COMMAND } from '../report/options.js';
import { nameOf, resultsTableOf, type SweepResult, type SweepRun } from '../report/sweep-result.js';
import { peekAtState } from '../run/persistence/checkpoint.js';
import { claimFolder, claimTrace } from '../run/persistence/claim.js';
import { freshFolderUnder, RunFolder } from '../run/persistence/folder.js';
import { inputFilesOf } from '../run/persistence/inputs.js';
import { CHECKPOINT_FILES, RunFile, runFilesIn } from '../run/persistence/run-files.js';
import { keptFrom, withKept } from '../run/setup/kept-options.js';
import { profilerOf } from '../run/setup/profiler-options.js';
import { csvText } from '../support/csv.js';
import { LocalSgdError } from '../support/errors.js';
import { type FileKind, FileKinds } from '../support/file-kinds.js';
import { availableCores } from '../support/machine/cores.js';
import { memoryLimit } from '../support/machine/memory.js';
import { requireReplaceable, setAside, statusOf, writeOutput } from '../support/output.js';
import type { Warn } from '../support/warnings.js';
import { listed } from '../support/wording.js';
import { type CheckedGrid, checkGrid } from './check.js';
import { type Candidate, expand, folderFor, type Grid, parseGrid, seedsFor, withContext } from './grid.js';
import { type Manifest, SweepFile, tryReadManifest, withEarlier } from './manifest.js';
import { runInPool } from './pool.js';
import { reportOf, resultOf, runFolder } from './results.js';
import type { TaskOutcome } from './worker.js';

/** Of the machine's memory, for all the runs that go at once. */
const MEMORY_FRACTION = 0.6;

const SWEEP_FILE_KINDS: Readonly<Record<string, FileKind>> = {
  [SweepFile.result]: FileKinds.sweep,
  [SweepFile.table]: FileKinds.sweepTable,
  [SweepFile.report]: FileKinds.report,
};

export interface SweepRequest {
  readonly base: TrainConfig;
  /** Each is a key and then its values, as they were typed. */
  readonly axes: readonly (readonly string[])[];
  readonly seedCount?: number;
  readonly rankedBy?: Measure;
  /** What the caller has warned of already, for the runs' summaries. */
  readonly earlierWarnings?: readonly string[];
}

export interface SweepHooks extends ReadingHooks {
  readonly warn: Warn;
  readonly onStart: (output: string | undefined) => void;
  /** A run has finished or diverged. */
  readonly onRun: (name: string, outcome: TaskOutcome) => void;
}

export interface PreparedSweep extends SweepRequest, CheckedGrid {
  readonly grid: Grid;
  readonly seeds: readonly number[];
  /** The files that any of its runs reads. */
  readonly inputs: readonly string[];
  readonly cores: number;
  /** How many runs go at once. */
  readonly workers: number;
}

/** Refuses, before any data is read, a folder in which the sweep or one of its runs would lose a file. */
function claimSweep(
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
      claimFolder(files, path, resumes, files.overwrite ? inputs : undefined);
    }
  }
}

/** New seeds keep what the folder's runs keep, or they would be no repeats of those. */
async function matchSavedRuns(
  candidates: readonly Candidate[],
  seeds: readonly number[],
): Promise<readonly Candidate[]> {
  for (const { options, config } of candidates) {
    const folder = config.get('output');
    if (!folder || config.get('overwrite')) continue;
    for (const seed of seeds) {
      const path = join(runFolder(folder, { folder: folderFor(options) }, seed), RunFile.checkpoint);
      const kept = keptFrom(config, (await peekAtState(path))?.options);
      if (kept)
        return candidates.map((candidate) => ({ ...candidate, config: withKept(candidate.config, kept) }));
    }
  }
  return candidates;
}

/** Checks and loads all, and writes nothing. */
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
  const candidates = await matchSavedRuns(expand(grid, base, warn), seeds);
  const inputs = [...new Set(candidates.flatMap(({ config }) => inputFilesOf(filesOf(config))))];
  const [output, profiler] = [base.get('output'), profilerOf(base, warn)];
  const tracePath = profiler?.path;
  if (output) claimSweep(output, candidates, seeds, inputs);
  if (tracePath) requireReplaceable({ ...claimTrace(filesOf(base), tracePath, ''), inputs });
  const checked = await checkGrid(candidates, seeds[0], warn, hooks, profiler?.stopsRun ?? false);
  const threads = base.get('threads');
  const cores = threads === 'auto' ? availableCores() : threads;
  const memory = memoryLimit();
  const runsThatFit =
    base.get('backend') === 'cuda'
      ? 1
      : Math.max(Math.floor((MEMORY_FRACTION * memory) / checked.runBytes), 1);
  const workers = Math.min(cores, runsThatFit, checked.combinations.length * seeds.length);
  return { ...request, ...checked, grid, seeds, inputs, cores, workers };
}

function commandOf({ base, grid, seeds, seedCount, rankedBy }: PreparedSweep): string | undefined {
  const keys = base.resultKeys().concat('backend', 'eval.every', 'eval.nodes');
  const given = [...new Set(keys)].filter((key) => base.isGiven(key) && key !== 'seed' && !(key in grid));
  const flags = flagsFor(given.map((key) => [key, base.get(key)]));
  const command = commandLine([
    ...['localsgd', 'sweep', ...(flags ?? [])],
    ...Object.entries(grid).flatMap(([key, values]) => [
      '--grid',
      key,
      ...values.map((value) => flagText(key, value)),
    ]),
    ...(seedCount === undefined ? ['--seed', String(seeds[0])] : ['--seeds', String(seedCount)]),
    ...(rankedBy ? ['--rank-by', rankedBy] : []),
  ]);
  return flags && command.length <= LONGEST_COMMAND ? command : undefined;
}

/**
 * Seed after seed, so that a sweep that is stopped has compared all combinations as far as it got.
 *
 * @param afterRun Is awaited after each run, with a function that gives the ledger so far.
 */
async function runAll(
  sweep: PreparedSweep,
  folder: string,
  hooks: SweepHooks,
  afterRun?: (manifest: () => Manifest) => Promise<void>,
): Promise<Manifest> {
  const { combinations, seeds, grid, rankedBy, earlierWarnings = [] } = sweep;
  const tasks = seeds.flatMap((seed) =>
    combinations.map((combination) => ({
      ...combination,
      seed,
      output: runFolder(folder, combination, seed),
      warnings: [...earlierWarnings, ...combination.warnings],
    })),
  );
  const states = new Map<string, SweepRun['state']>();
  const manifest = (): Manifest => ({
    grid,
    rankedBy,
    command: commandOf(sweep),
    combinations: combinations.map((combination) => ({
      ...combination,
      runs: seeds.map((seed) => ({
        seed,
        state: states.get(runFolder(folder, combination, seed)) ?? 'pending',
      })),
    })),
  });
  await runInPool(tasks, {
    ...sweep,
    signal: hooks.signal,
    async onTaskEnd(task, outcome): Promise<void> {
      const name = `${nameOf(task)}, seed ${task.seed}`;
      const { warnings, failure } = outcome;
      for (const [code, message] of warnings)
        hooks.warn(code, code === 'TRAINING' || code === 'CHECKPOINT' ? `${name}: ${message}` : message);
      if (failure?.code === 'ABORTED') return;
      if (failure && failure.code !== 'DIVERGED')
        throw withContext(new LocalSgdError(failure.code, failure.message), name);
      states.set(task.output, failure ? 'diverged' : 'finished');
      hooks.onRun(name, outcome);
      await afterRun?.(manifest);
    },
  });
  return manifest();
}

/** Of earlier sweeps into the folder, whose rows stay in the table. */
async function earlierManifest(folder: RunFolder, warn: Warn): Promise<Manifest | undefined> {
  const output = folder.outputOf(SweepFile.result, FileKinds.sweep);
  const status = statusOf(output.path);
  if (!status?.isFile() || status.size === 0n) return undefined;
  const manifest = await tryReadManifest(folder.path);
  if (!manifest)
    warn(
      'CHECKPOINT',
      `${output.path} is damaged. It is kept as ${await setAside(output)}, and the table has only this sweep's rows.`,
    );
  return manifest;
}

async function runUnsaved(sweep: PreparedSweep, hooks: SweepHooks): Promise<SweepResult> {
  const scratch = await mkdtemp(join(tmpdir(), 'localsgd-sweep-'));
  try {
    hooks.onStart(undefined);
    return { ...(await resultOf(scratch, await runAll(sweep, scratch, hooks))), output: null };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** After a signal it gives, and saves, the result so far. */
export async function runSweep(sweep: PreparedSweep, hooks: SweepHooks): Promise<SweepResult> {
  const { warn, signal } = hooks;
  const output = sweep.base.get('output');
  if (output === false) return runUnsaved(sweep, hooks);
  const folder = await RunFolder.open(output ?? freshFolderUnder('runs'), sweep.inputs, warn, signal);
  const { path } = folder;
  const write = (name: string, text: string): Promise<void> =>
    writeOutput(folder.outputOf(name, SWEEP_FILE_KINDS[name]), text);
  try {
    const earlier = await earlierManifest(folder, warn);
    const saveResult = async (manifest: Manifest): Promise<SweepResult> => {
      const result = await resultOf(path, withEarlier(manifest, earlier));
      await write(SweepFile.result, `${JSON.stringify(result, null, 2)}\n`);
      return result;
    };
    hooks.onStart(path);
    let firstSave: Promise<unknown> | undefined;
    const manifest = await runAll(sweep, path, hooks, async (soFar) => {
      folder.requireOwned();
      // So that a later sweep knows of these runs, also if this one is killed.
      firstSave ??= saveResult(soFar());
      await firstSave;
    });
    const result = await saveResult(manifest);
    await write(SweepFile.table, csvText(resultsTableOf(result).data));
    await write(SweepFile.report, pageOf(await reportOf(path, result)));
    return result;
  } finally {
    await folder.release();
  }
}
