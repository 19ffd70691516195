import { parseDecimal } from './numbers.js';

export type CsvValue = string | number | null | undefined;

/** Text that a spreadsheet would run as a formula gets an apostrophe before it. */
export function csvCell(value: CsvValue): string {
  if (typeof value !== 'string') return String(value ?? '');
  const isFormula = /^(\s*[=+\-@＝＋－＠]|[\t\r])/.test(value) && Number.isNaN(parseDecimal(value));
  const safe = isFormula ? `'${value}` : value;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

export function csvText(rows: readonly (readonly CsvValue[])[]): string {
  return rows.map((row) => `${row.map(csvCell).join()}\n`).join('');
}
