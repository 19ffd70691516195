// The numbers by which runs are compared, by their names in summary.json.
import { duration, SCORE_NAMES, scoreText } from '../support/figures.js';
import { byteSize, grouped, rounded } from '../support/wording.js';
import { SCORES } from './content.js';

export const MEASURE_NAMES = {
  testAccuracy: SCORE_NAMES.testAccuracy,
  nodeTestAccuracy: "nodes' test accuracy",
  testLoss: SCORE_NAMES.testLoss,
  nodeTestLoss: "nodes' test loss",
  trainAccuracy: SCORE_NAMES.trainAccuracy,
  trainLoss: SCORE_NAMES.trainLoss,
  round: 'rounds',
  samples: 'rows',
  bytesSent: 'bytes sent',
  bytesTotal: 'total bytes',
  simulatedSeconds: 'simulated time',
} as const;
export type Measure = keyof typeof MEASURE_NAMES;
export const MEASURES = Object.keys(MEASURE_NAMES) as Measure[];

export function measureText(measure: Measure, value: number): string {
  if (measure.startsWith('bytes')) return byteSize(value);
  if (measure === 'simulatedSeconds') return duration(value);
  if (measure === 'round' || measure === 'samples') return value < 1000 ? rounded(value, 3) : grouped(value);
  return scoreText(measure, value);
}

/** Negative if `a` is the better. */
export function compareBy(measure: Measure, a: number, b: number): number {
  return measure.endsWith('Accuracy') ? b - a : a - b;
}

/** The first of SCORES, which are in order of preference, that all the runs have. */
export function mainScore(isCommon: (measure: Measure) => boolean): Measure {
  return SCORES.find(isCommon) ?? 'trainLoss';
}

/** Picks a table's measures: those that some run has, less minor ones unless they are `wanted`. */
export function columnsFor(
  isPresent: (measure: Measure) => boolean,
  wanted: readonly Measure[],
  mixesProtocols: boolean,
): Measure[] {
  const isMinor = (measure: Measure): boolean =>
    ['round', 'samples'].includes(measure) ||
    (measure === 'bytesTotal' && !mixesProtocols) ||
    (measure.startsWith('train') && isPresent('testLoss')) ||
    (measure === 'nodeTestLoss' && isPresent('nodeTestAccuracy'));
  return MEASURES.filter((measure) => isPresent(measure) && (wanted.includes(measure) || !isMinor(measure)));
}
