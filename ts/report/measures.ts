// The numbers by which runs are compared, by their names in summary.json.
import { duration, epsilonText, loss, percent, SCORE_NAMES } from '../support/figures.js';
import { isRecord } from '../support/numbers.js';
import { byteSize, grouped, rounded } from '../support/wording.js';

/** In the order of a table's columns. A "score" is an accuracy or, for a regression, a loss. */
export const MEASURE_NAMES = {
  heldOutValidation: 'own validation score',
  heldOutValidationWeightedMean: 'weighted own validation score',
  heldOutValidationWorstTenth: 'own validation worst tenth',
  heldOutValidationSpread: 'own validation spread',
  validationAccuracy: SCORE_NAMES.validationAccuracy,
  nodeValidationAccuracy: "nodes' validation accuracy",
  validationLoss: SCORE_NAMES.validationLoss,
  nodeValidationLoss: "nodes' validation loss",
  validationAuc: 'validation AUC',
  validationF1: 'validation F1',
  validationBalancedAccuracy: 'validation balanced accuracy',
  validationR2: 'validation R²',
  heldOut: 'held-out score',
  heldOutWeightedMean: 'weighted held-out score',
  heldOutWorstTenth: 'held-out worst tenth',
  heldOutSpread: 'held-out spread',
  testAccuracy: SCORE_NAMES.testAccuracy,
  nodeTestAccuracy: "nodes' test accuracy",
  testLoss: SCORE_NAMES.testLoss,
  nodeTestLoss: "nodes' test loss",
  testAuc: SCORE_NAMES.testAuc,
  testF1: SCORE_NAMES.testF1,
  testBalancedAccuracy: SCORE_NAMES.testBalancedAccuracy,
  testR2: SCORE_NAMES.testR2,
  trainAccuracy: SCORE_NAMES.trainAccuracy,
  trainLoss: SCORE_NAMES.trainLoss,
  epsilon: 'ε',
  round: 'rounds',
  samples: 'rows',
  bytesSent: 'bytes sent',
  bytesTotal: 'total bytes',
  simulatedSeconds: 'simulated time',
} as const;
export type Measure = keyof typeof MEASURE_NAMES;
export const MEASURES = Object.keys(MEASURE_NAMES) as Measure[];

/** Whether some runs, or all of them, have a measure. */
export type HasMeasure = (measure: Measure) => boolean;

const HELD_OUT_PARTS: Readonly<Record<string, string>> = {
  '': 'mean',
  WeightedMean: 'weightedMean',
  WorstTenth: 'worstTenth',
  Spread: 'deviation',
};

export function isCost(measure: Measure): boolean {
  return /^(epsilon|round|samples|bytes|simulated)/.test(measure);
}

export function isOnValidationRows(measure: Measure): boolean {
  return /validation/i.test(measure);
}

/** Reads a measure from a summary, or from its `baseline` or `constant`. */
export function measureIn(scores: unknown, measure: Measure): number | undefined {
  const [, field = measure, part] = /^(heldOut(?:Validation)?)(.*)$/.exec(measure) ?? [];
  const whole = isRecord(scores) ? scores[field] : undefined;
  const value = part === undefined ? whole : isRecord(whole) && whole[HELD_OUT_PARTS[part]];
  return Number.isFinite(value) ? (value as number) : undefined;
}

export function unitOf(measure: Measure, hasClasses: boolean): 'accuracy' | 'loss' | 'ratio' | 'cost' {
  if (isCost(measure)) return 'cost';
  if (measure.startsWith('heldOut')) return hasClasses ? 'accuracy' : 'loss';
  return measure.endsWith('Accuracy') ? 'accuracy' : measure.endsWith('Loss') ? 'loss' : 'ratio';
}

export function measureText(measure: Measure, value: number, hasClasses: boolean = true): string {
  if (measure.startsWith('bytes')) return byteSize(value);
  if (measure === 'epsilon') return epsilonText(value);
  if (measure === 'simulatedSeconds') return duration(value);
  if (measure === 'round' || measure === 'samples') return value < 1000 ? rounded(value, 3) : grouped(value);
  const unit = unitOf(measure, hasClasses);
  return unit === 'accuracy' ? percent(value) : unit === 'loss' ? loss(value) : value.toFixed(4);
}

/** Negative if `a` is the better. */
export function compareBy(measure: Measure, a: number, b: number, hasClasses: boolean): number {
  const unit = unitOf(measure, hasClasses);
  return (unit === 'accuracy' || unit === 'ratio') && !measure.endsWith('Spread') ? b - a : a - b;
}

/** The measure on validation rows that stands in for a score. Where some run lacks it, the accuracy or the loss does. */
export function validationTwin(score: Measure, isCommon: HasMeasure): Measure {
  const twin = isOnValidationRows(score)
    ? score
    : (score
        .replace(/^(test|train)/, 'validation')
        .replace('Test', 'Validation')
        .replace('heldOut', 'heldOutValidation') as Measure);
  if (isCommon(twin)) return twin;
  return /Loss|Auc|R2/.test(score) || !isCommon('validationAccuracy')
    ? 'validationLoss'
    : 'validationAccuracy';
}

/** The score that matters most among those that all the runs have. It is on validation rows, if they have any. */
export function mainScore(isCommon: HasMeasure): Measure {
  const score =
    (['heldOut', 'testAccuracy', 'testLoss', 'trainAccuracy'] as const).find(isCommon) ?? 'trainLoss';
  if (!isCommon('validationLoss')) return score;
  return validationTwin(score === 'heldOut' ? score : 'testAccuracy', isCommon);
}

/** Picks a table's measures: those that some run has, less minor ones unless they are `wanted`. */
export function columnsFor(
  isPresent: HasMeasure,
  wanted: readonly Measure[],
  mixesProtocols: boolean,
): Measure[] {
  const [hasHeldOut, hasValidation] = [isPresent('heldOut'), isPresent('validationLoss')];
  // Columns for further rows take the room of the loss and of the counts of bytes, so that a table fits a page.
  const [isCrowded, isFull] = [hasHeldOut || hasValidation, hasHeldOut && hasValidation];
  const isMajor: Partial<Record<Measure, boolean>> = {
    heldOut: true,
    heldOutWorstTenth: true,
    testAccuracy: true,
    nodeTestAccuracy: !hasHeldOut,
    testLoss: !(isCrowded && isPresent('testAccuracy')),
    nodeTestLoss: !hasHeldOut && !isPresent('nodeTestAccuracy'),
    trainAccuracy: !hasHeldOut && !isPresent('testLoss'),
    trainLoss: !hasHeldOut && !isPresent('testLoss'),
    bytesSent: !(mixesProtocols ? isCrowded : isFull),
    bytesTotal: mixesProtocols && !isFull,
    simulatedSeconds: true,
    epsilon: true,
  };
  return MEASURES.filter((measure) => isPresent(measure) && (wanted.includes(measure) || isMajor[measure]));
}
