// Runs a model on raw rows, and turns its outputs into predictions.

import { sigmoid } from '../backend/js/ops/activation.js';
import { argmax, softmax } from '../backend/js/ops/loss.js';
import { encoderFor } from '../data/preprocess/encoder.js';
import type { Preprocessing } from '../data/preprocess/preprocessing.js';
import { recipeFor } from '../data/preprocess/recipe.js';
import { isMostlyZeros } from '../data/preprocess/table-encoder.js';
import type { Examples, Label } from '../data/rows/examples.js';
import { activationCount } from '../model/estimates.js';
import type { ModelContents } from '../model/files/model-file.js';
import { type ModelShape, shapeOf } from '../model/shape.js';
import { range } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { openPredictor, predictsNatively } from './predictor.js';

/** A label, a value, or the values of a regression with several targets. */
export type Prediction = Label | number[];

const ROWS_AT_ONCE = 256;
const VALUES_AT_ONCE = 1 << 22;

export function modelShape({ architecture, preprocessing }: ModelContents): ModelShape {
  return shapeOf(architecture, [], { image: preprocessing.image });
}

/**
 * Yields each row's logits, or its values before they are unscaled. Bad rows are refused at the call, not
 * during iteration.
 */
export function outputsOf(model: ModelContents, examples: Examples, warn: Warn): Iterable<Float64Array> {
  const { weights, preprocessing } = model;
  const shape = modelShape(model);
  const { inputs, outputs } = shape;
  const isNative = predictsNatively(shape);
  const isSparse = !isNative && isMostlyZeros(preprocessing, inputs);
  const encode = encoderFor(recipeFor(examples, preprocessing, inputs, warn), isSparse);
  const valuesEach =
    (isNative ? outputs : activationCount(shape)) +
    (isSparse || examples.features.kind === 'sparse' ? 0 : inputs);
  const step = Math.min(ROWS_AT_ONCE, Math.ceil(VALUES_AT_ONCE / valuesEach));
  function* rows(): Generator<Float64Array> {
    const predictor = openPredictor(shape, weights, step);
    try {
      for (let first = 0; first < examples.rowCount; first += step) {
        const values = predictor.run(encode(range(Math.min(step, examples.rowCount - first), first)));
        for (let at = 0; at < values.length; at += outputs) yield values.subarray(at, at + outputs);
      }
    } finally {
      predictor.close();
    }
  }
  return rows();
}

function valuesOf({ targetScaling }: Preprocessing, outputs: Float64Array): number[] {
  return Array.from(outputs, (value, o) =>
    targetScaling ? value * targetScaling.scale[o] + targetScaling.mean[o] : value,
  );
}

export function answerOf(preprocessing: Preprocessing, outputs: Float64Array): Prediction {
  if (preprocessing.classes) return preprocessing.classes[argmax(outputs, 0, outputs.length)];
  const values = valuesOf(preprocessing, outputs);
  return values.length === 1 ? values[0] : values;
}

export function probabilitiesOf(logits: Float64Array): number[] {
  if (logits.length === 1) return [sigmoid(-logits[0]), sigmoid(logits[0])];
  const probabilities = logits.slice();
  softmax(probabilities, 0, probabilities.length);
  return [...probabilities];
}
