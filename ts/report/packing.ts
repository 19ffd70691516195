// Packs the numbers of all traces into one array of doubles, which compresses far better than their text.
import type { Trace, Values } from './content.js';

/** A trace's lists of numbers, in the order in which they are packed. */
function listsOf({ curves }: Trace): Values[] {
  return Object.values(curves).flatMap(({ values, low, high }) =>
    [values, low, high].filter((list) => list !== undefined),
  );
}

/** Each list is stored as its length and then its numbers, with NaN for null. */
export function packedNumbers(traces: readonly Trace[]): Float64Array {
  const lists = traces.flatMap(listsOf);
  const numbers = new Float64Array(lists.reduce((total, { length }) => total + 1 + length, 0));
  let at = 0;
  for (const list of lists) {
    numbers[at++] = list.length;
    for (const value of list) numbers[at++] = value ?? Number.NaN;
  }
  return numbers;
}

/** A copy of the trace with the same columns but empty lists, for `unpackNumbers` to fill. */
export function emptied(trace: Trace): Trace {
  const columns = Object.entries(trace.curves).map(([name, column]) => [
    name,
    Object.fromEntries(Object.keys(column).map((part) => [part, []])),
  ]);
  return { ...trace, curves: Object.fromEntries(columns) };
}

/** Fills traces that were `emptied`. */
export function unpackNumbers(numbers: Float64Array, traces: readonly Trace[]): void {
  let at = 0;
  for (const list of traces.flatMap(listsOf)) {
    for (let left = numbers[at++]; left > 0; left--, at++)
      list.push(Number.isNaN(numbers[at]) ? null : numbers[at]);
  }
}
