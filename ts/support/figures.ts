// Formats durations and scores, the same way in the terminal and in reports.
import { rounded } from './wording.js';

export function duration(seconds: number): string {
  if (seconds < 1e-3) return `${rounded(seconds * 1e6, 3)} µs`;
  if (seconds < 1) return `${rounded(seconds * 1e3, 3)} ms`;
  if (seconds < 100) return `${rounded(seconds, seconds < 10 ? 2 : 3)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${rounded(seconds / 3600, 2)} h`;
}

export function percent(fraction: number): string {
  return `${(100 * fraction).toFixed(2)}%`;
}

/** Formats a loss with a fixed number of digits, so that a column of losses lines up. */
export function loss(value: number): string {
  return value >= 1e5 && value < 1e9 ? value.toFixed(0) : value.toPrecision(5);
}

/** Formats an ε with four digits. It rounds up, since ε is a bound. */
export function epsilonText(epsilon: number): string {
  if (epsilon === Infinity) return '∞';
  const nearest = Number(epsilon.toPrecision(4));
  const unit = 10 ** (Math.floor(Math.log10(epsilon)) - 3);
  return rounded(nearest < epsilon ? nearest + unit : nearest, 4);
}

export const SCORE_NAMES = {
  testAccuracy: 'test accuracy',
  testLoss: 'test loss',
  trainAccuracy: 'train accuracy',
  trainLoss: 'train loss',
  validationAccuracy: 'validation accuracy',
  validationLoss: 'validation loss',
  testAuc: 'test AUC',
  testF1: 'test F1',
  testBalancedAccuracy: 'test balanced accuracy',
  testR2: 'test R²',
} as const;

/** In the order in which tables show them. */
export const TEST_MEASURES = [
  'testAccuracy',
  'testBalancedAccuracy',
  'testAuc',
  'testF1',
  'testR2',
  'testLoss',
] as const;

/** Formats a score as its field's name calls for. */
export function scoreText(field: string, value: number | undefined): string {
  if (value === undefined) return '–';
  if (/(auc|f1|r2)$/i.test(field)) return Math.abs(value) < 100 ? value.toFixed(4) : value.toPrecision(5);
  return field.endsWith('Accuracy') ? percent(value) : loss(value);
}
