// Every layer as PyTorch defines it, in float64 on a tape. It shares no code with the backends but the generator.
import { threefry } from '../../dist/random/generator.js';
import { Tape } from './tape.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const density = (x) => Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI);

/** Φ by Simpson's rule. */
function normalBelow(x) {
  const [steps, end] = [400, Math.max(Math.min(x, 9), -9)];
  let total = 0;
  for (let i = 0; i <= steps; i++)
    total += (i % steps === 0 ? 1 : 2 + 2 * (i % 2)) * density((end * i) / steps);
  return 0.5 + (total * end) / steps / 3;
}

const TENSOR_KINDS = ['weight', 'bias', 'running_mean', 'running_var'];

const MAPS = {
  affine: (x, a, b) => [a * x + b, a],
  clip: (x, a, b) => (x <= a ? [a, 0] : x >= b ? [b, 0] : [x, 1]),
  power: (x, a) => [x ** a, (a * x ** a) / x],
  exp: (x) => [Math.exp(x), Math.exp(x)],
  log: (x) => [Math.log(x), 1 / x],
  erf: (x) => [2 * normalBelow(x * Math.SQRT2) - 1, 2 * Math.SQRT2 * density(x * Math.SQRT2)],
  abs: (x) => (x < 0 ? [-x, -1] : [x, Number(x > 0)]),
  elu: (x, a) => (x > 0 ? [x, 1] : [a * (Math.exp(x) - 1), a * Math.exp(x)]),
  step: (x) => [x > 0 ? 1 : 0, 0],
  detach: (x) => [x, 0],
  softplus: (x) => [Math.log(1 + Math.exp(x)), 1 - 1 / (1 + Math.exp(x))],
};

const ACTIVATIONS = {
  linear: (x) => [x, 1],
  relu: (x) => (x > 0 ? [x, 1] : [0, 0]),
  leakyRelu: (x, leak) => (x > 0 ? [x, 1] : [leak * x, leak]),
  tanh: (x) => [Math.tanh(x), 1 / Math.cosh(x) ** 2],
  sigmoid: (x) => [1 / (1 + Math.exp(-x)), 1 / (2 + 2 * Math.cosh(x))],
  gelu: (x) => [x * normalBelow(x), normalBelow(x) + x * density(x)],
};

// A batch is nested arrays: [row][channel][line][column]. A sequence has one line, and a flat value one pixel.
const mapCells = (batch, change) =>
  batch.map((row, r) =>
    row.map((plane, c) => plane.map((line, y) => line.map((cell, x) => change(cell, r, c, y, x)))),
  );
const asFlat = (cells) => cells.map((cell) => [[cell]]);

/** For each output pixel, the places of the window in order; one in the padding is undefined. */
function windowsOf(plane, { kernel, stride, padding, dilation = 1 }, type) {
  const pair = (value, unit) =>
    type.endsWith('1d') ? [unit, value] : Array.isArray(value) ? value : [value, value];
  const [k, s, d] = [pair(kernel, 1), pair(stride, 1), pair(dilation, 1)];
  const p = padding === 'same' ? k.map((size, axis) => (d[axis] * (size - 1)) / 2) : pair(padding, 0);
  const [lines, columns] = [plane.length, plane[0].length].map(
    (size, axis) => Math.floor((size + 2 * p[axis] - d[axis] * (k[axis] - 1) - 1) / s[axis]) + 1,
  );
  return times(lines, (y) =>
    times(columns, (x) =>
      times(k[0], (i) =>
        times(k[1], (j) => plane[y * s[0] - p[0] + i * d[0]]?.[x * s[1] - p[1] + j * d[1]]),
      ).flat(),
    ),
  );
}

function conv({ tape, type, settings, weight, bias }, batch) {
  const { channels, groups } = settings;
  const [zero, each] = [tape.node(0), weight.length / channels];
  return batch.map((row) => {
    const windows = row.map((plane) => windowsOf(plane, settings, type));
    const inputs = row.length / groups;
    const patches = times(groups, (group) =>
      windows[0].map((line, y) =>
        line.map((_, x) =>
          times(inputs, (c) => windows[group * inputs + c][y][x])
            .flat()
            .map((cell) => cell ?? zero),
        ),
      ),
    );
    return times(channels, (o) => {
      const kernel = weight.slice(o * each, (o + 1) * each);
      return patches[Math.floor(o / (channels / groups))].map((line) =>
        line.map((patch) => tape.sum([tape.dot(patch, kernel), bias?.[o] ?? zero])),
      );
    });
  });
}

const largest = (_, cells) =>
  cells.filter(Boolean).reduce((best, cell) => (cell.value > best.value ? cell : best));
const mean = (tape, cells) => tape.sum(cells.filter(Boolean), 1 / cells.length);
const pool =
  (reduce) =>
  ({ tape, type, settings }, batch) =>
    batch.map((row) =>
      row.map((plane) =>
        windowsOf(plane, settings, type).map((line) => line.map((cells) => reduce(tape, cells))),
      ),
    );
