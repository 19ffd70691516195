// Scores a saved model on labelled rows.
import { encodeKnownTargets, UNSEEN, unseenCounts } from '../data/preprocess/targets.js';
import { refuseData } from '../data/rows/errors.js';
import type { Examples } from '../data/rows/examples.js';
import type { ModelContents } from '../model/files/model-file.js';
import { sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { modelShape, outputsOf } from './answers.js';
import { type Evaluation, Scorer } from './scorer.js';

export interface ModelEvaluation extends Evaluation {
  /**
   * What the best constant answer for these very rows scores: the share of each class, predicting the commonest,
   * or the mean of each target.
   */
  readonly constant: Omit<Evaluation, 'rows' | 'confusion'>;
}

export function evaluate(model: ModelContents, examples: Examples, warn: Warn): ModelEvaluation {
  const { preprocessing } = model;
  const { targetNames, classes } = preprocessing;
  const targets = encodeKnownTargets(examples, targetNames, classes, warn);
  const unseen = classes ? unseenCounts(examples, targets) : [];
  const scorer = new Scorer(
    preprocessing,
    modelShape(model).outputs,
    examples.rowCount - sum(unseen),
    unseen,
  );
  let row = 0;
  for (const outputs of outputsOf(model, examples, warn)) {
    if (!outputs.every(Number.isFinite))
      refuseData(`${examples.placeOf(row)}: the model's output is not finite, so it cannot be scored.`);
    const own = targets.subarray(row * targetNames.length, ++row * targetNames.length);
    if (classes && own[0] === UNSEEN) scorer.addUnseen(outputs);
    else scorer.add(outputs, own);
  }
  const { rows: _, ...constant } = scorer.constant(scorer.bestConstant());
  return { ...scorer.finish(), constant };
}
