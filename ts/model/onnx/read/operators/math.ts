// The operators of arithmetic, activations and reductions. Those that have no layer are made of those that do.
import { LARGEST_NUMBER } from '../../../../data/rows/cells.js';
import type { Activation } from '../../../architecture.js';
import { LayerProblem } from '../../../layers/kind.js';
import type { MapFunction } from '../../../mappings.js';
import {
  activate,
  add,
  axesFrom,
  divide,
  foldAll,
  map,
  multiply,
  type Reduction,
  reduce,
  softmax,
  subtract,
} from '../algebra/arithmetic.js';
import { asRows } from '../algebra/movement.js';
import { matmul, swapLastAxes } from '../algebra/products.js';
import type { Draft } from '../draft.js';
import { constant } from '../known.js';
import { isConstant, numberIn, type Value } from '../values.js';
import type { Call, Operator, Operators } from './call.js';

type Binary = (draft: Draft, a: Value, b: Value) => Value;
type Unary = (draft: Draft, x: Value) => Value;

const binary =
  (of: Binary): Operator =>
  (call) =>
    of(call.draft, call.x, call.input(1));
const variadic =
  (of: Binary): ((call: Call) => Value) =>
  ({ draft, inputs }) =>
    inputs.reduce((a, b) => of(draft, a, b));
const mapping =
  (name: MapFunction, a?: number): Operator =>
  ({ draft, x }) =>
    map(draft, x, name, a);
const activating =
  (activation: Activation): Operator =>
  ({ draft, x }) =>
    activate(draft, x, activation);

const same: Unary = (_, x) => x;
const negate: Unary = (draft, x) => map(draft, x, 'affine', -1);
const square: Unary = (draft, x) => map(draft, x, 'power', 2);

function clip(draft: Draft, x: Value, least: number, most: number): Value {
  return map(draft, x, 'clip', Math.max(least, -LARGEST_NUMBER), Math.min(most, LARGEST_NUMBER));
}

const maximum: Binary = (draft, a, b) => {
  if (isConstant(a) && isConstant(b)) return foldAll(draft, [a, b], a.isInteger, Math.max);
  const [bound, other] = numberIn(a) === undefined ? [b, a] : [a, b];
  const least = numberIn(bound);
  // Adding zeros gives the result the bound's shape too.
  if (least !== undefined && isConstant(bound))
    return add(
      draft,
      clip(draft, other, least, Infinity),
      foldAll(draft, [bound], false, () => 0),
    );
  return add(draft, a, activate(draft, subtract(draft, b, a), 'relu'));
};

function hardSigmoid({ draft, x }: Call, slope: number, shift: number): Value {
  return clip(draft, map(draft, x, 'affine', slope, shift), 0, 1);
}

/** At zero the slope below counts, as in PyTorch. */
function leaky(draft: Draft, x: Value, slope: Value): Value {
  const above = activate(draft, x, 'relu');
  return add(draft, above, multiply(draft, subtract(draft, x, above), slope));
}

function gated({ draft, x }: Call, logits: Value): Value {
  return multiply(draft, x, activate(draft, logits, 'sigmoid'));
}

function reducing(to: Reduction, before: Unary = same, after: Unary = same): Operator {
  return (call) => {
    const { draft, x } = call;
    const given = call.axes(1) ?? [];
    const axes = given.length > 0 || call.number('noop_with_empty_axes', 0) ? given : axesFrom(0, x);
    return after(draft, reduce(draft, before(draft, x), axes, to, call.number('keepdims', 1) !== 0));
  };
}

/** Before opset 13, it took all axes from the given one on. */
function softening(isLog: boolean): Operator {
  return (call) =>
    softmax(call.draft, call.x, call.opset < 13 ? axesFrom(call.axis(1), call.x) : [call.axis(-1)], isLog);
}

