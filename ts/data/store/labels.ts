import { distance } from 'fastest-levenshtein';
import { parseDecimal } from '../../support/numbers.js';
import { normalLabel } from './cells.js';
import type { Label } from './examples.js';

export interface Categories {
  /** Sorted: as numbers if all are numbers, else by code point. */
  readonly labels: readonly Label[];
  /** Each cell's index in `labels`. */
  readonly indices: Int32Array;
}

/** `<` on strings compares UTF-16 units, which puts emoji before some letters. UTF-8 does not. */
function byCodePoint(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** Numbers stay numbers only where all the labels are. */
export function sortedLabels(distinct: readonly Label[]): Label[] {
  if (distinct.every((label) => typeof label === 'number')) return distinct.toSorted((a, b) => a - b);
  const words = [...new Set(distinct.map(String))];
  const sortAsNumbers = words.every((word) => !Number.isNaN(parseDecimal(word)));
  return words.sort((a, b) => (sortAsNumbers && parseDecimal(a) - parseDecimal(b)) || byCodePoint(a, b));
}

export function categorize(cells: ArrayLike<Label>): Categories {
  const indexOf = new Map<Label, number>();
  for (let row = 0; row < cells.length; row++) indexOf.set(cells[row], 0);
  const labels = sortedLabels([...indexOf.keys()]);
  const byText = new Map(labels.map((label, index) => [String(label), index]));
  for (const cell of indexOf.keys()) indexOf.set(cell, byText.get(String(cell)) ?? 0);
  const indices = new Int32Array(cells.length);
  for (let row = 0; row < cells.length; row++) indices[row] = indexOf.get(cells[row]) ?? 0;
  return { labels, indices };
}

/** Finds a label among `labels`, however a file spells it. */
export function labelFinder(labels: readonly Label[]): (label: Label) => number | undefined {
  const exact = new Map(labels.map((label, index) => [label, index]));
  const normal = new Map(labels.map((label, index) => [normalLabel(label), index]));
  return (label) => exact.get(label) ?? normal.get(normalLabel(label));
}

/** Without what a slip adds or changes: the letters' case and width, marks between words, and quotes or a stop around them. */
function canonicalForm(label: Label): string {
  return String(label)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/^['"`\s]+|[.,;:'"`\s]+$/g, '')
    .replace(/(?<=\p{L})[\s_-]+(?=\p{L})/gu, '');
}

/** One letter added, lost or changed, or two swapped, in a word. Codes such as A1 and A2 differ on purpose. */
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
  // Short words that differ in their last letter are mostly numbered: catA and catB.
  const isNumbered = one.length === other.length && one.slice(0, -1) === other.slice(0, -1);
  return Math.max(one.length, other.length) >= 4 && !isNumbered && (apart === 1 || (apart === 2 && isSwap()));
}

/** With more labels than this, some are a letter apart by chance. */
const MOST_SPELL_CHECKED = 200;

/** Finds the one of `labels` that another label is probably a slip for. */
export function nearMatchFinder(labels: readonly Label[]): (label: Label) => Label | undefined {
  const byCanonical = new Map(labels.map((label) => [canonicalForm(label), label]));
  const spellChecked = labels.length <= MOST_SPELL_CHECKED ? labels : [];
  return (label) =>
    byCanonical.get(canonicalForm(label)) ?? spellChecked.find((known) => isMisspelling(known, label));
}

/** Two labels that are probably one. Given how often each comes, a rare misspelling counts too. */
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

export type LabelMap = Readonly<Record<string, string>>;
