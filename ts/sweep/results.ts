// From the folders of a sweep's runs to its ranking and its report.
import { join } from 'node:path';
import { refuseData } from '../data/problems.js';
import type { Content, Trace } from '../report/content.js';
import { withoutSingleNodes } from '../report/curves.js';
import { compareBy, MEASURES, type Measure, mainScore } from '../report/measures.js';
import { MOST_TRACES } from '../report/of-many.js';
import { acrossSeeds, contentOfSweep, nameOf } from '../report/of-sweep.js';
import { type Departure, departuresOf } from '../report/options.js';
import {
  type Combination,
  RUN_STATES,
  type Spread,
  type Standing,
  type SweepResult,
} from '../report/standings.js';
import { RunFile } from '../run/folder.js';
import { reachesGoal } from '../run/loop.js';
import { readObject, readRun, refuseDamaged } from '../run/saved-run.js';
import { isRecord, sum } from '../support/numbers.js';

export const SweepFile = { result: 'sweep.json', table: 'sweep.csv', report: RunFile.report } as const;

/** All of a result that cannot be found again in the runs' folders. */
export interface Ledger extends Pick<SweepResult, 'grid' | 'seeds' | 'command'> {
  readonly rankedBy?: Measure;
  readonly combinations: readonly Combination[];
}

type Unranked = Omit<Standing, 'rank'>;

export function runFolder(sweep: string, { folder }: Pick<Combination, 'folder'>, seed: number): string {
  return join(sweep, folder, `seed-${seed}`);
}

function spreadOf(values: readonly number[]): Spread {
  // From the first value, so that equal values have just that mean, and no deviation.
  const mean = values[0] + sum(values.map((value) => value - values[0])) / values.length;
  const squares = sum(values.map((value) => (value - mean) ** 2));
  return { mean, deviation: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null };
}

async function standingOf(sweep: string, { options, sameAs, folder, runs }: Combination): Promise<Unranked> {
  const paths = runs
    .filter(({ state }) => state === 'finished')
    .map(({ seed }) => runFolder(sweep, { folder }, seed));
  const summaries: Record<string, unknown>[] = [];
  for (const path of paths) summaries.push(await readObject(join(path, RunFile.summary)));
  const spreads = MEASURES.flatMap((measure) => {
    const values = summaries.map((summary) => summary[measure]);
    return values.length > 0 && values.every(Number.isFinite)
      ? [[measure, spreadOf(values as number[])]]
      : [];
  });
  const config = paths.length > 0 ? await readObject(join(paths[0], RunFile.config)) : {};
  const goal = isRecord(config.eval) ? (config.eval.stopAt as number | undefined) : undefined;
  return {
    options,
    sameAs,
    folder,
    finished: paths.length,
    diverged: runs.filter(({ state }) => state === 'diverged').length,
    reached:
      goal === undefined ? undefined : summaries.filter((summary) => reachesGoal(summary, goal)).length,
    ...Object.fromEntries(spreads),
    runs,
  };
}

/** A mean over the seeds that happened to survive would flatter, so those with failures come after the rest. */
function inOrder(standings: readonly Unranked[], measure: Measure): Standing[] {
  const failures = ({ finished, diverged, reached = finished }: Unranked): number =>
    diverged + finished - reached;
  const isUnscored = (standing: Unranked): number => Number(standing[measure] === undefined);
  const isBlank = ({ finished, diverged }: Unranked): number => Number(finished + diverged === 0);
  return standings
    .toSorted(
      (a, b) =>
        isBlank(a) - isBlank(b) ||
        isUnscored(a) - isUnscored(b) ||
        failures(a) - failures(b) ||
        compareBy(measure, a[measure]?.mean ?? 0, b[measure]?.mean ?? 0),
    )
    .map((standing, index) => ({ rank: index + 1, ...standing }));
}

export async function resultOf(sweep: string, ledger: Ledger): Promise<SweepResult> {
  const standings: Unranked[] = [];
  for (const combination of ledger.combinations) standings.push(await standingOf(sweep, combination));
  const scored = standings.filter(({ finished }) => finished > 0);
  // Runs that stop at one score differ only in what it cost them.
  const haveOneGoal =
    scored.length > 0 &&
    scored.every(({ reached }) => reached !== undefined) &&
    !('eval.stopAt' in ledger.grid);
  const rankedBy =
    ledger.rankedBy ??
    (haveOneGoal ? 'bytesSent' : mainScore((measure) => scored.every((standing) => standing[measure])));
  const { grid, seeds, command } = ledger;
  return {
    version: 1,
    grid,
    seeds,
    rankedBy,
    command,
    output: sweep,
    combinations: inOrder(standings, rankedBy),
  };
}

export async function reportOf(sweep: string, result: SweepResult): Promise<Content> {
  const traces: Trace[] = [];
  const departures: Departure[][] = [];
  for (const standing of result.combinations.slice(0, MOST_TRACES)) {
    const hasDiverged = standing.finished === 0;
    const seeds = [];
    for (const { seed, state } of standing.runs) {
      if (state !== (hasDiverged ? 'diverged' : 'finished')) continue;
      const run = await readRun(runFolder(sweep, standing, seed));
      if (seeds.length === 0) departures.push(departuresOf(run).filter(({ key }) => key !== 'seed'));
      seeds.push(withoutSingleNodes(run.curves));
    }
    // Those with nothing to draw rank last.
    if (seeds.length > 0) traces.push({ label: nameOf(standing), curves: acrossSeeds(seeds), hasDiverged });
  }
  return contentOfSweep(result, traces, departures);
}

export async function readLedger(sweep: string): Promise<Ledger> {
  const path = join(sweep, SweepFile.result);
  const file = await readObject(path);
  if (typeof file.version === 'number' && file.version > 1)
    refuseData(
      `${path} has format version ${file.version}, which this release cannot read. Update localsgd.`,
    );
  const isList = (list: unknown, test: (item: Record<string, unknown>) => boolean): boolean =>
    Array.isArray(list) && list.every((item) => isRecord(item) && test(item));
  const isRun = ({ seed, state }: Record<string, unknown>): boolean =>
    Number.isInteger(seed) && RUN_STATES.some((known) => known === state);
  const isCombination = ({ options, sameAs, folder, runs }: Record<string, unknown>): boolean =>
    isRecord(options) && isList(sameAs, () => true) && typeof folder === 'string' && isList(runs, isRun);
  const isWhole =
    isRecord(file.grid) &&
    Array.isArray(file.seeds) &&
    MEASURES.some((measure) => measure === file.rankedBy) &&
    typeof (file.command ?? '') === 'string' &&
    isList(file.combinations, isCombination) &&
    (file.combinations as unknown[]).length > 0;
  return isWhole ? (file as unknown as Ledger) : refuseDamaged(path, 'it does not list the runs of a sweep');
}
