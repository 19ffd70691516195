// The nodes that turn raw rows into a model's input, as ts/data/preprocess does: gaps, one-hot columns and scaling.
import type { FeatureColumn, Preprocessing, TableEncoding } from '../../../data/preprocess/preprocessing.js';
import { LARGEST_NUMBER } from '../../../data/rows/cells.js';
import type { Label } from '../../../data/rows/examples.js';
import { product, storedSizes } from '../../../data/rows/image.js';
import { parseDecimal, range } from '../../../support/numbers.js';
import type { Shape } from '../../architecture.js';
import { DataType } from '../messages.js';
import { type GraphWriter, ML_DOMAIN } from './graph.js';

/** Past this, float32 cannot tell a whole number from the next. */
const LARGEST_EXACT = 2 ** 24;

/** Whether a column's cells must come as text. Numbers must too, where float32 would mix them up. */
function takesText(feature: FeatureColumn): boolean {
  if (feature.kind === 'number') return false;
  const { categories } = feature;
  const areFloats = categories.every((label) => typeof label === 'number' && Math.abs(label) < LARGEST_EXACT);
  return (
    !areFloats || new Set(categories.map((label) => Math.fround(label as number))).size < categories.length
  );
}

/** The usual ways in which a file spells a category. ONNX has no operator that would bring any text to one form. */
function spellingsOf(label: Label): string[] {
  const text = String(label);
  if (/^(true|false)$/.test(text)) return [text, text.toUpperCase(), text[0].toUpperCase() + text.slice(1)];
  return /^-?\d+$/.test(text)
    ? [text, `${text}.0`]
    : [text, text.normalize('NFD'), text.replaceAll(' ', '\u00a0')];
}

function oneHot(g: GraphWriter, cells: string, categories: string): string {
  return g.node('Cast', [g.node('Equal', [cells, categories])], { to: DataType.float });
}

function encodeText(g: GraphWriter, cells: string, categories: readonly Label[]): string {
  const spelled = categories.flatMap((label, index) =>
    spellingsOf(label).map((text): [string, number] => [text, index]),
  );
  // A category's own spelling wins over another's variant.
  const indexOf = new Map([
    ...spelled,
    ...categories.map((label, index): [string, number] => [String(label), index]),
  ]);
  const table = {
    keys_strings: { strings: [...indexOf.keys()] },
    values_int64s: [...indexOf.values()],
    default_int64: -1,
  };
  return oneHot(
    g,
    g.node('LabelEncoder', [cells], table, ML_DOMAIN),
    g.integers([...range(categories.length)]),
  );
}

function fillGaps(
  g: GraphWriter,
  cells: string,
  fills: readonly number[],
  { missingValues = [] }: TableEncoding,
): string {
  const isNumber = g.node('LessOrEqual', [g.node('Abs', [cells]), g.float(LARGEST_NUMBER)]);
  const isPresent = missingValues
    .map(parseDecimal)
    .filter(Number.isFinite)
    .reduce(
      (own, code) => g.node('And', [own, g.node('Not', [g.node('Equal', [cells, g.float(code)])])]),
      isNumber,
    );
  return g.node('Where', [isPresent, cells, g.floats(fills)]);
}

/** @param cellsOf Gives some neighbouring features, by their indices, as one array. */
function encodeTable(
  g: GraphWriter,
  table: TableEncoding,
  cellsOf: (first: number, end: number) => string,
): string {
  const { features } = table;
  const parts: string[] = [];
  for (let first = 0, end = 1; first < features.length; first = end++) {
    const feature = features[first];
    if (feature.kind === 'number') {
      while (features[end]?.kind === 'number') end++;
      const fills = features.slice(first, end).map((each) => (each.kind === 'number' ? each.fill : 0));
      parts.push(fillGaps(g, cellsOf(first, end), fills, table));
    } else if (feature.categories.length > 0) {
      const [cells, { categories }] = [cellsOf(first, end), feature];
      parts.push(
        takesText(feature)
          ? encodeText(g, cells, categories)
          : oneHot(g, cells, g.floats(categories as number[])),
      );
    }
  }
  return parts.length > 1 ? g.node('Concat', parts, { axis: 1 }) : parts[0];
}

/** Declares the graph's inputs, and gives the flat rows with their gaps filled and their categories encoded. */
function encodedRows(g: GraphWriter, { table, image }: Preprocessing, inputs: number): string {
  if (table?.features.some(takesText)) {
    const columns = table.features.map((feature) =>
      g.input(table.columns[feature.column], takesText(feature) ? DataType.string : DataType.float, [1]),
    );
    return encodeTable(g, table, (first, end) =>
      end - first > 1 ? g.node('Concat', columns.slice(first, end), { axis: 1 }) : columns[first],
    );
  }
  const width = table?.features.length ?? inputs;
  const given = g.input('input', DataType.float, image ? storedSizes(image) : [width]);
  const rows = image ? g.reshape(given, [width]) : given;
  if (!table) return rows;
  return encodeTable(g, table, (first, end) =>
    end - first === width
      ? rows
      : g.node('Slice', [rows, ...[first, end, 1].map((bound) => g.integers([bound]))]),
  );
}

/** Gives rows of the shape `input`, as the model takes them. */
export function writeInputs(g: GraphWriter, preprocessing: Preprocessing, input: Shape): string {
  const { featureScaling: scaling, image } = preprocessing;
  g.scope = 'preprocessing';
  const encoded = encodedRows(g, preprocessing, product(input));
  const numbers = (values: readonly number[]): string =>
    values.every((value) => value === values[0]) ? g.float(values[0]) : g.floats(values);
  const rows = scaling
    ? g.node('Div', [g.node('Sub', [encoded, numbers(scaling.mean)]), numbers(scaling.scale)])
    : encoded;
  if (input.length === 1) return rows;
  if (!image?.channelsLast) return g.reshape(rows, input);
  return g.node('Transpose', [g.reshape(rows, storedSizes(image))], {
    perm: [0, input.length, ...range(input.length - 1, 1)],
  });
}
