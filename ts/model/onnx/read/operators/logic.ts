// Comparisons and choices. Of values that are no constants, a truth value is 1 or 0, and a choice is a weighted sum.
import { add, map, multiply, subtract } from '../algebra/arithmetic.js';
import type { Draft } from '../draft.js';
import { isConstant, type Value } from '../values.js';
import type { Operator, Operators } from './call.js';
import { folding } from './constants.js';

type OfValues = (draft: Draft, ...values: Value[]) => Value;

const not: OfValues = (draft, x) => map(draft, x, 'affine', -1, 1);
const greater: OfValues = (draft, a, b) => map(draft, subtract(draft, a, b), 'step');

function logical(
  count: number,
  ofNumbers: (...numbers: number[]) => number | boolean,
  ofValues: OfValues,
): Operator {
  return (call) => {
    const inputs = Array.from({ length: count }, (_, index) => call.input(index));
    return inputs.every(isConstant)
      ? folding(count, ofNumbers, count < 3)(call)
      : ofValues(call.draft, ...inputs);
  };
}

export const LOGIC_OPERATORS: Operators = {
  Greater: logical(2, (a, b) => a > b, greater),
  Less: logical(
    2,
    (a, b) => a < b,
    (draft, a, b) => greater(draft, b, a),
  ),
  GreaterOrEqual: logical(
    2,
    (a, b) => a >= b,
    (draft, a, b) => not(draft, greater(draft, b, a)),
  ),
  LessOrEqual: logical(
    2,
    (a, b) => a <= b,
    (draft, a, b) => not(draft, greater(draft, a, b)),
  ),
  Not: logical(1, (a) => !a, not),
  And: logical(2, (a, b) => a && b, multiply),
  Or: logical(
    2,
    (a, b) => a || b,
    (draft, a, b) => map(draft, add(draft, a, b), 'step'),
  ),
  Where: logical(
    3,
    (condition, a, b) => (condition ? a : b),
    (draft, condition, a, b) =>
      add(draft, multiply(draft, condition, a), multiply(draft, not(draft, condition), b)),
  ),
};
