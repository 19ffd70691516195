// A sweep's results, as sweep.json holds them, and as tables.
import type { CsvValue } from '../support/csv.js';
import { rounded } from '../support/wording.js';
import type { Ranking } from './content.js';
import { columnsFor, MEASURE_NAMES, MEASURES, type Measure, measureText } from './measures.js';
import { optionText } from './options.js';
import type { FlatOptions } from './saved.js';

export const RUN_STATES = ['finished', 'diverged', 'pending'] as const;

export interface SweptRun {
  readonly seed: number;
  readonly state: (typeof RUN_STATES)[number];
}

export interface Combination {
  /** Its values from the grid, less those that it does not use. */
  readonly options: FlatOptions;
  /** Other values that come to the same run. */
  readonly sameAs: readonly FlatOptions[];
  /** Within the sweep's. */
  readonly folder: string;
  readonly runs: readonly SweptRun[];
}

export interface Spread {
  readonly mean: number;
  /** The sample deviation; null for one seed. */
  readonly deviation: number | null;
}

/** Its measures are over the seeds that finished. */
export interface Standing extends Combination, Readonly<Partial<Record<Measure, Spread>>> {
  readonly rank: number;
  readonly finished: number;
  readonly diverged: number;
  /** With `eval.stopAt`: how many seeds got there. */
  readonly reached?: number;
}

export interface SweepResult {
  readonly version: 1;
  readonly grid: Readonly<Record<string, readonly unknown[]>>;
  readonly seeds: readonly number[];
  readonly rankedBy: Measure;
  readonly command?: string;
  readonly output: string | null;
  /** The best first. */
  readonly combinations: readonly Standing[];
}

export function spreadText(measure: Measure, spread: Spread | undefined): string {
  if (!spread) return '–';
  const { mean, deviation } = spread;
  if (deviation === null) return measureText(measure, mean);
  const isShare = measure.endsWith('Accuracy');
  const margin = isShare
    ? (100 * deviation).toFixed(2)
    : measure.endsWith('Loss') || deviation === 0
      ? rounded(deviation, 2)
      : measureText(measure, deviation);
  return `${measureText(measure, mean)} ± ${margin}`;
}

export function remarkOn({ runs, finished, diverged, reached }: Standing): string {
  const counts = {
    diverged,
    'not run': runs.length - finished - diverged,
    'missed the goal': reached === undefined ? 0 : finished - reached,
  };
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([what, count]) => `${count} of ${runs.length} ${what}`)
    .join(', ');
}

function cellOf({ options, sameAs }: Standing, key: string): string | undefined {
  const values = [options, ...sameAs].flatMap((each) => (key in each ? optionText(each[key]) : []));
  return values.length > 0 ? [...new Set(values)].join(' = ') : undefined;
}

export function rankingOf({ grid, rankedBy, combinations }: SweepResult): Ranking {
  const keys = Object.keys(grid);
  const isPresent = (measure: Measure): boolean => combinations.some((standing) => standing[measure]);
  const hasGoal = combinations.some(({ reached }) => reached !== undefined);
  const columns = columnsFor(isPresent, hasGoal ? [rankedBy, 'round'] : [rankedBy]);
  const remarks = combinations.some(remarkOn) ? ['seeds'] : [];
  const measures = MEASURES.filter(isPresent);
  const counts = ['finished', 'diverged', ...(hasGoal ? (['reached'] as const) : [])] as const;
  return {
    head: ['rank', ...keys, ...columns.map((measure) => MEASURE_NAMES[measure]), ...remarks],
    rows: combinations.map((standing) => [
      String(standing.rank),
      ...keys.map((key) => cellOf(standing, key) ?? '–'),
      ...columns.map((measure) => spreadText(measure, standing[measure])),
      ...remarks.map(() => remarkOn(standing)),
    ]),
    firstNumeric: 1 + keys.length,
    data: [
      ['rank', ...keys, ...counts, ...measures.flatMap((measure) => [measure, `${measure}Deviation`])],
      ...combinations.map((standing): CsvValue[] => [
        standing.rank,
        ...keys.map((key) => cellOf(standing, key)),
        ...counts.map((count) => standing[count]),
        ...measures.flatMap((measure) => [standing[measure]?.mean, standing[measure]?.deviation]),
      ]),
    ],
  };
}
