// One attempt at a sweep, from its options to its files.
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { optionError } from '../config/place.js';
import type { TrainConfig } from '../config/train-options.js';
import type { ReadingHooks } from '../data/training-rows.js';
import { pageOf } from '../report/html.js';
import type { Measure } from '../report/measures.js';
import { nameOf } from '../report/of-sweep.js';
import { commandLine, flagsFor, flagText, LONGEST_COMMAND } from '../report/options.js';
import { rankingOf, type SweepResult, type SweptRun } from '../report/standings.js';
import { RunFolder, runFilesIn } from '../run/folder.js';
import { csvText } from '../support/csv.js';
import { LocalSgdError } from '../support/errors.js';
import { writeAtomically } from '../support/files.js';
import { memoryLimit } from '../support/memory.js';
import type { Warn } from '../support/warnings.js';
import { listed } from '../support/wording.js';
import { blamed, expand, type Grid, parseGrid, seedsFor } from './grid.js';
import { type Plan, planSweep } from './plan.js';
import { runInPool } from './pool.js';
import { type Ledger, reportOf, resultOf, runFolder, SweepFile } from './results.js';
import type { Reply } from './worker.js';

/** Of the machine's memory, for all the runs that go at once. */
const MEMORY_SHARE = 0.6;

export interface SweepRequest {
  readonly base: TrainConfig;
  /** Each is a key and then its values, as they were typed. */
  readonly axes: readonly (readonly string[])[];
  readonly seedCount?: number;
  readonly rankedBy?: Measure;
}

export interface SweepHooks extends ReadingHooks {
  readonly warn: Warn;
  readonly onStart: (output: string | undefined) => void;
  /** A run has finished or diverged. */
  readonly onRun: (name: string, reply: Reply) => void;
}

export interface PreparedSweep extends SweepRequest, Plan {
  readonly grid: Grid;
  readonly seeds: readonly number[];
  readonly cores: number;
  /** How many runs go at once. */
  readonly workers: number;
}

/** Checks and loads all, and writes nothing. */
export async function prepareSweep(
  request: SweepRequest,
  warn: Warn,
  hooks: ReadingHooks,
): Promise<PreparedSweep> {
  const { base, axes, seedCount } = request;
  if (base.get('checkpoint.path') !== undefined)
    throw optionError(base, 'checkpoint.path', 'belongs to one run. A sweep goes on from its --output.');
  if (base.get('nprocs') > 1)
    throw optionError(
      base,
      'nprocs',
      'spreads one run over processes, but a sweep uses one. --threads sets its cores.',
    );
  const grid = parseGrid(axes, base, seedCount ?? 1);
  const seeds = seedsFor(base, seedCount);
  const plan = await planSweep(expand(grid, base, warn), seeds[0], warn, hooks);
  const threads = base.get('threads');
  const cores = threads === 'auto' ? availableParallelism() : threads;
  const memory = memoryLimit();
  const room =
    base.get('backend') === 'cuda' ? 1 : Math.max(Math.floor((MEMORY_SHARE * memory) / plan.runBytes), 1);
  const workers = Math.min(cores, room, plan.combinations.length * seeds.length);
  return { ...request, ...plan, grid, seeds, cores, workers };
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

/** Seed after seed, so that a sweep that is stopped has compared all combinations as far as it got. */
async function runAll(sweep: PreparedSweep, folder: string, hooks: SweepHooks): Promise<Ledger> {
  const { combinations, seeds, grid, rankedBy } = sweep;
  const tasks = seeds.flatMap((seed) =>
    combinations.map((planned) => ({ ...planned, seed, output: runFolder(folder, planned, seed) })),
  );
  const states = new Map<string, SweptRun['state']>();
  await runInPool(tasks, {
    ...sweep,
    signal: hooks.signal,
    onReply(task, reply): void {
      const name = `${nameOf(task)}, seed ${task.seed}`;
      const { warnings, failure } = reply;
      for (const [code, message] of warnings)
        hooks.warn(code, code === 'TRAINING' || code === 'CHECKPOINT' ? `${name}: ${message}` : message);
      if (failure?.code === 'ABORTED') return;
      if (failure && failure.code !== 'DIVERGED')
        throw blamed(new LocalSgdError(failure.code, failure.message), name);
      states.set(task.output, failure ? 'diverged' : 'finished');
      hooks.onRun(name, reply);
    },
  });
  return {
    grid,
    seeds,
    rankedBy,
    command: commandOf(sweep),
    combinations: combinations.map((planned) => ({
      ...planned,
      runs: seeds.map((seed) => ({ seed, state: states.get(runFolder(folder, planned, seed)) ?? 'pending' })),
    })),
  };
}

async function requireNoRunIn(folder: string): Promise<void> {
  const isSweep = (await readdir(folder)).includes(SweepFile.result);
  const present = (await runFilesIn(folder)).filter((file) => !(isSweep && file === SweepFile.report));
  if (present.length === 0) return;
  throw new LocalSgdError(
    'OUTPUT_UNAVAILABLE',
    `${folder} holds ${listed(present)}, so it is a run's folder and not a sweep's. Choose another --output.`,
  );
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
  const folder = await (output ? RunFolder.open(output, warn, signal) : RunFolder.createUnder('runs', warn));
  const { path } = folder;
  try {
    await requireNoRunIn(path);
    hooks.onStart(path);
    const result = await resultOf(path, await runAll(sweep, path, hooks));
    await writeAtomically(join(path, SweepFile.result), `${JSON.stringify(result, null, 2)}\n`);
    await writeAtomically(join(path, SweepFile.table), csvText(rankingOf(result).data));
    await writeAtomically(join(path, SweepFile.report), pageOf(await reportOf(path, result)));
    return result;
  } finally {
    await folder.release();
  }
}
