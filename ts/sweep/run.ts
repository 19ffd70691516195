// Trains the runs of a prepared sweep, and writes its results.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Schema } from '../config/schema.js';
import type { ReadingHooks } from '../data/training-rows.js';
import { ownerOf } from '../options/own-options.js';
import { keysOf } from '../options/train-options.js';
import { pageOf } from '../report/html.js';
import { distinctValues, flagsFor, flagText, LONGEST_COMMAND } from '../report/options.js';
import { nameOf, type Point, type SweepResult, type SweepRun } from '../report/sweep-result.js';
import { resultsTableOf } from '../report/sweep-table.js';
import { freshFolderUnder, RunFolder } from '../run/persistence/folder/run-folder.js';
import { csvText } from '../support/csv.js';
import { type ErrorCode, LocalSgdError } from '../support/errors.js';
import { FileKinds } from '../support/file-kinds.js';
import { setAside, statusOf, writeOutput } from '../support/output.js';
import type { Warn } from '../support/warnings.js';
import { commandLine, counted, grouped } from '../support/wording.js';
import { labelsIn, withoutEdited } from './algorithms.js';
import type { CheckedCombination } from './check.js';
import { runFolder, SWEEP_FILE_KINDS, SweepFile } from './files.js';
import { type Refused, refusalOf, withContext } from './grid.js';
import { type Manifest, tryReadManifest, withEarlier } from './manifest.js';
import { runInPool } from './pool.js';
import type { PreparedSweep } from './prepare.js';
import { reportOf, resultOf } from './results.js';
import type { TaskOutcome } from './task.js';

/** Errors by which a run refuses what only its seed brings about, such as a partition that leaves a node too few rows. */
const REFUSALS: readonly ErrorCode[] = ['INVALID_OPTION', 'TOO_LARGE'];

export interface EndedRun extends Point, TaskOutcome {
  readonly seed: number;
  /** Names its combination and its seed. */
  readonly name: string;
}

interface SweepHooks extends ReadingHooks {
  readonly warn: Warn;
  /** Where to make a folder when `output` is not set. Without it, nothing is saved. */
  readonly defaultParent?: string;
  readonly onStart?: (output: string | undefined) => void;
  /** Called when a run has finished, diverged or been refused. */
  readonly onRun: (run: EndedRun) => unknown;
}

/** The runs share their data and most options, so each warning is passed on only once. */
export function onceEach(warn: Warn): Warn {
  const warned = new Set<string>();
  return (code, message) => {
    if (!warned.has(message)) warn(code, message);
    warned.add(message);
  };
}

export function stoppedText(ended: number, total: number, { output }: SweepResult): string {
  const saved = output ? ` They are saved in ${output}; run again with that as the output to go on.` : '';
  return `Stopped after ${grouped(ended)} of ${counted(total, 'run')}.${saved}`;
}

export function requireSomeFinished(finished: number): void {
  if (finished === 0) throw new LocalSgdError('DIVERGED', 'Every run diverged. Try lower learning rates.');
}

function commandOf({
  base,
  axes,
  seeds,
  givenSeeds,
  rankedBy,
  isCommand,
}: PreparedSweep): string | undefined {
  // The API's defaults are not the command's.
  if (!isCommand) return undefined;
  const ownKeys = keysOf(base).filter((key) => ownerOf(base.schema.options.get(key)));
  const keys = base.resultKeys().concat(ownKeys, 'backend', 'eval.every', 'eval.nodes');
  const given = [...new Set(keys)].filter(
    (key) => base.isGiven(key) && key !== 'seed' && !axes.some(({ name }) => name === key),
  );
  const flags = flagsFor(
    base.schema as Schema,
    given.map((key) => [key, base.get(key)]),
  );
  const command = commandLine([
    ...['localsgd', 'sweep', ...(flags ?? [])],
    ...axes.flatMap(({ source, name, key, algorithms, values }) => [
      source,
      algorithms?.length === 1 ? `${algorithms[0]}:${key}` : name,
      ...values.map((value) => flagText(key, value)),
    ]),
    ...(typeof givenSeeds === 'number' || seeds.length > 1
      ? ['--seeds', String(givenSeeds)]
      : ['--seed', String(seeds[0])]),
    ...(rankedBy ? ['--rank-by', rankedBy] : []),
  ]);
  return flags && command.length <= LONGEST_COMMAND ? command : undefined;
}

