import { allRows, labelledRows } from '../data/preprocess/evaluation-rows.js';
import type { Label } from '../data/rows/examples.js';
import type { ModelType } from '../model/architecture.js';
import { encodeModel, type ModelContents } from '../model/files/model-file.js';
import { requireKnownKeys, requirePath } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { FileKinds } from '../support/file-kinds.js';
import { writeOutput } from '../support/output.js';
import { type Warning, warnThrough } from '../support/warnings.js';
import { answerOf, outputsOf, type Prediction, probabilitiesOf } from './answers.js';
import { evaluate, type ModelEvaluation } from './evaluate.js';
import { examplesToEvaluate, examplesToPredict, type LabelledRows, type RawRows } from './raw-rows.js';

export type { LabelledRows, RawRows } from './raw-rows.js';

export interface PredictOptions {
  /** Called with warnings about missing values that were filled in, and about categories that training never saw. */
  readonly onWarning?: (warning: Warning) => void;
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

  /**
   * Scores the model on rows that hold their targets too, as `localsgd evaluate` does.
   *
   * @example model.evaluate(await readTable('test.csv')).auc
   * @example model.evaluate({ x: [[5.1, 3.5, 1.4, 0.2]], y: ['setosa'] }).accuracy
   */
  evaluate(rows: LabelledRows, options: PredictOptions = {}): ModelEvaluation {
    requireKnownKeys('evaluate', options, ['onWarning']);
    const warn = warnThrough(options.onWarning);
    const examples = examplesToEvaluate(rows, this.contents, warn);
    return evaluate(this.contents, labelledRows(examples, this.contents.preprocessing, warn), warn);
  }

  /** Writes a safetensors file that `loadModel` opens. */
  async save(path: string): Promise<void> {
    requirePath("A model's path", path);
    await writeOutput({ path, kind: FileKinds.model }, this.encode());
  }

  /** Writes an ONNX file that answers raw rows as `predict` does. */
  async exportOnnx(path: string, options: PredictOptions = {}): Promise<void> {
    requireKnownKeys('exportOnnx', options, ['onWarning']);
    requirePath("An ONNX file's path", path);
    const { exportOnnx } = await import('../model/onnx/write/export.js');
    await exportOnnx(this.contents, path, warnThrough(options.onWarning));
  }

  /** @internal */
  encode(): Iterable<Uint8Array> {
    return encodeModel(this.contents);
  }

  private outputsFor(rows: RawRows, options: PredictOptions): Iterable<Float64Array> {
    requireKnownKeys('predict', options, ['onWarning']);
    const warn = warnThrough(options.onWarning);
    const examples = examplesToPredict(rows, this.contents, warn);
    return outputsOf(this.contents, allRows(examples, this.contents.preprocessing, warn), warn);
  }
}
