// LEAF's JSON (Caldas et al., 2018): { "users": […], "num_samples": […], "user_data": { USER: { "x": […], "y": […] } } }.
import { messageOf } from '../../support/errors.js';
import { requireHeap } from '../../support/machine/heap.js';
import { isRecord } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, listed, show } from '../../support/wording.js';
import { LARGEST_NUMBER, normalLabel } from '../rows/cells.js';
import { refuseData } from '../rows/errors.js';
import type { Examples, Label } from '../rows/examples.js';
import { MOST_COLUMNS, ROW_BYTES, requireFewColumns, requireRoomForRows } from '../rows/limits.js';
import { RowMatrix } from '../rows/row-matrix.js';
import type { Spill } from '../rows/spill.js';
import { BracketScanner, isOpeningBracket } from './brackets.js';
import type { Input } from './input.js';
import { parseJson } from './json.js';
import { requireShortLine, textChunks } from './text.js';

/** A row lies within four brackets: those of the file, its user_data, a user and the user's x. */
const ROW_DEPTH = 4;
/** The most characters that may be left of a file once its rows are cut out. */
const LONGEST_SKELETON = 1 << 28;

/**
 * A file is one JSON value of up to gigabytes, too large to parse at once. This hands each row's text to
 * `takeRow`, and returns the rest, the skeleton, in which a row is a list of the number that `takeRow`
 * returned.
 */
async function skeletonOf(
  input: Input,
  encoding: string | undefined,
  takeRow: (text: string) => number,
): Promise<string> {
  let [skeleton, row, recent] = ['', '', ''];
  let isInX = false;
  const scanner = new BracketScanner(false);
  const keep = (text: string): void => {
    skeleton += text;
    recent = (recent + text.trimEnd()).slice(-20);
  };
  for await (const text of textChunks(input, encoding)) {
    let start = 0;
    for (let at = scanner.next(text, 0); at < text.length; at = scanner.next(text, at + 1)) {
      const { depth } = scanner;
      if (isOpeningBracket(text.charCodeAt(at))) {
        if (depth === ROW_DEPTH || (depth === ROW_DEPTH + 1 && isInX)) {
          keep(text.slice(start, at));
          start = at;
          scanner.commas = 0;
        }
        if (depth === ROW_DEPTH) isInX = /"x"\s*:$/.test(recent);
      } else if (depth === ROW_DEPTH && isInX) {
        requireFewColumns(scanner.commas + 1, `A row of ${input.path}`);
        keep(`[${takeRow(row + text.slice(start, at + 1))}]`);
        [row, start] = ['', at + 1];
      }
    }
    if (scanner.depth > ROW_DEPTH && isInX) {
      row += text.slice(start);
      if (scanner.commas > MOST_COLUMNS) requireFewColumns(scanner.commas, `A row of ${input.path}`);
      requireShortLine(row.length, input.path);
    } else keep(text.slice(start));
    if (skeleton.length > LONGEST_SKELETON)
      refuseData(`${input.path} holds too much beside its rows of numbers.`);
  }
  return skeleton;
}

/** Collects the users of one or more files. */
export class LeafBuilder {
  private matrix: RowMatrix | undefined;
  private isSignal = false;
  rowCount = 0;
  private readonly labels: Label[] = [];
  private readonly owners: string[] = [];
  private readonly users: { place: string; firstRow: number }[] = [];
  private readonly spill: Spill | undefined;

  constructor(spill?: Spill) {
    this.spill = spill;
  }

  async add(input: Input, { encoding, warn }: { encoding?: string; warn: Warn }): Promise<void> {
    const { path } = input;
    const firstRow = this.rowCount;
    /** Errors by row. They are thrown later, once it is known which user a row belongs to. */
    const rowErrors = new Map<number, string>();
    const skeleton = await skeletonOf(input, encoding, (text) => {
      const problem = rowErrors.size === 0 && this.addRow(text, input, firstRow);
      if (problem) rowErrors.set(this.rowCount, problem);
      return this.rowCount++;
    });
    requireHeap(`The labels of ${path}`, 1);
    const file = parseJson(skeleton, true, (error) =>
      // The parser's position is left out, since it refers to the skeleton and not to the file.
      refuseData(
        `${path} is not a whole JSON file: ${messageOf(error).split(/ in JSON|, \.*"|\p{Cc}/u)[0]}. Save or fetch it again.`,
        error,
      ),
    );
    if (!isRecord(file) || !isRecord(file.user_data))
      refuseData(`${path} is not LEAF data, which has an object of users under "user_data".`);
    // Users are sorted by their first row, since a JavaScript object lists names such as "17" first.
    const firstOf = (user: unknown): number => Number((user as { x?: number[][] })?.x?.[0]?.[0] ?? -1);
    for (const [name, user] of Object.entries(file.user_data).sort(([, a], [, b]) => firstOf(a) - firstOf(b)))
      this.addUser(name, user, `${path}, user ${show(name)}`, rowErrors);
    if (this.labels.length !== this.rowCount)
      refuseData(`${path} has a user twice, or rows outside "user_data". Give each user one entry.`);
    const absent = [file.users ?? []]
      .flat()
      .filter((name) => typeof name === 'string' && !Object.hasOwn(file.user_data as object, name));
    if (absent.length > 0)
      warn(
        'DATA',
        `${path} lists ${counted(absent.length, 'user')} with no data: ${listed(absent.map(show), 'and', 4)}.`,
      );
  }

