// The operators of normalization. A weight and a bias are applied as arithmetic, which the norm's layer then takes up.
import { product } from '../../../../data/rows/image.js';
import { LayerProblem } from '../../../layers/kind.js';
import { add, axesFrom, map, multiply, reduce } from '../algebra/arithmetic.js';
import { asRows, reshape } from '../algebra/movement.js';
import { normalized, unitWeight } from '../algebra/norms.js';
import { onesOf } from '../dims.js';
import { isKnown, mixesRows, numberIn, type Rows, type Value } from '../values.js';
import type { Call, Operators } from './call.js';
import { imageOf } from './windows.js';

function epsilonOf(call: Call): number {
  return call.number('epsilon', 1e-5);
}

/** Normalizes the first input in so many stretches for each place of the axes before `axis`. */
function normalize(call: Call, axis: number, stretches: number = 1): Rows {
  const rows = asRows(call.draft, call.x);
  if (rows.batch && rows.batch.axis >= axis) throw mixesRows();
  const groups = product(rows.dims.slice(0, axis)) * stretches;
  return { ...rows, layer: normalized(call.draft, rows.layer, groups, epsilonOf(call)) };
}

function affine({ draft }: Call, value: Value, weight: Value, bias: Value | undefined): Value {
  const scaled = multiply(draft, value, weight);
  return bias ? add(draft, scaled, bias) : scaled;
}

/** Applies the second and the third input, which have an entry for each place of the second axis. */
function byChannel(call: Call, value: Value): Value {
  const dims = [call.draft.dimsOf(value)[1], ...onesOf(Math.max(value.dims.length - 2, 0))];
  const [weight, bias] = [1, 2].map((index) => reshape(call.draft, call.input(index), dims));
  return affine(call, value, weight, bias);
}

export const NORM_OPERATORS: Operators = {
  BatchNormalization(call) {
    const { draft } = call;
    const [weight, bias, mean, variance] = [1, 2, 3, 4].map((index) => call.input(index));
    if (!isKnown(mean) || !isKnown(variance) || !mean.source || !variance.source)
      throw new LayerProblem(
        'needs running statistics among the initializers. Give it track_running_stats=True',
      );
    if (call.number('spatial', 1) !== 1)
      throw new LayerProblem('has statistics for each pixel, and needs them for each channel');
    const rows = asRows(draft, call.x);
    const input = imageOf(
      draft,
      rows,
      rows.dims.length > 4 ? [rows.dims[1], product(rows.dims.slice(2))] : rows.dims.slice(1),
    );
    // ONNX's momentum is the share that the old statistics keep.
    const settings = {
      epsilon: epsilonOf(call),
      momentum: Number((1 - call.number('momentum', 0.9)).toPrecision(12)),
    };
    const isFused = draft.isFusable(weight) && draft.isFusable(bias);
    const own = isFused
      ? { weight, ...(numberIn(bias) !== 0 && { bias }) }
      : { weight: unitWeight(rows.dims[1]) };
    const result = {
      ...rows,
      layer: draft.add('batchNorm', [input], settings, { ...own, running_mean: mean, running_var: variance }),
    };
    return isFused ? result : byChannel(call, result);
  },
  InstanceNormalization: (call) => byChannel(call, normalize(call, 2)),
  GroupNormalization(call) {
    const [{ draft, dims }, [groups]] = [call, call.required('num_groups')];
    if (!(dims[1] % groups === 0))
      throw new LayerProblem(`cannot cut [${dims}] into ${groups} groups of channels`);
    const rows = normalize(call, 1, groups);
    // Before opset 21, the weight and the bias had an entry for each group.
    const grouped =
      call.opset < 21 ? reshape(draft, rows, [dims[0], groups, product(dims.slice(1)) / groups]) : rows;
    return reshape(draft, byChannel(call, grouped), dims);
  },
  LayerNormalization: (call) =>
    affine(call, normalize(call, call.axis(-1)), call.input(1), call.has(2) ? call.input(2) : undefined),
  RMSNormalization(call) {
    const { draft, x } = call;
    const meanSquare = reduce(draft, map(draft, x, 'power', 2), axesFrom(call.axis(-1), x), 'mean');
    const scale = map(draft, map(draft, meanSquare, 'affine', 1, epsilonOf(call)), 'power', -0.5);
    return multiply(draft, multiply(draft, x, scale), call.input(1));
  },
};
