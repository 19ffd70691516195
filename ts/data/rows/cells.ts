// A table's cell is one double: a number, NaN for a missing value, or a word. A word is any other text. It is
// stored as its code, its index in its column's list of words, scaled to lie beyond float32's range.
import { parseDecimal } from '../../support/numbers.js';
import type { Label } from './examples.js';

/** The largest finite float32. */
export const LARGEST_NUMBER = 3.4028234663852886e38;
const WORD_STEP = 2 ** 140;
const MISSING = /^(|na|n\/a|#n\/a|<na>|nan|null|\?|\\n)$/i;
/** A spreadsheet's errors: #DIV/0!, #VALUE! and #NAME? in any language, and LibreOffice's Err:502. */
const SHEET_ERROR = /^(#[¡¿]?[\p{Lu}/0]{3,}[!?]|#(NV|N\/[DB])|Err:\d{3})$/u;
/** Infinities and NaN, including the forms that C's libraries print. */
const NON_FINITE = /^[+-]?(inf|infinity|∞|nan|1\.#(inf|ind|qnan)0*)$/i;

export function wordCell(code: number): number {
  return (code + 1) * WORD_STEP;
}

export function isWord(cell: number): boolean {
  return cell >= WORD_STEP;
}

export function codeOf(cell: number): number {
  return cell / WORD_STEP - 1;
}

export function isMissing(text: string): boolean {
  return MISSING.test(text);
}

export function isSheetError(text: string): boolean {
  return SHEET_ERROR.test(text);
}

export function isNonFinite(text: string): boolean {
  return NON_FINITE.test(text);
}

/** Whether the text is a whole number that a double cannot tell from its neighbours. As a label, it stays text. */
export function isLongInteger(text: string): boolean {
  return /^[+-]?\d{16,39}$/.test(text) && !Number.isSafeInteger(Number(text));
}

/** One spelling for what programs save in several: composed accents, plain spaces, and true and false in lower case. */
export function normalWord(text: string): string {
  return /^(true|false)$/i.test(text) ? text.toLowerCase() : text.normalize().replace(/[\u00a0\u202f]/g, ' ');
}

/** A label as a table's cell would give it, so that 1, "1" and "1.0" are the same. */
export function normalLabel(label: Label): Label {
  if (typeof label === 'number') return label;
  if (isLongInteger(label)) return String(BigInt(label));
  const value = parseDecimal(label);
  return Number.isNaN(value) ? normalWord(label) : value;
}