/** The part of the manifest that is known before anything runs. */
function planOf(sweep: PreparedSweep): Omit<Manifest, 'combinations'> {
  const { axes, base, modules, rankedBy } = sweep;
  const valuesWhere = (isTuned: boolean): Manifest['grid'] =>
    Object.fromEntries(
      axes
        .filter((axis) => axis.isTuned === isTuned)
        .map(({ name, values }) => [
          name,
          name === 'algorithm' ? distinctValues(values.map(labelsIn(modules))) : values,
        ]),
    );
  const isAskedFor = (key: 'baseline.enabled' | 'baseline.repeat'): boolean =>
    (base.isGiven(key) && base.get('baseline.enabled')) || axes.some((axis) => axis.key === key);
  return {
    grid: valuesWhere(false),
    tune: axes.some(({ isTuned }) => isTuned) ? valuesWhere(true) : undefined,
    algorithms:
      modules.length > 0
        ? Object.fromEntries(modules.map(({ label, path, fingerprint }) => [label, { path, fingerprint }]))
        : undefined,
    rankedBy,
    // One algorithm trains a baseline by default, but with settings that would make it a poor reference for others.
    showsBaseline: isAskedFor('baseline.enabled') || isAskedFor('baseline.repeat'),
    command: commandOf(sweep),
  };
}

/**
 * Runs seed by seed, so that a sweep that is stopped early has still compared all combinations on some seeds.
 *
 * @param afterRun Set if the folder is kept. It is awaited after each run, with a function that returns the
 * manifest so far.
 */
async function runAll(
  sweep: PreparedSweep,
  folder: string,
  hooks: SweepHooks,
  afterRun?: (manifest: () => Manifest) => Promise<void>,
): Promise<Manifest> {
  const { combinations, seeds, earlierWarnings = [] } = sweep;
  const events = sweep.base.get('tensorboard');
  const tasks = seeds.flatMap((seed) =>
    combinations.map((combination) => ({
      ...combination,
      combination,
      own: {
        seed,
        output: runFolder(folder, combination, seed),
        ...(events && { tensorboard: runFolder(events, combination, seed) }),
      },
      needsReport: afterRun !== undefined,
      warnings: [...earlierWarnings, ...combination.warnings],
    })),
  );
  const states = new Map<string, SweepRun['state']>();
  const refusals = new Map<CheckedCombination, Refused>();
  const manifest = (): Manifest => ({
    ...planOf(sweep),
    refused: [...sweep.refused, ...combinations.flatMap((each) => refusals.get(each) ?? [])].map(
      ({ options, tuned, reason }) => ({ options, tuned, reason }),
    ),
    combinations: combinations
      .filter((combination) => !refusals.has(combination))
      .map((combination) => ({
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
    async onTaskEnd({ combination, own: { seed, output } }, outcome): Promise<void> {
      const name = `${nameOf(combination)}, seed ${seed}`;
      const { warnings, failure } = outcome;
      for (const [code, message] of warnings)
        hooks.warn(code, code === 'TRAINING' || code === 'CHECKPOINT' ? `${name}: ${message}` : message);
      if (failure?.code === 'ABORTED') return;
      if (!failure || failure.code === 'DIVERGED') states.set(output, failure ? 'diverged' : 'finished');
      else {
        const problem = new LocalSgdError(failure.code, failure.message);
        const refusal = { ...refusalOf(combination, problem), reason: `At seed ${seed}: ${failure.message}` };
        if (!refusals.has(combination)) refusals.set(combination, refusal);
        if (!REFUSALS.includes(failure.code) || refusals.size === combinations.length)
          throw withContext(problem, name);
      }
      await hooks.onRun({ ...outcome, options: combination.options, tuned: combination.tuned, seed, name });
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
    hooks.onStart?.(undefined);
    return { ...(await resultOf(scratch, await runAll(sweep, scratch, hooks))), output: null };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Trains all runs and saves the results. After a signal, it saves and returns the results so far. */
export async function runSweep(sweep: PreparedSweep, hooks: SweepHooks): Promise<SweepResult> {
  const { warn, signal, defaultParent } = hooks;
  const output = sweep.base.get('output') ?? (defaultParent && freshFolderUnder(defaultParent));
  if (!output) return runUnsaved(sweep, hooks);
  const folder = await RunFolder.open(output, sweep.inputs, warn, signal);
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
    hooks.onStart?.(path);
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