const globalPool =
  (reduce) =>
  ({ tape }, batch) =>
    batch.map((row) => asFlat(row.map((plane) => reduce(tape, plane.flat()))));

function momentsOf(tape, cells) {
  const minus = tape.sum(cells, -1 / cells.length);
  const deviations = cells.map((cell) => tape.sum([cell, minus]));
  return {
    minus,
    variance: tape.sum([tape.dot(deviations, deviations)], 1 / cells.length),
    count: cells.length,
  };
}

function normalize({ tape, settings, weight, bias }, batch, momentsAt, entryAt = (c) => c) {
  return mapCells(batch, (cell, r, c, y, x) => {
    const { minus, variance } = momentsAt(r, c);
    const scale = tape.apply(variance, (v) => [
      (v + settings.epsilon) ** -0.5,
      -0.5 * (v + settings.epsilon) ** -1.5,
    ]);
    const entry = entryAt(c, y, x);
    const scaled = tape.dot([tape.dot([tape.sum([cell, minus])], [scale])], [weight[entry]]);
    return bias ? tape.sum([scaled, bias[entry]]) : scaled;
  });
}

const chunks = (cells, size) =>
  times(cells.length / size, (index) => cells.slice(index * size, (index + 1) * size));
const nested = (cells, sizes) => sizes.slice(1).reduceRight(chunks, cells);
/** A flat list of cells, in any of a row's shapes. */
const shaped = (cells, [channels, ...rest]) =>
  nested(cells, [channels, rest.length > 1 ? rest[0] : 1, rest.at(-1) ?? 1]);

/** `change` gets each block of a flat row as [length][inner], and gives the same with any length. */
const alongAxis = (change) => (layer, batch) =>
  batch.map((row) => {
    const { length, inner, shape } = layer.settings;
    const cells = chunks(chunks(row.flat(2), inner), layer.type === 'expand' ? 1 : length)
      .flatMap((block) => change(layer, block))
      .flat();
    return shaped(cells, shape ?? [cells.length]);
  });

const GENERAL_LAYERS = {
  unflatten: ({ settings }, batch) => batch.map((row) => shaped(row.flat(2), settings.shape)),
  tensor: ({ weight }, batch) => batch.map(() => asFlat(weight)),
  slice: alongAxis(({ tape, settings: { count, start, step, inner } }, block) =>
    times(count, (index) => block[start + index * step] ?? times(inner, () => tape.node(0))),
  ),
  expand: alongAxis(({ settings }, [line]) => times(settings.length, () => line)),
  reduce: alongAxis(({ tape, settings: { inner, to } }, block) =>
    times(inner, (i) => {
      const cells = block.map((line) => line[i]);
      return to === 'sum'
        ? tape.sum(cells)
        : mean(
            tape,
            cells.filter(({ value }) => value === largest(tape, cells).value),
          );
    }),
  ),
  transpose: ({ settings: { sizes, order } }, batch) =>
    batch.map((row) => {
      const array = nested(row.flat(2), sizes);
      const walk = (indices) =>
        indices.length < order.length
          ? times(sizes[order[indices.length]], (index) => walk([...indices, index])).flat()
          : [sizes.reduce((part, _, axis) => part[indices[order.indexOf(axis)]], array)];
      return asFlat(walk([]));
    }),
  multiply: ({ tape }, a, b) => mapCells(a, (cell, r, c, y, x) => tape.dot([cell], [b[r][c][y][x]])),
  matmul: ({ tape, settings: { lines, depth, columns } }, a, b) =>
    a.map((row, r) => {
      const rights = nested(b[r].flat(2), [0, depth, columns]);
      const products = nested(row.flat(2), [0, lines, depth]).map((left, index) =>
        left.map((line) =>
          times(columns, (column) =>
            tape.dot(
              line,
              rights[index].map((each) => each[column]),
            ),
          ),
        ),
      );
      return asFlat(products.flat(2));
    }),
  map: ({ tape, settings }, batch) =>
    mapCells(batch, (cell) => tape.apply(cell, (x) => MAPS[settings.function](x, settings.a, settings.b))),
};

