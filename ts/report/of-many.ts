// What the reports of several runs and of a sweep have in common.
import { isDeepStrictEqual } from 'node:util';
import { grouped } from '../support/wording.js';
import { type Content, type Ranking, shortened, type Trace } from './content.js';
import { thinned } from './curves.js';
import { BASELINE_NOTE, thinningNote } from './of-run.js';
import { type Departure, optionsTable, optionText } from './options.js';
import type { FlatOptions } from './saved.js';

export const MOST_TRACES = 40;
const MOST_TABLE_ROWS = 200;

/** Short enough for a legend: an algorithm's name, and the usual sections, go without saying. */
export function labelOf({ algorithm, ...others }: FlatOptions): string {
  const pairs = Object.entries(others).map(
    ([key, value]) => `${key.replace(/^(local|sync)\./, '')}=${shortened(optionText(value), 60)}`,
  );
  return [algorithm ?? [], pairs].flat().join(', ');
}

/**
 * @param traces Those of the table's first rows.
 * @param departures Of each run.
 */
export function overlayOf(
  ranking: Ranking,
  traces: readonly Trace[],
  departures: readonly (readonly Departure[])[],
): Pick<Content, 'ranking' | 'traces' | 'notes' | 'options'> {
  const shown = traces.map((trace) => ({
    ...trace,
    label: shortened(trace.label, 200),
    curves: thinned(trace.curves, traces.length),
  }));
  const total = ranking.rows.length;
  const isShared = ({ key, value }: Departure): boolean =>
    departures.every((own) =>
      own.some((other) => other.key === key && isDeepStrictEqual(other.value, value)),
    );
  const [whole, kept] = [traces, shown].map((list) => list.map(({ curves }) => curves));
  const notes = [
    traces.length === MOST_TRACES &&
      total > MOST_TRACES &&
      `Summarized: the first ${MOST_TRACES} of ${grouped(total)} have curves.`,
    total > MOST_TABLE_ROWS && `The table has the first ${MOST_TABLE_ROWS}.`,
    kept.some((curves) => 'baseline.trainLoss' in curves) && BASELINE_NOTE,
    ...thinningNote(whole, kept),
  ];
  const short = <Cell>(cell: Cell): Cell | string => (typeof cell === 'string' ? shortened(cell) : cell);
  return {
    ranking: {
      ...ranking,
      rows: ranking.rows.slice(0, MOST_TABLE_ROWS).map((row) => row.map(short)),
      data: ranking.data.slice(0, 1 + MOST_TABLE_ROWS).map((row) => row.map(short)),
    },
    traces: shown,
    notes: notes.filter((note) => note !== false),
    options: optionsTable(departures[0]?.filter(isShared) ?? []),
  };
}
