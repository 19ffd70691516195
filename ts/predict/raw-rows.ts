// Reads the rows that a program gives to a model, by the rules that the commands have for a file.
import {
  type ArrayData,
  examplesFromArrays,
  flattenRows,
  formOfRows,
  type Rows,
} from '../data/dataset/arrays.js';
import { Dataset } from '../data/dataset/dataset.js';
import { headOf, isListedFirst, type TableHead } from '../data/dataset/table-heads.js';
import { isList, type PlacedRecord, RecordColumns, SAMPLE_RECORDS } from '../data/formats/records.js';
import { rolesForModel } from '../data/preprocess/evaluation-rows.js';
import { cellRulesOf, type TableEncoding } from '../data/preprocess/preprocessing.js';
import { matchColumns } from '../data/rows/column-names.js';
import { refuseData } from '../data/rows/errors.js';
import { arrayExamples, type Examples, type Label } from '../data/rows/examples.js';
import { product } from '../data/rows/image.js';
import { storedColumns, TableBuilder, type TableInfo } from '../data/rows/table.js';
import type { ModelContents } from '../model/files/model-file.js';
import { refuseArgument } from '../support/arguments.js';
import { isRecord } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { show } from '../support/wording.js';

type Cells = readonly (Label | boolean | null | undefined)[];

/**
 * The rows to predict for. A model that was trained on a table also takes text and missing values, in arrays
 * or in objects keyed by column name.
 */
export type RawRows = Rows | readonly Cells[] | readonly object[] | Dataset<unknown>;

/** Rows with their targets: a table's rows with all their columns, items of `{ x, y }`, or arrays. */
export type LabelledRows = readonly Cells[] | readonly object[] | Dataset<unknown> | ArrayData;

/** The items of an array or a dataset. Each is read once, since a lazy map may be slow, or random. */
class Items {
  readonly name: string;
  readonly length: number;
  readonly first: unknown;
  /** How many items show the columns. A dataset's need not fit in memory at once. */
  readonly sampleSize: number;
  private readonly source: readonly unknown[] | Dataset<unknown>;

  constructor(source: readonly unknown[] | Dataset<unknown>) {
    this.name = source instanceof Dataset ? 'the dataset' : 'rows';
    this.length = source.length;
    this.first = source.at(0);
    this.sampleSize = source instanceof Dataset ? SAMPLE_RECORDS : source.length;
    this.source = source;
  }

  records(from: number, most: number): PlacedRecord[] {
    return Array.from({ length: Math.min(most, this.length - from) }, (_, index) => {
      const place = from + index;
      return { value: place === 0 ? this.first : this.source.at(place), place };
    });
  }

  all(): unknown[] {
    return this.records(0, this.length).map(({ value }) => value);
  }
}

function itemsOf(rows: unknown): Items | undefined {
  return (rows instanceof Dataset || Array.isArray(rows)) && rows.length > 0 ? new Items(rows) : undefined;
}

/** Whether the items are `{ x, y }`, and not the rows of a table whose column `x` held lists. */
function areExamples({ first }: Items, table: TableEncoding | undefined): boolean {
  return isRecord(first) && isList(first.x) && !table?.columns.includes('x.0');
}

function fieldOf(items: readonly unknown[], field: 'x' | 'y'): unknown[] {
  return items.map((item) => (item as Record<string, unknown> | undefined)?.[field]);
}

/** The items' columns in their own order, and whether they have names to be matched by. */
function headFor({ name, first }: Items, found: TableHead, table: TableEncoding | undefined): TableHead {
  const noted = headOf(first);
  if (noted?.names.length === found.names.length) {
    // Training on a dataset takes its keys as names, even where they only number a file's columns.
    const hasChosenColumns =
      table?.hasHeader &&
      table.columns.length < noted.names.length &&
      table.columns.every((column) => noted.names.includes(column));
    return hasChosenColumns ? found : noted;
  }
  const moved = found.names.find(isListedFirst);
  const areIndices = (): boolean =>
    found.names.every((key, at) => key === String(at) || table?.columns[Number(key)] === key);
  if (!table?.hasHeader && moved !== undefined && !areIndices())
    refuseData(
      `The training data had no column names, so those of ${name} would be matched by position, but an object does not keep the place of a key such as ${show(moved)}. Give each row as an array.`,
    );
  return found;
}

function tableOf(items: Items, model: ModelContents, needsTargets: boolean, warn: Warn): Examples {
  const { name, length, sampleSize } = items;
  const { preprocessing, architecture } = model;
  const sample = items.records(0, sampleSize);
  const found = new RecordColumns(sample, name, 'row');
  const { names, hasHeader } = headFor(items, found, preprocessing.table);
  let added = length;
  const info: TableInfo = {
    name,
    names,
    hasHeader,
    hasNulls: true,
    unit: 'row',
    progress: () => added / length,
  };
  const known = rolesForModel(preprocessing, product(architecture.input), needsTargets, warn);
  const { layout, categorical } = typeof known === 'function' ? known(info) : known;
  const matched = typeof known === 'function' ? storedColumns(layout) : matchColumns(layout, info, warn);
  const indexOf = new Map(found.names.map((column, index) => [column, index]));
  const columns =
    names === found.names ? matched : matched.map((column) => indexOf.get(names[column]) as number);
  const table = new TableBuilder(layout, categorical, cellRulesOf(preprocessing));
  table.begin(info, columns);
  for (let from = 0; from < length; from += sampleSize) {
    added = Math.min(from + sampleSize, length);
    found.addTo(table, columns, from === 0 ? sample : items.records(from, sampleSize));
  }
  found.warnOfMore(warn);
  return table.finish(name);
}

export function examplesToPredict(rows: RawRows, model: ModelContents, warn: Warn): Examples {
  const { table } = model.preprocessing;
  const width = table?.features.length ?? product(model.architecture.input);
  const numbers = (values: unknown, name: string): Examples =>
    arrayExamples(
      name,
      flattenRows(values as Rows, width, name),
      width,
      [],
      formOfRows(values as Rows, width),
    );
  const items = itemsOf(rows);
  if (!items) return numbers(rows instanceof Dataset ? [] : rows, 'rows');
  if (areExamples(items, table)) return numbers(fieldOf(items.all(), 'x'), 'x');
  if (table) return tableOf(items, model, false, warn);
  if (Array.isArray(rows)) return numbers(rows, items.name);
  const { first } = items;
  const areInputs = isList(first) && first.length === width && typeof first[0] === 'number';
  return areInputs ? numbers(items.all(), items.name) : tableOf(items, model, false, warn);
}

export function examplesToEvaluate(rows: LabelledRows, model: ModelContents, warn: Warn): Examples {
  if (!(rows instanceof Dataset || Array.isArray(rows))) {
    if (isRecord(rows) && 'x' in rows) return examplesFromArrays(rows as ArrayData);
    refuseArgument(
      `evaluate needs a Dataset, an array of rows with their targets, or { x, y }; got ${show(rows)}.`,
    );
  }
  const items = itemsOf(rows) ?? refuseData('There are no rows to evaluate on.');
  if (!areExamples(items, model.preprocessing.table)) return tableOf(items, model, true, warn);
  const all = items.all();
  return examplesFromArrays({ x: fieldOf(all, 'x'), y: fieldOf(all, 'y') } as ArrayData);
}
