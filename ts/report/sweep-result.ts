// A sweep's results, as sweep.json holds them, and as tables.

import type { FlatOptions } from '../options/stored.js';
import type { CsvValue } from '../support/csv.js';
import { counted } from '../support/wording.js';
import type { ResultsTable } from './content.js';
import { settingText, withChanges } from './differences.js';
import { columnsFor, MEASURE_NAMES, MEASURES, type Measure } from './measures.js';
import { optionText } from './options.js';
import { labelOf, settingCell, settingColumns, settingNotes } from './overlay.js';
import { meanText, mixesProtocols, type RankedExperiment, type RankingBasis } from './ranking.js';

export const RUN_STATES = ['finished', 'diverged', 'pending'] as const;

export interface SweepRun {
  readonly seed: number;
  readonly state: (typeof RUN_STATES)[number];
}

export interface Combination {
  /** Its values from the grid, less those that it does not use. */
  readonly options: FlatOptions;
  /** The options that make it deviate from the algorithm that it names. */
  readonly changes?: FlatOptions;
  /**
   * Set on a row for seeds that an earlier sweep ran with other options than the latest sweep: the options that
   * differ.
   */
  readonly earlierOptions?: FlatOptions;
  /** Other combinations of the grid that give the same run, and were merged into this one. */
  readonly sameAs: readonly FlatOptions[];
  /** Its folder, relative to the sweep's. */
  readonly folder: string;
  readonly runs: readonly SweepRun[];
}

interface RankedCombination extends Combination, RankedExperiment {}

export interface SweepResult extends RankingBasis {
  readonly version: 1;
  readonly grid: Readonly<Record<string, readonly unknown[]>>;
  readonly seeds: readonly number[];
  readonly command?: string;
  /** The commands of earlier sweeps into the same folder. */
  readonly earlierCommands?: readonly string[];
  /** The fingerprint of each user's algorithm, by its label. */
  readonly algorithms?: Readonly<Record<string, { readonly path: string; readonly fingerprint: string }>>;
  readonly output: string | null;
  /** Sorted by group, and within each group the best first. */
  readonly combinations: readonly RankedCombination[];
}

export function nameOf({
  options,
  earlierOptions,
  changes,
}: Pick<Combination, 'options' | 'earlierOptions' | 'changes'>): string {
  return labelOf({ ...options, ...earlierOptions }, changes) || 'the given options';
}

/** Counts the seeds that diverged, were not run or missed the goal. Empty if there are none. */
export function remarkOn({ runs, finished, diverged, reached }: RankedCombination): string {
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

function cellOf(combination: RankedCombination, key: string, keys: readonly string[]): string | undefined {
  const { options, sameAs, changes } = combination;
  const values = [options, ...sameAs].flatMap((each) => (key in each ? optionText(each[key]) : []));
  const isOwn = values.length > 0 && values[0] !== 'auto';
  const cell = isOwn ? [...new Set(values)].join(' = ') : settingCell(combination, key);
  return cell && key === 'algorithm' ? withChanges(cell, changes, keys) : cell;
}

export function resultsTableOf({ grid, seeds, rankedBy, unlike, combinations }: SweepResult): ResultsTable {
  const earlierKeys = combinations.flatMap(({ earlierOptions }) => Object.keys(earlierOptions ?? {}));
  const keys = settingColumns(combinations, [...Object.keys(grid), ...earlierKeys]);
  const unshown = [...new Set(combinations.flatMap(({ settings }) => Object.keys(settings)))].filter(
    (key) => !keys.includes(key),
  );
  const isPresent = (measure: Measure): boolean => combinations.some((combination) => combination[measure]);
  const hasGoal = combinations.some(({ reached }) => reached !== undefined);
  const isMixed = mixesProtocols(combinations.map(({ protocol }) => protocol));
  const columns = columnsFor(isPresent, hasGoal ? [rankedBy, 'round'] : [rankedBy], isMixed);
  const remarkColumns = Object.entries({
    seeds: (combination: RankedCombination) =>
      remarkOn(combination) ||
      (combination.runs.length < seeds.length ? `only ${counted(combination.runs.length, 'seed')}` : ''),
    warnings: ({ warnings }: RankedCombination) => (warnings.length > 0 ? String(warnings.length) : ''),
  }).filter(([, textOf]) => combinations.some(textOf));
  const measures = MEASURES.filter(isPresent);
  const places = ['rank', ...(unlike ? (['group'] as const) : [])] as const;
  const counts = ['finished', 'diverged', ...(hasGoal ? (['reached'] as const) : [])] as const;
  const hasSamples = combinations.some(({ nodeSample }) => nodeSample);
  const gridKeys = Object.keys(grid);
  const otherKeys = [...keys.filter((key) => !(key in grid)), ...unshown];
  return {
    head: [
      ...places,
      ...keys,
      ...columns.map((measure) => MEASURE_NAMES[measure]),
      ...remarkColumns.map(([name]) => name),
    ],
    rows: combinations.map((combination) => [
      ...places.map((place) => String(combination[place])),
      ...keys.map((key) => cellOf(combination, key, keys) ?? '–'),
      ...columns.map((measure) => meanText(combination, measure)),
      ...remarkColumns.map(([, textOf]) => textOf(combination)),
    ]),
    firstNumeric: places.length + keys.length,
    notes: [
      ...(unlike ? ['A group is the rows that had the same data and task. Each is ranked by itself.'] : []),
      ...settingNotes(combinations, keys, nameOf),
    ],
    // Scripts may read sweep.csv by position, so new columns must go at the end.
    data: [
      [
        'rank',
        ...gridKeys,
        ...counts,
        ...measures.flatMap((measure) => [measure, `${measure}Deviation`]),
        ...places.slice(1),
        ...otherKeys,
        ...(hasSamples ? ['scoredNodes'] : []),
        'warnings',
      ],
      ...combinations.map((combination): CsvValue[] => [
        combination.rank,
        ...gridKeys.map((key) => cellOf(combination, key, gridKeys)),
        ...counts.map((count) => combination[count]),
        ...measures.flatMap((measure) => [combination[measure]?.mean, combination[measure]?.deviation]),
        ...places.slice(1).map((place) => combination[place]),
        ...otherKeys.map((key) =>
          key in combination.settings ? settingText(combination.settings[key]) : undefined,
        ),
        ...(hasSamples ? [combination.nodeSample?.scored] : []),
        combination.warnings.join(' '),
      ]),
    ],
  };
}
