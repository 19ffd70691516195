// The stages that work on scalars alone.
import { applyFunction } from '../../plan/functions.js';
import { nodeAt, type Operand, valueAt } from '../../plan/operands.js';
import type { Stage } from '../../plan/stages.js';

export function calculate(scalars: Float64Array, stage: Stage<'calculate'>): void {
  const { cohort, fn, target, first, second, third } = stage;
  for (let position = 0; position < cohort.count; position++) {
    const node = nodeAt(cohort, position);
    const read = (operand: Operand): number | undefined => scalars[valueAt(operand, position, node)];
    const a = scalars[valueAt(first, position, node)];
    scalars[valueAt(target, position, node)] = applyFunction(fn, a, read(second), read(third));
  }
}

const FOLDS = {
  sum: { fn: 'add', start: 0 },
  min: { fn: 'min', start: Number.POSITIVE_INFINITY },
  max: { fn: 'max', start: Number.NEGATIVE_INFINITY },
} as const;

export function reduce(scalars: Float64Array, { operation, reductions }: Stage<'reduce'>): void {
  const { fn, start } = FOLDS[operation];
  for (const { sources, coefficients, target } of reductions) {
    let result: number = start;
    for (let i = 0; i < sources.length; i++)
      result = applyFunction(fn, result, coefficients[i] * scalars[sources[i]]);
    scalars[target] = result;
  }
}