const LAYERS = {
  ...GENERAL_LAYERS,
  fc: ({ tape, settings: { size }, weight, bias }, batch) =>
    batch.map((row) => {
      const cells = row.flat(2);
      const sums = times(size, (o) =>
        tape.dot(cells, weight.slice(o * cells.length, (o + 1) * cells.length)),
      );
      return asFlat(sums.map((sum, o) => (bias ? tape.sum([sum, bias[o]]) : sum)));
    }),
  ...{ conv1d: conv, conv2d: conv },
  ...{ maxPool1d: pool(largest), maxPool2d: pool(largest), globalMaxPool: globalPool(largest) },
  ...{ avgPool1d: pool(mean), avgPool2d: pool(mean), globalAvgPool: globalPool(mean) },
  flatten: (_, batch) => batch.map((row) => asFlat(row.flat(2))),
  activation: (_, batch) => batch,
  add: ({ tape }, ...all) =>
    mapCells(all[0], (_, r, c, y, x) => tape.sum(all.map((batch) => batch[r][c][y][x]))),
  concat: (_, ...all) => all[0].map((__, r) => all.flatMap((batch) => batch[r])),
  dropout: ({ tape, settings: { rate }, keyOf }, batch) =>
    mapCells(batch, (cell, r, c, y, x) => {
      if (!keyOf) return cell;
      const draw = threefry(keyOf(r), y * batch[0][0][0].length + x, c).low / 2 ** 32;
      return tape.sum([cell], draw >= rate ? 1 / (1 - rate) : 0);
    }),
  batchNorm(layer, batch) {
    const { tape, settings, keyOf: isTraining, running_mean: means, running_var: variances } = layer;
    const moments = batch[0].map((_, c) => {
      if (!isTraining) return { minus: tape.node(-means[c].value), variance: variances[c] };
      const own = momentsOf(
        tape,
        batch.flatMap((row) => row[c].flat()),
      );
      means[c].next = means[c].value + settings.momentum * (-own.minus.value - means[c].value);
      const unbiased = (own.variance.value * own.count) / (own.count - 1);
      variances[c].next = variances[c].value + settings.momentum * (unbiased - variances[c].value);
      return own;
    });
    return normalize(layer, batch, (_, c) => moments[c]);
  },
  groupNorm(layer, batch) {
    const size = batch[0].length / layer.settings.groups;
    const moments = batch.map((row) =>
      times(layer.settings.groups, (g) => momentsOf(layer.tape, row.slice(g * size, (g + 1) * size).flat(2))),
    );
    return normalize(layer, batch, (r, c) => moments[r][Math.floor(c / size)]);
  },
  layerNorm(layer, batch) {
    const moments = batch.map((row) => momentsOf(layer.tape, row.flat(2)));
    const [lines, columns] = [batch[0][0].length, batch[0][0][0].length];
    return normalize(
      layer,
      batch,
      (r) => moments[r],
      (c, y, x) => (c * lines + y) * columns + x,
    );
  },
};

export const REFERENCE_TYPES = Object.keys(LAYERS);

function lossOf(tape, loss, outputs, y) {
  if (loss === 'squared') {
    const errors = outputs.map((output, o) => tape.sum([output], 1, -y[o]));
    return tape.dot(errors, errors);
  }
  const logits = loss === 'logistic' ? [tape.node(0), outputs[0]] : outputs;
  const odds = tape.sum(logits.map((logit) => tape.apply(logit, (z) => [Math.exp(z), Math.exp(z)])));
  return tape.sum([tape.apply(odds, (total) => [Math.log(total), 1 / total]), tape.sum([logits[y[0]]], -1)]);
}

/**
 * The mean loss of rows of { x, y }, where x is channels first; its gradient; and the flat vector with the
 * running statistics that the pass leaves. `keyOf(site, row)` gives a row's random key, and is absent for scoring.
 * A row's `weight`, if it has one, multiplies its loss.
 */
export function referencePass({ input, layers, loss }, shape, flat, rows, keyOf) {
  const tape = new Tape();
  const leaves = Array.from(flat, (value) => tape.node(value));
  const [lines, columns] = [input.length === 3 ? input[1] : 1, input.length > 1 ? input.at(-1) : 1];
  const values = [
    rows.map(({ x }) =>
      times(input[0], (c) =>
        times(lines, (y) => times(columns, (i) => tape.node(x[(c * lines + y) * columns + i]))),
      ),
    ),
  ];
  for (const [index, { type, name, from, settings, activation, tensors: shared }] of layers.entries()) {
    const tensors = TENSOR_KINDS.flatMap((kind) => {
      const own = shape.parameters.tensors.find(
        (each) => each.name === (shared?.[kind]?.name ?? `${name}.${kind}`),
      );
      return own ? [[kind, leaves.slice(own.offset, own.offset + own.length)]] : [];
    });
    const layer = {
      tape,
      type,
      settings,
      keyOf: keyOf && ((row) => keyOf(shape.layerEnds[index] + 1, row)),
      ...Object.fromEntries(tensors),
    };
    const sums = LAYERS[type](layer, ...from.map((value) => values[value]));
    values.push(
      mapCells(sums, (cell) => tape.apply(cell, (x) => ACTIVATIONS[activation](x, settings.slope ?? 0.01))),
    );
  }
  const losses = values.at(-1).map((row, r) => lossOf(tape, loss, row.flat(2), rows[r].y));
  const total = tape.sum(
    losses.map((each, r) => tape.sum([each], rows[r].weight ?? 1)),
    1 / rows.length,
  );
  tape.differentiate(total);
  return {
    loss: total.value,
    unweightedLoss: tape.sum(losses, 1 / rows.length).value,
    outputs: values
      .at(-1)
      .flat(3)
      .map(({ value }) => value),
    gradient: leaves.map(({ slope }) => slope),
    tracked: leaves.map(({ next, value }) => next ?? value),
  };
}
