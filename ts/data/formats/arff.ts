// Weka's ARFF: a line that declares each attribute, and then the rows, in full or as their non-zeros.

import { firstRepeat } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, listed, show } from '../../support/wording.js';
import { normalLabel } from '../rows/cells.js';
import { refuseData } from '../rows/errors.js';
import type { DeclaredType, Label } from '../rows/examples.js';
import { MOST_COLUMNS, requireFewColumns } from '../rows/limits.js';
import { MOST_CATEGORIES, type TableBuilder, type TableSource } from '../rows/table.js';
import { requireFewCells } from './csv/delimiters.js';
import type { Input } from './input.js';
import { lineChunks } from './text.js';

interface Attribute {
  readonly name: string;
  /** Absent for a string attribute. */
  readonly declared?: DeclaredType;
  /** The values that a nominal attribute may take. */
  readonly values?: ReadonlySet<Label>;
  /** Declared values that read as the same number, such as 1 and 1.0. */
  readonly collisions?: readonly string[];
  /** The value that it has in a sparse row that leaves it out. */
  readonly zero: string | null;
}

const TYPES: Readonly<Record<string, Omit<Attribute, 'name'>>> = {
  numeric: { declared: 'number', zero: '0' },
  real: { declared: 'number', zero: '0' },
  integer: { declared: 'integer', zero: '0' },
  date: { declared: 'time', zero: null },
  string: { zero: null },
};
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };

/** A fault in a line. `Lines.read` adds the file's name and the line's number. */
class LineError extends Error {}

function refuseLine(problem: string): never {
  throw new LineError(problem);
}

/** Where the quote that opens at `start` closes. */
function quoteEnd(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at += text[at] === '\\' ? 2 : 1)
    if (text[at] === text[start]) return at;
  return refuseLine(`the quote before ${show(text.slice(start + 1))} is never closed.`);
}

/**
 * Splits at each `mark` outside quotes, and drops a comment. A quote or a % within a word is an ordinary character.
 */
