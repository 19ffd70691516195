// Sorts labels, looks them up, and finds those that are probably misspellings of each other.
import { distance } from 'fastest-levenshtein';
import { parseDecimal } from '../../support/numbers.js';
import { normalLabel } from './cells.js';
import type { Label } from './examples.js';

export interface Categories {
  /** The distinct labels, sorted: as numbers if all are numbers, else by code point. */
  readonly labels: readonly Label[];
  /** Each cell's index in `labels`. */
  readonly indices: Int32Array;
}

/** `<` on strings compares UTF-16 units, which puts emoji before some letters. UTF-8 does not. */
function byCodePoint(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** Sorts distinct labels. If any is a string, all become strings. */
export function sortedLabels(distinct: readonly Label[]): Label[] {
  if (distinct.every((label) => typeof label === 'number')) return distinct.toSorted((a, b) => a - b);
  const words = [...new Set(distinct.map(String))];
  const sortAsNumbers = words.every((word) => !Number.isNaN(parseDecimal(word)));
  return words.sort((a, b) => (sortAsNumbers && parseDecimal(a) - parseDecimal(b)) || byCodePoint(a, b));
}

/** The distinct cells in the order in which they first come, and each cell's index among them. Undefined past `most`. */
export function distinctCells(cells: ArrayLike<Label>, most: number = Infinity): Categories | undefined {
  const indexOf = new Map<Label, number>();
  // Most labels are small whole numbers, which a table finds several times faster.
  const ofSmall = new Int32Array(1 << 10).fill(-1);
  const indices = new Int32Array(cells.length);
  for (let row = 0; row < cells.length; row++) {
    const cell = cells[row];
    const isSmall = typeof cell === 'number' && (cell & 1023) === cell;
    let index = isSmall ? ofSmall[cell] : (indexOf.get(cell) ?? -1);
    if (index < 0) {
      index = indexOf.size;
      if (indexOf.set(cell, index).size > most) return undefined;
      if (isSmall) ofSmall[cell] = index;
    }
    indices[row] = index;
  }
  return { labels: [...indexOf.keys()], indices };
}

export function countsOf({ labels, indices }: Categories): Int32Array {
  const counts = new Int32Array(labels.length);
  for (let row = 0; row < indices.length; row++) counts[indices[row]]++;
  return counts;
}

export function categorize(cells: ArrayLike<Label>): Categories {
  const { labels: found, indices } = distinctCells(cells) as Categories;
  const labels = sortedLabels(found);
  const byText = new Map(labels.map((label, index) => [String(label), index]));
  const sorted = Int32Array.from(found, (cell) => byText.get(String(cell)) ?? 0);
  for (let row = 0; row < indices.length; row++) indices[row] = sorted[indices[row]];
  return { labels, indices };
}

/** Returns a function that finds a label's index in `labels`, however a file spells it. */
export function labelFinder(labels: readonly Label[]): (label: Label) => number | undefined {
  const exact = new Map(labels.map((label, index) => [label, index]));
  const normal = new Map(labels.map((label, index) => [normalLabel(label), index]));
  return (label) => exact.get(label) ?? normal.get(normalLabel(label));
}

/**
 * A label without accidental differences: the letters' case and width, marks between words, and quotes or
 * punctuation around it.
 */
function canonicalForm(label: Label): string {
  return String(label)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/^['"`\s]+|[.,;:'"`\s]+$/g, '')
    .replace(/(?<=\p{L})[\s_-]+(?=\p{L})/gu, '');
}

/**
 * Whether two labels differ by one letter added, lost or changed, or two swapped, within a word. Codes such
 * as A1 and A2 differ on purpose, and do not count.
 */
function isMisspelling(a: Label, b: Label): boolean {
  const [first, second] = [a, b].map((label) =>
    String(label)
      .toLowerCase()
      .split(/(\P{L}+)/u),
  );
  const differing = [...first.keys()].filter((at) => first[at] !== second[at]);
  if (first.length !== second.length || differing.length !== 1) return false;
  const [one, other] = [first[differing[0]], second[differing[0]]];
  if (![one, other].every((word) => /^\p{L}{3,40}$/u.test(word))) return false;
  const isSwap = (): boolean => String([...one].sort()) === String([...other].sort());
  const apart = distance(one, other);
  // Words that differ only in their last letter are mostly a series, as catA and catB are.
  const isNumbered = one.length === other.length && one.slice(0, -1) === other.slice(0, -1);
  return Math.max(one.length, other.length) >= 4 && !isNumbered && (apart === 1 || (apart === 2 && isSwap()));
}

/** With more labels than this, some are a letter apart by chance. */
const MOST_SPELL_CHECKED = 200;

/** Returns a function that finds the one of `labels` of which another label is probably a misspelling. */
export function nearMatchFinder(labels: readonly Label[]): (label: Label) => Label | undefined {
  const byCanonical = new Map(labels.map((label) => [canonicalForm(label), label]));
  const spellChecked = labels.length <= MOST_SPELL_CHECKED ? labels : [];
  return (label) =>
    byCanonical.get(canonicalForm(label)) ?? spellChecked.find((known) => isMisspelling(known, label));
}

/** Two labels that probably mean the same. With `counts`, a rare misspelling of a common label is found too. */
export function findNearDuplicates(
  labels: readonly Label[],
  counts?: Int32Array,
): [Label, Label] | undefined {
  const seen = new Map<string, Label>();
  for (const label of labels) {
    const canonical = canonicalForm(label);
    const similar = seen.get(canonical);
    if (similar !== undefined) return [similar, label];
    seen.set(canonical, label);
  }
  if (!counts || labels.length > MOST_SPELL_CHECKED) return undefined;
  for (const [rare, label] of labels.entries()) {
    const similar = labels.find(
      (other, at) => counts[at] >= 10 * counts[rare] && isMisspelling(other, label),
    );
    if (similar !== undefined) return [similar, label];
  }
  return undefined;
}

/** Renames labels: each key is a label as the data has it, and its value is the label to use. */
export type LabelMap = Readonly<Record<string, string>>;
