// A graph as a line for each edge, as NetworkX and SNAP write it.

import { firstRepeat, parseDecimal } from '../../../support/numbers.js';
import type { Warn } from '../../../support/warnings.js';
import { counted, grouped, listed, show } from '../../../support/wording.js';
import { isMissing, isSheetError } from '../../rows/cells.js';
import { refuseData } from '../../rows/errors.js';
import { looksNumeric } from '../../rows/numerals.js';
import type { CsvRow } from '../csv/csv.js';
import { filledWidth } from '../csv/delimiters.js';

/** Returns a function that finds a name's place in `names`. Letter case counts only where it tells them apart. */
export function nameFinder(names: readonly string[]): (name: string) => number | undefined {
  const folded = (name: string): string => name.normalize().toLowerCase();
  const keyOf = firstRepeat(names, folded) === undefined ? folded : (name: string) => name.normalize();
  const places = new Map(names.map((name, place) => [keyOf(name), place]));
  return (name) => places.get(keyOf(name));
}

/** The node's number, or NaN if the cell is not one. NumPy writes whole numbers as 1.0e+00. */
function nodeOf(cell: string = ''): number {
  const node = parseDecimal(cell);
  return Number.isInteger(node) && node >= 0 ? node : Number.NaN;
}

function isComment(cell: string): boolean {
  return /^[#%]/.test(cell) && !isSheetError(cell) && !isMissing(cell);
}

function withoutComments(written: readonly CsvRow[]): CsvRow[] {
  return written
    .map(({ cells, line }) => {
      const comment = cells.findIndex(isComment);
      return { cells: comment < 0 ? cells : cells.slice(0, comment), line };
    })
    .filter(({ cells }) => filledWidth(cells) > 0);
}

/** Like `edgeRows`, for a list that calls the nodes by their names. It gives those as the nodes' numbers. */
export function namedEdgeRows(
  written: readonly CsvRow[],
  names: readonly string[],
  path: string,
): CsvRow[] | undefined {
  // Numbers always count the nodes.
  if (names.some(looksNumeric)) return undefined;
  const find = nameFinder(names);
  const endsOf = ({ cells }: CsvRow) => [0, 1].map((end) => find(cells[end] ?? '')?.toString());
  const rows = withoutComments(written);
  if (2 * rows.filter((row) => endsOf(row).every(Boolean)).length < Math.max(rows.length, 1))
    return undefined;
  // A header names no node.
  return rows.slice(Number(!endsOf(rows[0]).some(Boolean))).map((row) => {
    const ends = endsOf(row);
    const unknown = ends.indexOf(undefined);
    if (unknown >= 0)
      refuseData(
        `${path}, line ${row.line}: the run has no node ${show(row.cells[unknown] ?? '')}. Its nodes are ${listed(names.map(show))}.`,
      );
    return { cells: [...(ends as string[]), ...row.cells.slice(2)], line: row.line };
  });
}

/**
 * The rows below any comments, title and header, if the file is an edge list. An edge is two nodes, and
 * perhaps a weight or NetworkX's {…}.
 */
export function edgeRows(written: readonly CsvRow[], nodes: number): CsvRow[] | undefined {
  const rows = withoutComments(written);
  rows.splice(
    0,
    rows.findIndex(({ cells }) => cells.slice(0, 2).some(looksNumeric)),
  );
  const isEdge = ({ cells }: CsvRow): boolean =>
    nodeOf(cells[0]) + nodeOf(cells[1]) >= 0 && (filledWidth(cells) <= 3 || cells[2].startsWith('{'));
  // A file with nothing but 0 and 1 is taken as a matrix of the wrong size.
  if (nodes > 2 && !rows.some(({ cells }) => Number(cells[0]) > 1 || Number(cells[1]) > 1)) return undefined;
  // Half the rows are enough, so that a faulty line is reported and does not make the file count as a matrix.
  return 2 * rows.filter(isEdge).length >= Math.max(rows.length, 1) ? rows : undefined;
}

/** Each node's neighbours, in order. An edge goes both ways, and counts once however often it is listed. */
export function neighboursOf(rows: readonly CsvRow[], path: string, nodes: number, warn: Warn): Int32Array[] {
  const [firstRow] = rows;
  const countsEdges =
    filledWidth(firstRow.cells) === 2 &&
    nodeOf(firstRow.cells[0]) === nodes &&
    nodeOf(firstRow.cells[1]) === rows.length - 1;
  const hasCount = countsEdges || (filledWidth(firstRow.cells) === 1 && nodeOf(firstRow.cells[0]) >= 0);
  if (hasCount && Number(firstRow.cells[0]) !== nodes)
    refuseData(
      `${path} says in line ${firstRow.line} that it has ${counted(Number(firstRow.cells[0]), 'node')}, but the run has ${grouped(nodes)}.`,
    );
  const edges = rows.slice(Number(hasCount));
  const has = (node: number): boolean =>
    edges.some(({ cells }) => nodeOf(cells[0]) === node || nodeOf(cells[1]) === node);
  const first = Number(has(nodes) && !has(0));
  const neighbours = Array.from({ length: nodes }, (): number[] => []);
  for (const { cells, line } of edges) {
    const [from, to] = [0, 1].map((end) => {
      const node = nodeOf(cells[end]) - first;
      if (node < nodes) return node;
      return refuseData(
        `${path}, line ${line}: an edge needs two nodes from ${first} to ${grouped(nodes - 1 + first)}, as the run has ${counted(nodes, 'node')}; got ${show(cells[end] ?? '')}. A matrix would need ${counted(nodes, 'row')} of ${counted(nodes, 'column')}.`,
      );
    });
    const extra = cells.slice(2).join('');
    if (!['', '{}'].includes(extra) && parseDecimal(extra.replace(/^\{'weight':|\}$/g, '')) !== 1)
      refuseData(
        `${path}, line ${line} gives its edge ${show(extra)}, but the edges of a list count alike. For weights, save a ${grouped(nodes)}×${grouped(nodes)} matrix.`,
      );
    if (from === to) continue;
    neighbours[from].push(to);
    neighbours[to].push(from);
  }
  if (first === 1 && countsEdges)
    warn(
      'GRAPH',
      `Line ${firstRow.line} of ${path} is taken to count its nodes and edges. If it is an edge, move it down.`,
    );
  if (first === 1) warn('GRAPH', `${path} counts its nodes from 1, so its node 1 is the run's node 0.`);
  return neighbours.map((list) => Int32Array.from(new Set(list)).sort());
}
