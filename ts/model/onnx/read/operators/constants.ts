// The operators that work out shapes and indices. They take constants only, and are done as the file is read.
import { product } from '../../../../data/rows/image.js';
import { LayerProblem } from '../../../layers/kind.js';
import { foldAll } from '../algebra/arithmetic.js';
import { constant, Known } from '../known.js';
import { knownOf } from '../tensors.js';
import type { Call, Operator, Operators } from './call.js';

function integers(values: readonly number[]): Known {
  return new Known([values.length], true, values);
}

/** An operator of `count` constants, whose result has the type of the last, or is a truth value. */
export function folding(
  count: number,
  of: (...numbers: number[]) => number | boolean,
  isTest: boolean = false,
): Operator {
  return (call) => {
    const parts = Array.from({ length: count }, (_, index) => call.constant(index));
    return foldAll(call.draft, parts, isTest || parts[count - 1].isInteger, (...numbers) =>
      Number(of(...numbers)),
    );
  };
}

function tensorIn(call: Call): Known | undefined {
  const tensor = call.attribute('value')?.t;
  if (tensor?.externalData.length)
    throw new LayerProblem('has its value in a side file, as only an initializer may');
  return tensor && knownOf(tensor);
}

export const CONSTANT_OPERATORS: Operators = {
  Constant(call) {
    const name = call.node.attribute[0]?.name ?? '';
    const [, type, isList] = /^value_(int|float)(s?)$/.exec(name) ?? [];
    const numbers = type ? call.required(name) : undefined;
    const value = numbers
      ? new Known(isList ? [numbers.length] : [], type === 'int', numbers)
      : tensorIn(call);
    if (!value || product(value.dims) !== value.values.length)
      throw new LayerProblem('needs numbers as its value');
    return value;
  },
  ConstantOfShape(call) {
    const { values, isInteger } = tensorIn(call) ?? constant(0);
    return call.draft.fold(call.required('shape', 0), isInteger, () => values[0]);
  },
  Range(call) {
    const [start, limit, step] = ['start', 'limit', 'delta'].map(
      (name, index) => call.required(name, index)[0],
    );
    const count = Math.max(Math.ceil((limit - start) / step), 0);
    return call.draft.fold([count], call.constant(0).isInteger, (at) => start + at * step);
  },
  ReduceProd(call) {
    const { dims, values, isInteger } = call.constant(0);
    if (dims.length > 1) throw new LayerProblem(`got [${dims}], and takes only a list`);
    return new Known(call.number('keepdims', 1) ? dims.map(() => 1) : [], isInteger, [
      product(Array.from(values)),
    ]);
  },
  Mod: (call) => folding(2, (a, b) => (call.number('fmod', 0) ? a % b : a - b * Math.floor(a / b)))(call),
  Floor: folding(1, Math.floor),
  Ceil: folding(1, Math.ceil),
  Equal: folding(2, (a, b) => a === b, true),
};

/** These take any value, and give a constant. */
export const SHAPE_OPERATORS: Operators = {
  Shape: (call) => integers(call.dims.slice(call.number('start', 0), call.number('end', Infinity))),
  Size: (call) => new Known([], true, [product(call.dims)]),
};