export const MATH_OPERATORS: Operators = {
  Add: binary(add),
  Sub: binary(subtract),
  Mul: binary(multiply),
  Div: binary(divide),
  Sum: variadic(add),
  Mean: (call) => map(call.draft, variadic(add)(call), 'affine', 1 / call.inputs.length),
  Max: variadic(maximum),
  Min: variadic((draft, a, b) => negate(draft, maximum(draft, negate(draft, a), negate(draft, b)))),
  Neg: mapping('affine', -1),
  Abs: mapping('abs'),
  Exp: mapping('exp'),
  Log: mapping('log'),
  Erf: mapping('erf'),
  Sqrt: mapping('power', 0.5),
  Reciprocal: mapping('power', -1),
  Pow: (call) => map(call.draft, call.x, 'power', call.number('exponent', Number.NaN, 1)),
  Clip: (call) => clip(call.draft, call.x, call.number('min', -Infinity, 1), call.number('max', Infinity, 2)),

  Relu: activating('relu'),
  Tanh: activating('tanh'),
  Sigmoid: activating('sigmoid'),
  Softplus: mapping('softplus'),
  LeakyRelu(call) {
    const slope = call.number('alpha', 0.01);
    return slope >= 0 && slope <= 1
      ? activate(call.draft, call.x, 'leakyRelu', slope)
      : leaky(call.draft, call.x, constant(slope));
  },
  PRelu: (call) => leaky(call.draft, call.x, call.input(1)),
  Elu: (call) => map(call.draft, call.x, 'elu', call.number('alpha', 1)),
  Celu(call) {
    const alpha = call.number('alpha', 1);
    const elu = map(call.draft, map(call.draft, call.x, 'affine', 1 / alpha), 'elu', 1);
    if (!(alpha > 0)) throw new LayerProblem('needs an alpha above 0');
    return map(call.draft, elu, 'affine', alpha);
  },
  Selu(call) {
    const elu = map(call.draft, call.x, 'elu', call.number('alpha', 1.6732632));
    return map(call.draft, elu, 'affine', call.number('gamma', 1.050701));
  },
  Gelu(call) {
    const { draft, x } = call;
    if (call.text('approximate', 'none', 'tanh') === 'none') return activate(draft, x, 'gelu');
    // ½ (1 + tanh u) is the sigmoid of 2u.
    const scale = 2 * Math.sqrt(2 / Math.PI);
    return gated(call, multiply(draft, x, map(draft, square(draft, x), 'affine', 0.044715 * scale, scale)));
  },
  HardSigmoid: (call) => hardSigmoid(call, call.number('alpha', 0.2), call.number('beta', 0.5)),
  HardSwish: (call) => multiply(call.draft, call.x, hardSigmoid(call, 1 / 6, 0.5)),
  Swish: (call) => gated(call, map(call.draft, call.x, 'affine', call.number('alpha', 1))),
  Mish: ({ draft, x }) => multiply(draft, x, activate(draft, map(draft, x, 'softplus'), 'tanh')),
  Softmax: softening(false),
  LogSoftmax: softening(true),
  Dropout(call) {
    // A model that was exported for inference may still have the node, and training needs it.
    const rate = call.number('ratio', 0.5, 1);
    const rows = asRows(call.draft, call.x);
    return rate === 0 ? call.x : { ...rows, layer: call.draft.add('dropout', [rows.layer], { rate }) };
  },

  ReduceSum: reducing('sum'),
  ReduceMean: reducing('mean'),
  ReduceMax: reducing('max'),
  ReduceMin: reducing('max', negate, negate),
  ReduceSumSquare: reducing('sum', square),
  ReduceL1: reducing('sum', (draft, x) => map(draft, x, 'abs')),
  // The bound keeps the slope finite for a row of zeros.
  ReduceL2: reducing('sum', square, (draft, x) => map(draft, clip(draft, x, 1e-37, Infinity), 'power', 0.5)),

  MatMul: binary(matmul),
  Gemm(call) {
    const { draft } = call;
    const [a, b] = ['transA', 'transB'].map((name, index) =>
      call.number(name, 0) ? swapLastAxes(draft, call.input(index)) : call.input(index),
    );
    const sums = map(draft, matmul(draft, a, b), 'affine', call.number('alpha', 1));
    return call.has(2) ? add(draft, sums, map(draft, call.input(2), 'affine', call.number('beta', 1))) : sums;
  },
};
