// From the folders of a sweep's runs to its ranking and its report.

import type { FlatOptions } from '../options/stored.js';
import type { Content, Trace } from '../report/content.js';
import { withoutSingleNodes } from '../report/curves.js';
import { areRepeats, changesToAlgorithm, differingOptions } from '../report/differences.js';
import { sampleOf } from '../report/of-run.js';
import { acrossSeeds, contentOfSweep } from '../report/of-sweep.js';
import { type NonDefaultOption, nonDefaultOptions } from '../report/options.js';
import { MOST_TRACES } from '../report/overlay.js';
import { rankExperiments } from '../report/ranking.js';
import { SavedFiles } from '../report/read/files.js';
import { readRecord } from '../report/read/record.js';
import { readRun } from '../report/read/run.js';
import { hasDiverged, type RunRecord } from '../report/saved.js';
import { type Combination, nameOf, type SweepResult, type SweepRun } from '../report/sweep-result.js';
import { LocalSgdError } from '../support/errors.js';
import { runFolder } from './files.js';
import type { ListedCombination, ListedRun, Manifest } from './manifest.js';

/**
 * Reads the record of a run that has finished or diverged; undefined for any other. A missing or damaged folder
 * is an error only if this sweep has just ended that run.
 */
async function endedRecord(folder: string, { state, isEarlier }: ListedRun): Promise<RunRecord | undefined> {
  try {
    const record = await readRecord(new SavedFiles(folder));
    if (state === 'diverged' && !isEarlier)
      return { ...record, summary: undefined, stop: { reason: state, round: 0 } };
    return record.summary || hasDiverged(record) ? record : undefined;
  } catch (problem) {
    if (problem instanceof LocalSgdError && (isEarlier || state === 'pending')) return undefined;
    throw problem;
  }
}

interface Row {
  readonly combination: Combination;
  readonly records: readonly RunRecord[];
}

/**
 * The options in which an earlier run differs from the latest. Only given options count, not the defaults that
 * follow from them.
 */
function earlierOptionsOf(run: RunRecord, latest: RunRecord): FlatOptions {
  const isChosen = ([key]: [string, unknown]): boolean => key in run.given || key in latest.given;
  return Object.fromEntries(Object.entries(differingOptions(latest, run)).filter(isChosen));
}

/**
 * Reads a combination's runs from their folders. Seeds that ran with other options or data are not repeats, and
 * get table rows of their own.
 */
async function readCombination(
  sweep: string,
  listed: ListedCombination,
  algorithms: Manifest['algorithms'],
): Promise<Row[]> {
  const found: (RunRecord | undefined)[] = [];
  // The folder may still hold runs of an algorithm as it was before an edit.
  const isOutdated = ({ definition }: RunRecord): boolean =>
    definition !== undefined &&
    !Object.values(algorithms ?? {}).some(({ fingerprint }) => fingerprint === definition.fingerprint);
  for (const run of listed.runs) {
    const record = await endedRecord(runFolder(sweep, listed, run.seed), run);
    found.push(record && isOutdated(record) ? undefined : record);
  }
  const latest =
    found.find((record, at) => record && listed.runs[at].state !== 'pending') ?? found.find(Boolean);
  const rows: { first?: RunRecord; runs: SweepRun[]; records: RunRecord[] }[] = [
    { first: latest, runs: [], records: [] },
  ];
  for (const [at, { seed, state, isEarlier }] of listed.runs.entries()) {
    const record = found[at];
    const ranInThisSweep = state !== 'pending' && !isEarlier;
    let row = record && rows.find(({ first }) => ranInThisSweep || areRepeats(record, first as RunRecord));
    if (record && !row && isEarlier) {
      row = { first: record, runs: [], records: [] };
      rows.push(row);
    }
    if (record && row) {
      row.records.push(record);
      row.runs.push({ seed, state: record.summary ? 'finished' : 'diverged' });
    } else if (!isEarlier) rows[0].runs.push({ seed, state: 'pending' });
  }
  const { options, sameAs, folder } = listed;
  return rows.map(({ first, runs, records }, at) => {
    const changes = first ? changesToAlgorithm(first) : listed.changes;
    const earlierOptions =
      at > 0 && first && latest ? earlierOptionsOf(first, latest) : listed.earlierOptions;
    return { combination: { options, changes, earlierOptions, sameAs, folder, runs }, records };
  });
}

export async function resultOf(sweep: string, manifest: Manifest): Promise<SweepResult> {
  const read: Row[] = [];
  for (const listed of manifest.combinations)
    read.push(...(await readCombination(sweep, listed, manifest.algorithms)));
  const rows = read.filter(({ combination }) => combination.runs.length > 0);
  const { grid, command, earlierCommands, algorithms } = manifest;
  const { ranked, ...basis } = rankExperiments(
    rows.map(({ records }) => records),
    [
      ...Object.keys(grid),
      ...rows.flatMap(({ combination }) => Object.keys(combination.earlierOptions ?? {})),
    ],
    manifest.rankedBy,
  );
  const combinations = rows
    .map(({ combination: { runs, ...combination } }, at) => {
      const { rank: place, ...experiment } = ranked[at];
      return { rank: place, ...combination, ...experiment, runs };
    })
    .sort((a, b) => (a.group ?? 0) - (b.group ?? 0) || a.rank - b.rank);
  const seeds = new Set(combinations.flatMap(({ runs }) => runs.map(({ seed }) => seed)));
  return {
    version: 1,
    grid,
    seeds: [...seeds].sort((a, b) => a - b),
    ...basis,
    command,
    earlierCommands,
    algorithms,
    output: sweep,
    combinations,
  };
}

export async function reportOf(sweep: string, result: SweepResult): Promise<Content> {
  const traces: Trace[] = [];
  const nonDefaults: NonDefaultOption[][] = [];
  for (const combination of result.combinations.slice(0, MOST_TRACES)) {
    const hasDiverged = combination.finished === 0;
    const seeds = [];
    let sample: string | undefined;
    for (const { seed, state } of combination.runs) {
      if (state !== (hasDiverged ? 'diverged' : 'finished')) continue;
      const run = await readRun(runFolder(sweep, combination, seed));
      if (seeds.length === 0) nonDefaults.push(nonDefaultOptions(run).filter(({ key }) => key !== 'seed'));
      seeds.push(withoutSingleNodes(run.curves));
      sample ??= sampleOf(run);
    }
    // Table rows match traces by position, so a row with nothing to draw still gets a trace.
    traces.push({
      label: nameOf(combination),
      curves: seeds.length > 0 ? acrossSeeds(seeds) : {},
      hasDiverged,
      sample,
    });
  }
  const drawn = traces.findLastIndex(({ curves }) => 'round' in curves) + 1;
  return contentOfSweep(result, traces.slice(0, drawn), nonDefaults);
}
