// Trains the runs of a prepared sweep, and writes its results.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Schema } from '../config/schema.js';
import type { ReadingHooks } from '../data/training-rows.js';
import { ownerOf } from '../options/own-options.js';
import { keysOf } from '../options/train-options.js';
import { pageOf } from '../report/html.js';
import { commandLine, distinctValues, flagsFor, flagText, LONGEST_COMMAND } from '../report/options.js';
import { nameOf, resultsTableOf, type SweepResult, type SweepRun } from '../report/sweep-result.js';
import { freshFolderUnder, RunFolder } from '../run/persistence/folder/run-folder.js';
import { csvText } from '../support/csv.js';
import { LocalSgdError } from '../support/errors.js';
import { FileKinds } from '../support/file-kinds.js';
import { setAside, statusOf, writeOutput } from '../support/output.js';
import type { Warn } from '../support/warnings.js';
import { labelled, withoutEdited } from './algorithms.js';
import { runFolder, SWEEP_FILE_KINDS, SweepFile } from './files.js';
import { withContext } from './grid.js';
import { type Manifest, tryReadManifest, withEarlier } from './manifest.js';
import { runInPool } from './pool.js';
import type { PreparedSweep } from './prepare.js';
import { reportOf, resultOf } from './results.js';
import type { TaskOutcome } from './worker.js';

interface SweepHooks extends ReadingHooks {
  readonly warn: Warn;
  readonly onStart: (output: string | undefined) => void;
  /** Called when a run has finished or diverged. */
  readonly onRun: (name: string, outcome: TaskOutcome) => void;
}

function commandOf({ base, grid, seeds, seedCount, rankedBy }: PreparedSweep): string | undefined {
  const ownKeys = keysOf(base).filter((key) => ownerOf(base.schema.options.get(key)));
  const keys = base.resultKeys().concat(ownKeys, 'backend', 'eval.every', 'eval.nodes');
  const given = [...new Set(keys)].filter((key) => base.isGiven(key) && key !== 'seed' && !(key in grid));
  const flags = flagsFor(
    base.schema as Schema,
    given.map((key) => [key, base.get(key)]),
  );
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
 * Runs seed by seed, so that a sweep that is stopped early has still compared all combinations on some seeds.
 *
 * @param afterRun Awaited after each run. It gets a function that returns the manifest so far.
 */
async function runAll(
  sweep: PreparedSweep,
  folder: string,
  hooks: SweepHooks,
  afterRun?: (manifest: () => Manifest) => Promise<void>,
): Promise<Manifest> {
  const { combinations, seeds, grid, modules, rankedBy, earlierWarnings = [] } = sweep;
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
    grid: Object.fromEntries(
      Object.entries(grid).map(([key, values]) => [
        key,
        distinctValues(values.map((value) => labelled(modules, key, value))),
      ]),
    ),
    algorithms:
      modules.length > 0
        ? Object.fromEntries(modules.map(({ label, path, fingerprint }) => [label, { path, fingerprint }]))
        : undefined,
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

/** Reads the manifest of earlier sweeps into the folder, whose rows stay in the table. */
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

/** Trains all runs and saves the results. After a signal, it saves and returns the results so far. */
export async function runSweep(sweep: PreparedSweep, hooks: SweepHooks): Promise<SweepResult> {
  const { warn, signal } = hooks;
  const output = sweep.base.get('output');
  if (output === false) return runUnsaved(sweep, hooks);
  const folder = await RunFolder.open(output ?? freshFolderUnder('runs'), sweep.inputs, warn, signal);
  const { path } = folder;
  const write = (name: string, text: string): Promise<void> =>
    writeOutput(folder.outputOf(name, SWEEP_FILE_KINDS[name]), text);
  try {
    const stored = await earlierManifest(folder, warn);
    const earlier = stored && withoutEdited(stored, sweep.modules, warn);
    const saveResult = async (manifest: Manifest): Promise<SweepResult> => {
      const result = await resultOf(path, withEarlier(manifest, earlier));
      await write(SweepFile.result, `${JSON.stringify(result, null, 2)}\n`);
      return result;
    };
    hooks.onStart(path);
    let firstSave: Promise<unknown> | undefined;
    const manifest = await runAll(sweep, path, hooks, async (soFar) => {
      folder.requireOwned();
      // Saves once after the first run, so that a later sweep finds these runs even if this one is killed.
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