function cut(text: string, mark: RegExp): string[] {
  const parts: string[] = [];
  let [start, end] = [0, text.length];
  for (let at = 0; at < end; at++) {
    const character = text[at];
    const opens =
      (character === '"' || character === "'" || character === '%') && /[\s,{]/.test(text[at - 1] ?? ' ');
    if (opens && character === '%') end = at;
    else if (opens) at = quoteEnd(text, at);
    else if (mark.test(character)) {
      if (parts.push(text.slice(start, at).trim()) > MOST_COLUMNS)
        refuseLine(`it has more than ${grouped(MOST_COLUMNS)} values, which is the limit.`);
      start = at + 1;
    }
  }
  parts.push(text.slice(start, end).trim());
  return parts;
}

function withoutComment(text: string): string {
  return text.includes('%') ? cut(text, /\n/)[0] : text.trim();
}

function wordsOf(text: string): string[] {
  return cut(text, /\s/).filter(Boolean);
}

/** Commas separate the values; where there are none, blanks do. */
function fieldsOf(text: string): string[] {
  const fields = /['"%]/.test(text) ? cut(text, /,/) : text.split(',').map((field) => field.trim());
  return fields.length > 1 ? fields : wordsOf(text);
}

function unquoted(field: string): string {
  if (field[0] !== '"' && field[0] !== "'") return field;
  if (quoteEnd(field, 0) < field.length - 1) refuseLine(`${show(field)} goes on after its closing quote.`);
  return field.slice(1, -1).replace(/\\(.)/g, (_, letter) => ESCAPES[letter] ?? letter);
}

function cellOf(field: string): string | null {
  return field === '?' || field === '' ? null : unquoted(field).trim();
}

function attributeOf(declaration: string): Attribute {
  const text = withoutComment(declaration);
  const nameEnd = /^['"]/.test(text) ? quoteEnd(text, 0) + 1 : text.search(/[\s{]|$/);
  const [name, type] = [unquoted(text.slice(0, nameEnd)), text.slice(nameEnd).trim()];
  if (type.startsWith('{') && type.endsWith('}')) {
    const values = fieldsOf(type.slice(1, -1)).flatMap((field) => cellOf(field) ?? []);
    if (values.length > MOST_CATEGORIES)
      refuseLine(
        `the attribute ${show(name)} has more than ${grouped(MOST_CATEGORIES)} values, which is the limit.`,
      );
    const repeated = firstRepeat(
      [...new Set(values)].map(normalLabel).filter((label) => typeof label === 'number'),
    );
    return {
      name,
      collisions:
        repeated === undefined ? undefined : values.filter((value) => normalLabel(value) === repeated),
      declared: 'category',
      values: new Set(values.flatMap((value) => [value, normalLabel(value)])),
      zero: values[0] ?? null,
    };
  }
  const word = /^[a-z]*/i.exec(type)?.[0].toLowerCase() ?? '';
  return Object.hasOwn(TYPES, word)
    ? { name, ...TYPES[word] }
    : refuseLine(
        `the attribute ${show(name)} has the type ${show(type)}. It must be ${Object.keys(TYPES).join(', ')} or a list in braces.`,
      );
}

function sparseCells(inner: string, attributes: readonly Attribute[]): (string | null)[] {
  const cells = attributes.map(({ zero }) => zero);
  const given = new Set<number>();
  for (const field of cut(inner, /,/).filter(Boolean)) {
    const [, index, value] = /^(\d+)\s+(\S.*)$/.exec(field) ?? [];
    if (!(Number(index) < cells.length))
      refuseLine(`${show(field)} must be an index below ${cells.length}, a space and a value.`);
    if (given.has(Number(index))) refuseLine(`the index ${index} is given twice. Keep one.`);
    given.add(Number(index));
    cells[Number(index)] = cellOf(value);
  }
  return cells;
}

function rowOf(
  written: string,
  attributes: readonly Attribute[],
): { cells: (string | null)[]; weight?: string } {
  const whole = withoutComment(written);
  const weighted = whole.endsWith('}') ? /,\s{0,9}\{([\d.eE+-]{1,30})\}$/.exec(whole) : null;
  const [text, weight] = weighted ? [whole.slice(0, weighted.index).trim(), weighted[1]] : [whole];
  if (text.startsWith('{')) {
    if (!text.endsWith('}')) refuseLine('the brace that starts the row is never closed.');
    return { cells: sparseCells(text.slice(1, -1), attributes), weight };
  }
  const fields = fieldsOf(text);
  while (fields.length > attributes.length && fields.at(-1) === '') fields.pop();
  if (fields.length !== attributes.length)
    refuseLine(
      `the row has ${counted(fields.length, 'value')} for ${counted(attributes.length, 'attribute')}. A value that holds a comma must be in quotes, and a missing one is ?.`,
    );
  return { cells: fields.map(cellOf), weight };
}

/** Iterates over the lines that are neither blank nor comments. */
class Lines {
  private readonly path: string;
  private readonly chunks: AsyncIterator<string>;
  private held: string[] = [];
  private at = 0;
  number = 0;
  characters = 0;

  constructor(input: Input, encoding: string | undefined) {
    this.path = input.path;
    this.chunks = lineChunks(input, encoding);
  }

  /** Visits lines until `visit` returns true, and returns whether it did. */
  async each(visit: (text: string) => unknown): Promise<boolean> {
    while (this.at < this.held.length || (await this.refill())) {
      this.characters += this.held[this.at].length + 1;
      const text = this.held[this.at++].trim();
      this.number++;
      if (text !== '' && text[0] !== '%' && this.read(this.number, text, visit) === true) return true;
    }
    return false;
  }

  /** Calls `visit`, and adds the line's number to any `LineError` that it throws. */
  read<Result>(number: number, text: string, visit: (text: string) => Result): Result {
    try {
      return visit(text);
    } catch (error) {
      if (error instanceof LineError) refuseData(`${this.path}, line ${number}: ${error.message}`);
      throw error;
    }
  }

  private async refill(): Promise<boolean> {
    const { done, value } = await this.chunks.next();
    if (!done) requireFewCells(value, undefined, this.path);
    [this.held, this.at] = [done ? [] : value.split('\n'), 0];
    return !done;
  }
}

export async function arffTable(
  input: Input,
  encoding: string | undefined,
  warn: Warn,
): Promise<TableSource> {
  const lines = new Lines(input, encoding);
  // Attributes are counted before they are parsed, so that a file with too many is refused early.
  const declarations: { line: number; text: string }[] = [];
  const hasData = await lines.each((text) => {
    const keyword = /^@[a-z]+/i.exec(text)?.[0].toLowerCase();
    if (keyword === '@attribute')
      requireFewColumns(
        declarations.push({ line: lines.number, text: text.slice(keyword.length) }),
        input.path,
      );
    else if (keyword !== '@relation' && !(keyword === '@data' && wordsOf(text).length === 1))
      refuseLine(`${show(text)} is none of @relation, @attribute and @data.`);
    return keyword === '@data';
  });
  const attributes = declarations.map(({ line, text }) => lines.read(line, text, attributeOf));
  if (!hasData || attributes.length === 0)
    refuseData(`${input.path} is not a whole ARFF file: it has no ${hasData ? '@attribute' : '@data'} line.`);

  const headerLength = lines.characters;
  return {
    name: input.path,
    names: attributes.map(({ name }) => name),
    declared: attributes.map(({ declared }) => declared),
    hasHeader: true,
    hasNulls: true,
    unit: 'line',
    // The header is left out: it may be most of a sparse file, which would spoil the estimate of the row count.
    progress: () =>
      input.size
        ? Math.min((lines.characters - headerLength) / (input.size - headerLength), 1)
        : input.progress(),
    async read(table: TableBuilder, columns: readonly number[]): Promise<void> {
      for (const { name, collisions } of columns.map((column) => attributes[column])) {
        if (collisions)
          refuseData(
            `${input.path} declares ${listed(collisions.map(show))} for the attribute ${show(name)}, which read as one number. Put a letter before each, or leave it out with --ignore.`,
          );
      }
      let hasWeights = false;
      await lines.each((text) => {
        const { cells, weight = 1 } = rowOf(text, attributes);
        hasWeights ||= Number(weight) !== 1;
        table.addRow(lines.number);
        for (let offset = 0; offset < columns.length; offset++) {
          const cell = cells[columns[offset]];
          const { name, values } = attributes[columns[offset]];
          if (values && cell && !values.has(cell) && !values.has(normalLabel(cell))) {
            const known = [...values].filter((value) => typeof value === 'string').map(show);
            refuseLine(
              `${show(cell)} is not declared for the attribute ${show(name)}, which may be ${listed(known, 'or', 6)}.`,
            );
          }
          if (cell === '0') table.put(offset, 0);
          else table.putText(offset, cell ?? '');
        }
      });
      if (hasWeights)
        warn('DATA', `${input.path} gives its rows weights, which are not used: all rows count alike.`);
    },
  };
}
