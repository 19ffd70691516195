// Small problems set up directly on a backend.
import { shapeOf } from '../../dist/model/shape.js';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { byPosition, NONE, same } from '../../dist/plan/operands.js';
import { openBackend } from './engines.js';

export const SGD = {
  kind: 'sgd',
  learningRate: 0.05,
  momentum: 0,
  nesterov: false,
  weightDecay: 0,
  beta1: 0.9,
  beta2: 0.99,
  epsilon: 1e-2,
};
export const KEY = { low: 12345, high: 4000000000 };
export const FIRST_NODE = { count: 1, nodes: byPosition(0) };

export function layer(inputs, outputs, rest = {}) {
  return {
    inputs,
    outputs,
    bias: true,
    activation: 'linear',
    weights: { rate: 1 },
    biases: { rate: 1 },
    ...rest,
  };
}

/** The model of some `layer`s and a loss, as a backend takes it. */
export function modelShape({ layers, loss }) {
  const groups = layers.map(({ weights, biases }) => ({ weight: weights, bias: biases }));
  const described = layers.map(({ name, outputs, bias, activation }, index) => ({
    ...{
      type: 'fc',
      name: name ?? `fc${index}`,
      from: [index],
      settings: { size: outputs },
      bias,
      activation,
    },
  }));
  return shapeOf({ input: [layers[0].inputs], layers: described, loss }, groups);
}

export function training(rest) {
  const slots = { from: NONE, weights: same(0), firstMoment: NONE, secondMoment: NONE, correction: NONE };
  return {
    ...slots,
    anchor: NONE,
    loss: NONE,
    undone: NONE,
    steps: same(1),
    batchSize: 1,
    resetsState: false,
    undoesFaults: false,
    proximal: 0,
    optimizer: SGD,
    ...rest,
  };
}

function toSparse(rows) {
  const kept = rows.map(({ x }) => [...x.entries()].filter(([, value]) => value !== 0));
  const starts = [0];
  for (const entries of kept) starts.push(starts.at(-1) + entries.length);
  return {
    starts: Int32Array.from(starts),
    indices: Int32Array.from(kept.flat(), ([index]) => index),
    values: Float32Array.from(kept.flat(), ([, value]) => value),
  };
}

/** Returns a function that runs the plan which its argument writes. */
export function runnerOf(backend) {
  return (write) => {
    const plan = new PlanBuilder();
    write(plan);
    return backend.run(plan.finish());
  };
}

/** Counts the floats of a slot's padding that are not zero. */
export function strayValues(backend, slot) {
  const stored = new Float32Array(backend.storedSize);
  backend.readStored(slot, stored);
  const nonZeros = (values) => values.filter((value) => value !== 0).length;
  return nonZeros(stored) - nonZeros(backend.readSlots(slot, 1));
}

/** Calls `use(backend, run)` on a backend that holds rows of { x, y }, by default as one shard. */
export async function withBackend(
  engine,
  {
    shape,
    rows = [],
    slotCount = 6,
    scalarCount,
    shards,
    isSparse,
    skipsZeros,
    threads,
    errorScale = 1,
    classWeights,
  },
  use,
) {
  const outputs = shape.layers.at(-1).outputs;
  const spec = {
    shape: modelShape(shape),
    errorScales: new Float64Array(outputs).fill(errorScale),
    classWeights,
    rowCount: rows.length,
    nonZeros: isSparse ? toSparse(rows).values.length : undefined,
    skipsZeros,
    slotCount,
    scalarCount,
    shards: Int32Array.from(shards ?? (rows.length > 0 ? [0, rows.length] : [])),
    shuffleKey: KEY,
    compressionKey: KEY,
    noiseKey: KEY,
  };
  const backend = openBackend(engine, spec, threads);
  try {
    // In two parts, as a loader would.
    for (const [first, part] of [
      [0, rows.slice(0, 3)],
      [3, rows.slice(3)],
    ].filter(([, some]) => some.length > 0)) {
      const features = isSparse ? toSparse(part) : Float32Array.from(part.flatMap(({ x }) => [...x]));
      backend.writeRows(first, features, Float32Array.from(part.flatMap(({ y }) => [...y])));
    }
    return await use(backend, runnerOf(backend));
  } finally {
    backend.close();
  }
}