  finish(name: string): Examples {
    const { matrix = new RowMatrix(1), isSignal, labels, owners, rowCount, users } = this;
    return {
      name,
      rowCount,
      features: { kind: 'array', matrix: matrix.finish(rowCount), isSignal },
      targets: [{ name: 'y', cells: labels, declared: 'label' }],
      groups: { name: 'user', cells: owners },
      placeOf(row: number): string {
        const { place, firstRow } = users.findLast((user) => user.firstRow <= row) ?? users[0];
        return `${place}, row ${row - firstRow}`;
      },
    };
  }

  /** Stores the row, or returns what is wrong with it. */
  private addRow(text: string, input: Input, firstRow: number): string | undefined {
    const nested = parseJson(text, false, () => undefined);
    if (!Array.isArray(nested)) return `must be a list of numbers; got ${show(text)}`;
    const isNested = Array.isArray(nested[0]);
    const values: unknown[] = isNested ? nested.flat(3) : nested;
    const bad = values.findIndex((value) => typeof value !== 'number' || Math.abs(value) > LARGEST_NUMBER);
    if (bad >= 0 || values.length === 0)
      return `must be a list of finite numbers; got ${show(bad >= 0 ? values[bad] : values)}. LEAF data may hold no gaps or text`;
    this.isSignal ||= isNested;
    this.matrix ??= this.spill?.matrix(values.length, 4) ?? new RowMatrix(values.length, undefined, 4);
    const { matrix, rowCount } = this;
    if (values.length !== matrix.width)
      return `has ${counted(values.length, 'number')}, but the first row has ${grouped(matrix.width)}`;
    if (rowCount === matrix.capacity) {
      const expected = firstRow + (rowCount - firstRow) / input.progress();
      requireRoomForRows(
        expected * ((this.spill ? 0 : 8 * matrix.width) + ROW_BYTES),
        `About ${grouped(expected)} rows of ${input.path}`,
        'Use fewer users.',
      );
      this.spill?.report(rowCount, expected);
      matrix.settle(rowCount);
      matrix.grow();
    }
    matrix.row(rowCount).set(values as number[]);
    return undefined;
  }

  private addUser(name: string, user: unknown, place: string, rowErrors: ReadonlyMap<number, string>): void {
    const { x, y } = isRecord(user) ? user : ({} as Record<string, unknown>);
    if (!Array.isArray(x) || !Array.isArray(y)) refuseData(`${place} must have the lists "x" and "y".`);
    if (x.length !== y.length)
      refuseData(
        `${place} has ${counted(x.length, 'row')} in "x" but ${grouped(y.length)} in "y"; they must be equal.`,
      );
    this.users.push({ place, firstRow: this.labels.length });
    for (const [row, marker] of x.entries()) {
      if (!Array.isArray(marker))
        refuseData(
          `${place}, row ${row} must be a list of numbers; got ${show(marker)}. Turn text and file names into numbers first.`,
        );
      if (rowErrors.has(marker[0])) refuseData(`${place}, row ${row} ${rowErrors.get(marker[0])}.`);
      // Rows that no user owns lie before this one; `add` refuses that.
      if (marker[0] !== this.labels.length) return;
      const label: unknown = Array.isArray(y[row]) && y[row].length === 1 ? y[row][0] : y[row];
      if (typeof label === 'object' && label !== null)
        refuseData(`${place}, row ${row} must have one label or number in "y"; got ${show(label)}.`);
      const isMissing = label === null || label === '';
      this.labels.push(
        isMissing ? Number.NaN : typeof label === 'number' ? label : normalLabel(String(label)),
      );
      this.owners.push(name);
    }
  }
}
