// From the folders of a sweep's runs to its ranking and its report.
import { join } from 'node:path';
import type { Content, Trace } from '../report/content.js';
import { withoutSingleNodes } from '../report/curves.js';
import { areRepeats, changesToAlgorithm } from '../report/differences.js';
import { MOST_TRACES } from '../report/of-many.js';
import { sampleOf } from '../report/of-run.js';
import { acrossSeeds, contentOfSweep } from '../report/of-sweep.js';
import { type Departure, departuresOf } from '../report/options.js';
import { rank } from '../report/ranking.js';
import { hasDiverged, type RunRecord } from '../report/saved.js';
import { type Combination, nameOf, type SweepResult, type SweptRun } from '../report/standings.js';
import { readRecord } from '../run/run-record.js';
import { readRun } from '../run/saved-run.js';
import { LocalSgdError } from '../support/errors.js';
import type { Ledger, ListedCombination, ListedRun } from './ledger.js';

export function runFolder(sweep: string, { folder }: Pick<Combination, 'folder'>, seed: number): string {
  return join(sweep, folder, `seed-${seed}`);
}

/** Of a run that has finished or diverged. One that this sweep cannot vouch for may be absent or damaged. */
async function endedRecord(folder: string, { state, isEarlier }: ListedRun): Promise<RunRecord | undefined> {
  try {
    const record = await readRecord(folder);
    if (state === 'diverged' && !isEarlier)
      return { ...record, summary: undefined, stop: { reason: state, round: 0 } };
    return record.summary || hasDiverged(record) ? record : undefined;
  } catch (problem) {
    if (problem instanceof LocalSgdError && (isEarlier || state === 'pending')) return undefined;
    throw problem;
  }
}

/** With its runs as their folders show them. A seed that ran with other options or data is no repeat, and does not count. */
async function readCombination(
  sweep: string,
  listed: ListedCombination,
): Promise<{ combination: Combination; records: RunRecord[] }> {
  const found: (RunRecord | undefined)[] = [];
  for (const run of listed.runs) found.push(await endedRecord(runFolder(sweep, listed, run.seed), run));
  const latest =
    found.find((record, at) => record && listed.runs[at].state !== 'pending') ?? found.find(Boolean);
  const records: RunRecord[] = [];
  const runs = listed.runs.flatMap(({ seed, state, isEarlier }, at): SweptRun[] => {
    const record = found[at];
    const isVouchedFor = state !== 'pending' && !isEarlier;
    if (!record || !(isVouchedFor || areRepeats(record, latest as RunRecord)))
      return isEarlier ? [] : [{ seed, state: 'pending' }];
    records.push(record);
    return [{ seed, state: record.summary ? 'finished' : 'diverged' }];
  });
  const { options, sameAs, folder } = listed;
  const changes = latest ? changesToAlgorithm(latest.given) : listed.changes;
  return { combination: { options, changes, sameAs, folder, runs }, records };
}

export async function resultOf(sweep: string, ledger: Ledger): Promise<SweepResult> {
  const read: Awaited<ReturnType<typeof readCombination>>[] = [];
  for (const listed of ledger.combinations) read.push(await readCombination(sweep, listed));
  const rows = read.filter(({ combination }) => combination.runs.length > 0);
  const { grid, command, earlierCommands } = ledger;
  const { placings, ...verdict } = rank(
    rows.map(({ records }) => records),
    Object.keys(grid),
    ledger.rankedBy,
  );
  const combinations = rows
    .map(({ combination: { runs, ...combination } }, at) => {
      const { rank: place, ...placing } = placings[at];
      return { rank: place, ...combination, ...placing, runs };
    })
    .sort((a, b) => (a.group ?? 0) - (b.group ?? 0) || a.rank - b.rank);
  const seeds = new Set(combinations.flatMap(({ runs }) => runs.map(({ seed }) => seed)));
  return {
    version: 1,
    grid,
    seeds: [...seeds].sort((a, b) => a - b),
    ...verdict,
    command,
    earlierCommands,
    output: sweep,
    combinations,
  };
}

export async function reportOf(sweep: string, result: SweepResult): Promise<Content> {
  const traces: Trace[] = [];
  const departures: Departure[][] = [];
  for (const standing of result.combinations.slice(0, MOST_TRACES)) {
    const hasDiverged = standing.finished === 0;
    const seeds = [];
    let sample: string | undefined;
    for (const { seed, state } of standing.runs) {
      if (state !== (hasDiverged ? 'diverged' : 'finished')) continue;
      const run = await readRun(runFolder(sweep, standing, seed));
      if (seeds.length === 0) departures.push(departuresOf(run).filter(({ key }) => key !== 'seed'));
      seeds.push(withoutSingleNodes(run.curves));
      sample ??= sampleOf(run);
    }
    // Each row of the table takes the colour of the trace at its place, so one with nothing to draw has one too.
    traces.push({
      label: nameOf(standing),
      curves: seeds.length > 0 ? acrossSeeds(seeds) : {},
      hasDiverged,
      sample,
    });
  }
  const drawn = traces.findLastIndex(({ curves }) => 'round' in curves) + 1;
  return contentOfSweep(result, traces.slice(0, drawn), departures);
}
