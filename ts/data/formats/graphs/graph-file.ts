// Reads a communication graph from a file: a matrix in CSV or .npy, or an edge list.
import type { Warn } from '../../../support/warnings.js';
import { counted, grouped, show } from '../../../support/wording.js';
import { EDITION } from '../../rows/edition.js';
import { refuseData } from '../../rows/errors.js';
import { looksNumeric } from '../../rows/numerals.js';
import { CsvFile, type CsvRow } from '../csv/csv.js';
import { filledWidth } from '../csv/delimiters.js';
import { detectFormat } from '../detect.js';
import { type Input, withInput } from '../input.js';
import { edgeRows, namedEdgeRows, nameFinder, neighboursOf } from './edge-list.js';

/** The rows of a matrix, or each node's neighbours from an edge list. */
type GraphFile = { readonly rows: Float64Array[] } | { readonly neighbours: Int32Array[] };

/** Whether the cells label the nodes: with names, or with numbers that count from 0 or 1. */
function areLabels(cells: readonly string[]): boolean {
  const countsFrom = (first: number): boolean => cells.every((cell, index) => cell === String(first + index));
  return countsFrom(0) || countsFrom(1) || cells.every((cell) => cell !== '' && !looksNumeric(cell));
}

/** Takes away what surrounds the numbers: a title, empty rows, a header and a column of labels. */
function trimToCells(
  file: CsvFile,
  written: readonly CsvRow[],
  size: number,
): { rows: CsvRow[]; labels?: readonly string[] } {
  const isTitle = ({ cells }: CsvRow): boolean =>
    cells[0].startsWith('#') || (filledWidth(cells) === 1 && !looksNumeric(cells[0]));
  const isEmpty = ({ cells }: CsvRow): boolean => filledWidth(cells) === 0;
  let rows = [...written];
  // Within the matrix an empty row means zeros, so only rows beyond its size can be padding.
  while (rows.length > size && isTitle(rows[0])) {
    rows.shift();
    while (rows.length > size && isEmpty(rows[0])) rows.shift();
  }
  const hasHeader = (): boolean => {
    const { cells } = rows[0];
    return (
      rows.length > size &&
      [size, size + 1].includes(filledWidth(cells)) &&
      areLabels(cells.slice(filledWidth(cells) - size, filledWidth(cells)))
    );
  };
  const header = rows.length > 0 && hasHeader() ? rows.shift() : undefined;
  // If there are too many rows, the empty ones are dropped only when the others fill the matrix exactly.
  if (rows.length > size && rows.filter((row) => !isEmpty(row)).length === size)
    rows = rows.filter((row) => !isEmpty(row));
  while (rows.length > size && isEmpty(rows[rows.length - 1]) && !isEmpty(rows[0])) rows.pop();

  const labels = rows.map(({ cells }) => cells[0]);
  const isWide = rows.every(({ cells }) => cells.length > size);
  const isNamed = labels.every((cell) => !looksNumeric(cell));
  if (!isWide || !(header || isNamed) || !areLabels(labels))
    return { rows, labels: header?.cells.slice(0, filledWidth(header.cells)).slice(-size) };
  const columnLabels = header?.cells.slice(1, size + 1) ?? labels;
  if (
    String(columnLabels) !== String(labels) &&
    String(columnLabels.toSorted()) === String(labels.toSorted())
  ) {
    refuseData(
      `${file.path} lists its columns in another order than its rows. Put both in the order of the nodes.`,
    );
  }
  return {
    rows: rows.map(({ cells, line }) => ({ cells: cells.slice(1), line })),
    labels: isNamed ? labels : columnLabels,
  };
}

/** Puts a matrix in the nodes' order, if its labels are their names. Any other labels say nothing of the order. */
function byNames(
  rows: Float64Array[],
  labels: readonly string[],
  names: readonly string[],
  path: string,
): Float64Array[] {
  if (labels.some(looksNumeric)) return rows;
  const order = names.map(nameFinder(labels)).map((place) => place ?? -1);
  if (!order.includes(-1)) return order.map((row) => Float64Array.from(order, (column) => rows[row][column]));
  if (order.some((place, node) => place >= 0 && place !== node))
    refuseData(
      `${path} names nodes in an order of its own, but not ${show(names[order.indexOf(-1)])}. Label it with all of the nodes' names.`,
    );
  return rows;
}

