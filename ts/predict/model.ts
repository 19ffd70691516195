import { flattenRows, formOfRows, type Rows } from '../data/dataset/arrays.js';
import { RecordColumns } from '../data/formats/records.js';
import { allRows } from '../data/preprocess/evaluation-rows.js';
import {
  categoryColumns,
  cellRulesOf,
  layoutOf,
  type TableEncoding,
} from '../data/preprocess/preprocessing.js';
import { matchColumns } from '../data/store/column-names.js';
import type { CellRules } from '../data/store/edition.js';
import { arrayExamples, type Examples, type Label } from '../data/store/examples.js';
import { product } from '../data/store/image.js';
import { TableBuilder } from '../data/store/table.js';
import type { ModelType } from '../model/architecture.js';
import { encodeModel, type ModelContents } from '../model/files/model-file.js';
import { requireKnownKeys, requirePath } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { FileKinds } from '../support/file-kinds.js';
import { writeOutput } from '../support/output.js';
import { type Warn, type Warning, warnThrough } from '../support/warnings.js';
import { answerOf, outputsOf, type Prediction, probabilitiesOf } from './answers.js';

/**
 * The rows to predict for. A model that was trained on a table also takes text and missing values, in arrays
 * or in objects keyed by column name.
 */
export type RawRows = Rows | readonly (readonly (Label | boolean | null | undefined)[])[] | readonly object[];

export interface PredictOptions {
  /** Called with warnings about missing values that were filled in, and about categories that training never saw. */
  readonly onWarning?: (warning: Warning) => void;
}

function tableOf(rows: readonly unknown[], encoding: TableEncoding, rules: CellRules, warn: Warn): Examples {
  const records = Array.from(rows, (value, place) => ({ value, place }));
  const found = new RecordColumns(records, 'rows', 'row');
  const head = {
    name: 'rows',
    names: found.names,
    hasHeader: found.hasHeader,
    hasNulls: true,
    unit: 'row',
    progress: () => 1,
  } as const;
  const layout = layoutOf(encoding, false);
  const table = new TableBuilder(layout, categoryColumns(encoding), rules);
  const columns = matchColumns(layout, head, warn);
  table.begin(head, columns);
  found.addTo(table, columns, records);
  return table.finish('rows');
}

/** A trained model with its preprocessing, so that it takes raw rows and predicts in the target's own units. */
export class Model {
  private readonly contents: ModelContents;

  /** @internal */
  constructor(contents: ModelContents) {
    this.contents = contents;
  }

  get type(): ModelType {
    return this.contents.architecture.type;
  }

  /** The columns that a row must hold, in order; undefined unless the model was trained on a table. */
  get features(): readonly string[] | undefined {
    const { table } = this.contents.preprocessing;
    return table?.features.map(({ column }) => table.columns[column]);
  }

  /** The class labels, in the order that `predictProbabilities` uses; undefined for a regression. */
  get classes(): readonly Label[] | undefined {
    return this.contents.preprocessing.classes?.slice();
  }

  /**
   * A copy of all parameters as one vector: for each layer the weight in PyTorch's shape, then the bias, then a
   * batch norm's running mean and variance. They apply to rows that are already encoded and scaled.
   */
  get weights(): Float32Array {
    return this.contents.weights.slice();
  }

  /**
   * Predicts a label for each row or, for a regression, its value or values.
   *
   * @example model.predict([[5.1, 3.5, 1.4, 0.2]]) // ['setosa']
   * @example model.predict([{ island: 'Dream', mass: 3700, sex: null }]) // ['Adelie']
   */
  predict(rows: RawRows, options: PredictOptions = {}): Prediction[] {
    return Array.from(this.outputsFor(rows, options), (outputs) =>
      answerOf(this.contents.preprocessing, outputs),
    );
  }

  /** For each row, the probability of each of `classes`. */
  predictProbabilities(rows: RawRows, options: PredictOptions = {}): number[][] {
    if (!this.contents.preprocessing.classes) {
      throw new LocalSgdError('INVALID_ARGUMENT', 'A regression has no class probabilities; use predict.');
    }
    return Array.from(this.outputsFor(rows, options), probabilitiesOf);
  }

  /** Writes a safetensors file that `loadModel` opens. */
  async save(path: string): Promise<void> {
    requirePath("A model's path", path);
    await writeOutput({ path, kind: FileKinds.model }, this.encode());
  }

  /** @internal */
  encode(): Iterable<Uint8Array> {
    return encodeModel(this.contents);
  }

  private outputsFor(rows: RawRows, options: PredictOptions): Iterable<Float64Array> {
    requireKnownKeys('predict', options, ['onWarning']);
    const warn = warnThrough(options.onWarning);
    const { preprocessing, architecture } = this.contents;
    const { table } = preprocessing;
    const width = table?.features.length ?? product(architecture.input);
    const examples =
      table && Array.isArray(rows) && rows.length > 0
        ? tableOf(rows, table, cellRulesOf(preprocessing), warn)
        : arrayExamples(
            'rows',
            flattenRows(rows as Rows, width, 'rows'),
            width,
            [],
            formOfRows(rows as Rows, width),
          );
    return outputsOf(this.contents, allRows(examples, preprocessing, warn), warn);
  }
}
