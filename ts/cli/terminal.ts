// Results go to standard output; progress, warnings and errors to standard error.
import { fstatSync, writeFileSync } from 'node:fs';
import { errnoOf, writeFailure } from '../support/files.js';
import type { Warn } from '../support/warnings.js';

let isMuted = false;
let hasOutputFailed = false;
const warnings = new Set<string>();

/** For a rank whose words would only repeat those of rank 0. */
export function setMuted(muted: boolean): void {
  isMuted = muted;
}

/** Names from users' files must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replace(/(?!\n)\p{Cc}/gu, '\ufffd');
}

/** A reader that has gone, such as `head`, is no failure. Any other is told once, and fails the command. */
export function noteOutputProblem(problem: unknown): void {
  if (errnoOf(problem) === 'EPIPE' || hasOutputFailed) return;
  hasOutputFailed = true;
  process.exitCode = 1;
  printError(writeFailure('to standard output', problem).message);
}

/** Resolves to whether there is any point in writing more. */
export async function writeResult(text: string): Promise<boolean> {
  try {
    // Node's stream would take a write that only partly fits on the disk for a whole one.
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

/** Lines up cells in columns; those from `firstNumeric` on are set to the right. */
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
