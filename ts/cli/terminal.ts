// Results go to standard output; progress, warnings and errors to standard error.
import { fstatSync, writeFileSync } from 'node:fs';
import { errnoOf, writeFailure } from '../support/files.js';
import type { Warn } from '../support/warnings.js';

let isMuted = false;
let hasOutputFailed = false;
const warnings = new Set<string>();

/** Silences notes, warnings and errors, on a rank that would only repeat those of rank 0. */
export function setMuted(muted: boolean): void {
  isMuted = muted;
}

/** Replaces control characters, so that names from users' files cannot send escape sequences to the terminal. */
export function printable(text: string): string {
  return text.replace(/(?!\n)\p{Cc}/gu, '\ufffd');
}

/** A closed pipe, as after `head`, is no failure. Any other write error is reported once, and fails the command. */
export function noteOutputProblem(problem: unknown): void {
  if (errnoOf(problem) === 'EPIPE' || hasOutputFailed) return;
  hasOutputFailed = true;
  process.exitCode = 1;
  printError(writeFailure('to standard output', problem).message);
}

/** Resolves to false once standard output can take no more. */
export async function writeResult(text: string): Promise<boolean> {
  try {
    // On a full disk, Node's stream would report a partial write as a success.
    if (fstatSync(1).isFile()) writeFileSync(1, text);
    else
      await new Promise<void>((done, fail) =>
        process.stdout.write(text, (cause) => (cause ? fail(cause) : done())),
      );
    return true;
  } catch (problem) {
    noteOutputProblem(problem);
    return false;
  }
}

export function printResult(text: string): void {
  void writeResult(`${printable(text)}\n`);
}

export function printJson(value: unknown): void {
  void writeResult(`${JSON.stringify(value, null, 2)}\n`);
}

export function printNote(text: string): void {
  if (!isMuted) process.stderr.write(`${printable(text)}\n`);
}

export function printWarning(message: string): void {
  warnings.add(message);
  printNote(`warning: ${message}`);
}

export const warn: Warn = (_, message) => printWarning(message);

export function printedWarnings(): string[] {
  return [...warnings];
}

export function printError(message: string): void {
  printNote(`error: ${message}`);
}

/** Lines up cells in columns. Those from `firstNumeric` on are right-aligned. */
export function tableOf(rows: readonly (readonly string[])[], firstNumeric: number = Infinity): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  const pad = (cell: string, column: number): string =>
    column >= firstNumeric ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return rows.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** A label and a text on each line. On a terminal, a long text breaks between words and stays in its column. */
export function labelled(rows: readonly (readonly string[])[]): string {
  const indent = Math.max(...rows.map(([label]) => label.length)) + 2;
  const width = process.stderr.isTTY ? Math.max((process.stderr.columns || 80) - indent - 1, 30) : undefined;
  const linesOf = (text: string): string[] =>
    (width && text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g'))) || [text];
  return tableOf(
    rows.flatMap(([label, text]) => linesOf(text).map((line, index) => [index === 0 ? label : '', line])),
  );
}
