// Small helpers for numbers, lists and plain objects.

const DECIMAL = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;

/** NaN unless `text` is a finite decimal. `Number` alone would also take "", "0x1f" and "Infinity". */
export function parseDecimal(text: string): number {
  const value = DECIMAL.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(value) ? value : Number.NaN;
}

export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export function range(count: number, first: number = 0): Int32Array {
  const values = new Int32Array(count);
  for (let i = 0; i < count; i++) values[i] = first + i;
  return values;
}

/** The indices below `count` that pass a test. A typed array's own `filter` takes several times the time and memory. */
export function indicesWhere(count: number, passes: (index: number) => unknown): Int32Array {
  const indices = new Int32Array(count);
  let length = 0;
  for (let index = 0; index < count; index++) if (passes(index)) indices[length++] = index;
  return indices.subarray(0, length);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** The first item that an earlier one equals, or whose key an earlier one has. */
export function firstRepeat<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => unknown = (item) => item,
): Item | undefined {
  const seen = new Set<unknown>();
  return items.find((item) => seen.has(keyOf(item)) || !seen.add(keyOf(item)));
}

/** Up to `most` evenly spaced indices below `count`, including the first and the last. */
export function evenlySpaced(count: number, most: number): number[] {
  const length = Math.min(count, most);
  return Array.from({ length }, (_, index) => Math.round((index * (count - 1)) / Math.max(length - 1, 1)));
}
