// A sweep's results, as sweep.json holds them, and as tables.

import type { FlatOptions } from '../options/stored.js';
import type { CsvValue } from '../support/csv.js';
import { counted } from '../support/wording.js';
import type { Ranking } from './content.js';
import { settingText, withChanges } from './differences.js';
import { columnsFor, MEASURE_NAMES, MEASURES, type Measure } from './measures.js';
import { labelOf, settingCell, settingColumns, settingNotes } from './of-many.js';
import { optionText } from './options.js';
import { mixesProtocols, type Placing, placingText, type Verdict } from './ranking.js';

export const RUN_STATES = ['finished', 'diverged', 'pending'] as const;

export interface SweptRun {
  readonly seed: number;
  readonly state: (typeof RUN_STATES)[number];
}

export interface Combination {
  /** Its values from the grid, less those that it does not use. */
  readonly options: FlatOptions;
  /** The options that make it other than the algorithm that it names. */
  readonly changes?: FlatOptions;
  /** Of seeds that an earlier sweep ran with other options than the folder's latest: those options. */
  readonly earlierOptions?: FlatOptions;
  /** Other values that come to the same run. */
  readonly sameAs: readonly FlatOptions[];
  /** Within the sweep's. */
  readonly folder: string;
  readonly runs: readonly SweptRun[];
}

export interface Standing extends Combination, Placing {}

export interface SweepResult extends Verdict {
  readonly version: 1;
  readonly grid: Readonly<Record<string, readonly unknown[]>>;
  readonly seeds: readonly number[];
  readonly command?: string;
  /** Of other sweeps into the same folder. */
  readonly earlierCommands?: readonly string[];
  readonly output: string | null;
  /** Group after group, and in each the best first. */
  readonly combinations: readonly Standing[];
}

export function nameOf({
  options,
  earlierOptions,
  changes,
}: Pick<Combination, 'options' | 'earlierOptions' | 'changes'>): string {
  return labelOf({ ...options, ...earlierOptions }, changes) || 'the given options';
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

function cellOf(standing: Standing, key: string, keys: readonly string[]): string | undefined {
  const { options, sameAs, changes } = standing;
  const values = [options, ...sameAs].flatMap((each) => (key in each ? optionText(each[key]) : []));
  const isOwn = values.length > 0 && values[0] !== 'auto';
  const cell = isOwn ? [...new Set(values)].join(' = ') : settingCell(standing, key);
  return cell && key === 'algorithm' ? withChanges(cell, changes, keys) : cell;
}

export function rankingOf({ grid, seeds, rankedBy, unlike, combinations }: SweepResult): Ranking {
  const earlierKeys = combinations.flatMap(({ earlierOptions }) => Object.keys(earlierOptions ?? {}));
  const keys = settingColumns(combinations, [...Object.keys(grid), ...earlierKeys]);
  const unshown = [...new Set(combinations.flatMap(({ settings }) => Object.keys(settings)))].filter(
    (key) => !keys.includes(key),
  );
  const isPresent = (measure: Measure): boolean => combinations.some((standing) => standing[measure]);
  const hasGoal = combinations.some(({ reached }) => reached !== undefined);
  const isMixed = mixesProtocols(combinations.map(({ protocol }) => protocol));
  const columns = columnsFor(isPresent, hasGoal ? [rankedBy, 'round'] : [rankedBy], isMixed);
  const asides = Object.entries({
    seeds: (standing: Standing) =>
      remarkOn(standing) ||
      (standing.runs.length < seeds.length ? `only ${counted(standing.runs.length, 'seed')}` : ''),
    warnings: ({ warnings }: Standing) => (warnings.length > 0 ? String(warnings.length) : ''),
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
      ...asides.map(([name]) => name),
    ],
    rows: combinations.map((standing) => [
      ...places.map((place) => String(standing[place])),
      ...keys.map((key) => cellOf(standing, key, keys) ?? '–'),
      ...columns.map((measure) => placingText(standing, measure)),
      ...asides.map(([, textOf]) => textOf(standing)),
    ]),
    firstNumeric: places.length + keys.length,
    notes: [
      ...(unlike ? ['A group is the rows that had the same data and task. Each is ranked by itself.'] : []),
      ...settingNotes(combinations, keys, nameOf),
    ],
    // What came later stands last, so that the earlier columns keep their places.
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
      ...combinations.map((standing): CsvValue[] => [
        standing.rank,
        ...gridKeys.map((key) => cellOf(standing, key, gridKeys)),
        ...counts.map((count) => standing[count]),
        ...measures.flatMap((measure) => [standing[measure]?.mean, standing[measure]?.deviation]),
        ...places.slice(1).map((place) => standing[place]),
        ...otherKeys.map((key) =>
          key in standing.settings ? settingText(standing.settings[key]) : undefined,
        ),
        ...(hasSamples ? [standing.nodeSample?.scored] : []),
        standing.warnings.join(' '),
      ]),
    ],
  };
}
