// A .npy file by itself.

import { refuse } from '../../../support/errors.js';
import { finishInTurns } from '../../../support/slices.js';
import type { FileMatrix } from '../../mapped/file-matrix.js';
import { LARGEST_NUMBER } from '../../rows/cells.js';
import { indexNames } from '../../rows/column-names.js';
import { refuseData } from '../../rows/errors.js';
import type { Examples, Splits, TableColumn } from '../../rows/examples.js';
import { requireFewColumns } from '../../rows/limits.js';
import {
  type ColumnRoles,
  labelColumnsOf,
  storedColumns,
  type TableBuilder,
  type TableInfo,
  type TableRules,
  type TableSource,
} from '../../rows/table.js';
import { askEach, survey } from '../../scan/column-facts.js';
import type { Body, Bytes } from './body.js';
import { openNpy, refusePickle } from './npy.js';
import { numbersOf, tensorExamples } from './tensor.js';

interface NpyRequest extends TableRules {
  readonly needsTargets: boolean;
  readonly signal?: AbortSignal;
}

/** Undefined if some cell would be changed by reading it, as an infinity is. */
async function mappedTable(
  { name, declared }: TableInfo,
  matrix: FileMatrix,
  { layout, categorical }: ColumnRoles,
  offsets: readonly number[],
  { signal }: NpyRequest,
): Promise<Examples | undefined> {
  const { rowCount } = matrix.array;
  const texts = new Set(categorical);
  const plain = storedColumns(layout).map(
    (column, index): TableColumn => ({
      name: layout.names[column],
      offset: offsets[index],
      words: [],
      overflows: false,
      hasMissing: false,
      isText: texts.has(column),
      declared: declared?.[offsets[index]],
    }),
  );
  const table = { matrix, columns: plain, rowCount };
  await finishInTurns(survey(table), signal);
  if (signal?.aborted) refuse('ABORTED', `Stopped while reading ${name}.`, signal.reason);
  const ranges = askEach('range', table, plain);
  if (ranges.some(({ low, high }) => Math.max(-low, high) > LARGEST_NUMBER)) return undefined;
  const stored = plain.map((column, index) => ({ ...column, hasMissing: ranges[index].hasGaps }));
  const columns = stored.slice(0, layout.features.length);
  askEach(
    'stats',
    table,
    columns.filter(({ hasMissing }) => hasMissing),
  );
  const labels = labelColumnsOf(matrix, rowCount, stored.slice(columns.length));
  const group = labels.at(layout.targets.length);
  if (group && stored[stored.length - 1].hasMissing) return undefined;
  return {
    name,
    rowCount,
    features: {
      kind: 'table',
      matrix,
      columns,
      stored,
      layout,
      isArray: true,
      fileCount: 1,
      unusualMissing: [],
    },
    targets: labels.slice(0, layout.targets.length),
    groups: group && { ...group, cells: Array.from(group.cells, String) },
    placeOf: (row) => `${name}, row ${row}`,
  };
}

async function readRows(
  body: Body,
  width: number,
  table: TableBuilder,
  columns: readonly number[],
): Promise<void> {
  const isWhole = columns.length === width && columns.every((column, offset) => column === offset);
  let first = 0;
  for await (const piece of body.pieces()) {
    const values = piece.integers ?? numbersOf(piece);
    const isFloats = values instanceof Float32Array || values instanceof Float64Array;
    for (let row = isWhole && isFloats ? table.addPlainRows(values, first) : 0; row < piece.shape[0]; row++) {
      table.addRow(first + row);
      for (let offset = 0; offset < columns.length; offset++)
        table.put(offset, values[row * width + columns[offset]]);
    }
    first += piece.shape[0];
  }
}

/**
 * A two-dimensional array is a table, whose columns are named by their indices and in which NaN is a missing
 * value. One of more dimensions holds images and no labels, so it can only be predicted.
 */
export async function openNpyRows(input: Bytes, request: NpyRequest): Promise<TableSource | Splits> {
  const name = input.path;
  const array = await openNpy(input, request.edition);
  const { shape } = array;
  if (array.isPickle) refusePickle(name);
  if (shape.length > 2 && !request.needsTargets)
    return { train: tensorExamples(await array.body().readRows(request), undefined) };
  if (shape.length !== 2) {
    refuseData(
      `${name} has the shape [${shape}], and a .npy file must be a table of two dimensions. Name images together with their labels, as in x.npy,y.npy, or save both with numpy.savez(path, x=…, y=…).`,
    );
  }
  const [rowCount, width] = shape;
  requireFewColumns(width, name);
  const body = array.body();
  const info: TableInfo = {
    name,
    names: indexNames(width),
    hasHeader: false,
    unit: 'row',
    isArray: true,
    declared: /^[iu]/.test(body.type) ? new Array(width).fill('integer') : undefined,
    progress: () => 1,
  };
  return {
    ...info,
    async mapped(roles: ColumnRoles, columns: readonly number[]): Promise<Examples | undefined> {
      const matrix = request.missingValues?.length ? undefined : body.mapped(request);
      return matrix && mappedTable(info, matrix, roles, columns, request);
    },
    read(table: TableBuilder, columns: readonly number[]): Promise<void> {
      table.expectRows(rowCount);
      return readRows(body, width, table, columns);
    },
  };
}