/** A file that counts the nodes goes by their places, and "site10" has its place before "site2". */
function warnOfNumberedNames(names: readonly string[], path: string, warn: Warn): void {
  const numbers = names.map((name) => Number(/\d+$/.exec(name) ?? Number.NaN));
  const late = numbers.findIndex((number, node) => number < numbers[node - 1]);
  if (late > 0 && !numbers.some(Number.isNaN))
    warn(
      'GRAPH',
      `${path} takes the nodes in the run's order, in which ${show(names[late - 1])} comes before ${show(names[late])}. If that is not meant, use their names in it.`,
    );
}

function matrixNeeded(size: number): string {
  return `${counted(size, 'node')} need${size === 1 ? 's' : ''} a ${grouped(size)}×${grouped(size)} matrix`;
}

function refuseCell(place: string, cell: unknown, value: number): never {
  return refuseData(
    `${place}: ${show(cell)} is ${value < 0 ? 'negative' : 'not a number'}. A probability must be a number, 0 or more.`,
  );
}

async function readArray(input: Input, size: number): Promise<Float64Array[]> {
  const [{ openNpy }, { numbersOf }] = [
    await import('../arrays/npy.js'),
    await import('../arrays/tensor.js'),
  ];
  const { shape, isPickle, body } = await openNpy(input, EDITION);
  if (!isPickle && String(shape) !== String([size, size]))
    refuseData(`${input.path} has the shape [${shape}], but ${matrixNeeded(size)}.`);
  const values = numbersOf(await body().read());
  const bad = values.findIndex((value) => !(value >= 0 && value < Infinity));
  if (bad >= 0)
    refuseCell(
      `${input.path}, row ${Math.floor(bad / size) + 1}, column ${(bad % size) + 1}`,
      values[bad],
      values[bad],
    );
  return Array.from({ length: size }, (_, row) =>
    Float64Array.from(values.subarray(row * size, (row + 1) * size)),
  );
}

/** Parses the rows as a square matrix. An empty cell is 0. */
function matrixOf(file: CsvFile, rows: readonly CsvRow[], size: number): Float64Array[] {
  const { path } = file;
  const needed = matrixNeeded(size);
  if (rows.length !== size) refuseData(`${path} has ${counted(rows.length, 'row')}, but ${needed}.`);
  return rows.map(({ cells, line }, row) => {
    const where = `${path}, row ${row + 1}${line === row + 1 ? '' : ` (line ${line})`}`;
    if (cells.length < size || filledWidth(cells) > size) {
      const width = cells.length < size ? cells.length : filledWidth(cells);
      refuseData(`${where} has ${counted(width, 'column')}, but ${needed}.`);
    }
    return Float64Array.from(cells.slice(0, size), (cell, column) => {
      const place = (): string => `${where}, column ${column + 1}`;
      const value = cell === '' ? 0 : file.numerals.read(cell, place);
      return value >= 0 ? value : refuseCell(place(), cell, value);
    });
  });
}

/** Reads a square matrix of non-negative numbers, or an edge list. A file that could be either is a matrix. */
export function readGraphFile(
  path: string,
  size: number,
  warn: Warn,
  names: readonly string[] = [],
): Promise<GraphFile> {
  return withInput(path, async (input) => {
    const { format } = await detectFormat(input, undefined, undefined);
    if (format === 'npy') return { rows: await readArray(input, size) };
    if (format === 'npz' || format === 'parquet')
      refuseData(`${path} is no matrix or edge list. Save one as CSV, or with numpy.save.`);
    const written: CsvRow[] = [];
    const file = await CsvFile.open(input);
    await file.forEachRow({
      row(cells: string[], line: number): void {
        if (cells.length > 1 || cells[0] !== '') written.push({ cells, line });
      },
    });
    const named = namedEdgeRows(written, names, path);
    if (named) return { neighbours: neighboursOf(named, path, size, warn) };
    const { rows, labels } = trimToCells(file, written, size);
    const isSquare =
      rows.length === size &&
      rows.every(({ cells }) => cells.length >= size && !/^(\{|#$)/.test(cells[2] ?? ''));
    const edges = isSquare ? undefined : edgeRows(written, size);
    if (edges || !labels || labels.some(looksNumeric)) warnOfNumberedNames(names, path, warn);
    if (edges) return { neighbours: neighboursOf(edges, path, size, warn) };
    const matrix = matrixOf(file, rows, size);
    return { rows: labels && names.length > 0 ? byNames(matrix, labels, names, path) : matrix };
  });
}
