// The compile step for the native engine: it fuses neighbouring operations, and writes the rest as flat records.
import { ACTIVATIONS, TENSOR_KINDS } from '../model/architecture.js';
import { asImage, OPERATION_KINDS, type Operation, windowOf } from '../model/operations.js';
import type { Parameter } from '../model/parameters.js';
import { type ModelShape, storedImageOf } from '../model/shape.js';
import type { NativeGraph } from './addon.js';

/** Stands for a decay, a tensor or an input that is absent. */
export const ABSENT = -1;
/** It is kMostSettings in native/kernels/graph.h. */
const MOST_SETTINGS = 17;

interface Fused extends Operation {
  /** Its number among the model's own operations, from 1. Its random draws depend on that. */
  readonly site: number;
}

/** The one operation that does the work of both, if there is one. Only `next` reads the output of `first`. */
function fusionOf(first: Fused, next: Operation, fusesPools: boolean): Fused | undefined {
  const isPlain = first.activation === 'linear';
  const ending = next.activation === 'linear' ? first : next;
  const fused = { ...first, activation: ending.activation, slope: ending.slope };
  if (!isPlain && next.activation !== 'linear') return undefined;
  if (next.kind === 'add' && next.inputs.length === 1) return fused;
  // The activation then follows the pooling, which is the same if it never falls.
  const mayPool = first.kind === 'conv' && first.settings.length < MOST_SETTINGS && first.settings[8] === 1;
  if (next.kind !== 'maxPool' || !fusesPools || !mayPool || first.activation === 'gelu') return undefined;
  const { down, across } = windowOf(next.settings);
  const shrinks = down.stride * across.stride > 1 || next.shape.length === 1;
  return shrinks
    ? { ...fused, shape: next.shape, settings: [...first.settings, ...next.settings] }
    : undefined;
}

function fuse(operations: readonly Operation[], fusesPools: boolean): Fused[] {
  const readers = new Int32Array(operations.length + 1);
  for (const { inputs } of operations) for (const value of inputs) readers[value]++;
  const fused: Fused[] = [];
  // For each of the model's own values, the value of the fused operations that holds it.
  const values = [0];
  for (const [index, operation] of operations.entries()) {
    const inputs = operation.inputs.map((value) => values[value]);
    const first = readers[operation.inputs[0]] === 1 ? fused[inputs[0] - 1] : undefined;
    const both = first && fusionOf(first, operation, fusesPools);
    if (both) fused[inputs[0] - 1] = both;
    values.push(both ? inputs[0] : fused.push({ ...operation, inputs, site: index + 1 }));
  }
  return fused;
}

export function nativeGraphOf(
  shape: ModelShape,
  indexOf: (tensor: Parameter | undefined) => number,
  fusesPools: boolean,
  pixelValues: Float32Array = new Float32Array(),
): NativeGraph {
  const sizesOf = ({ channels, height, width }: ReturnType<typeof asImage>): number[] => [
    channels,
    height,
    width,
  ];
  const stored = storedImageOf(shape);
  return {
    operations: Float64Array.from(
      fuse(shape.operations, fusesPools).flatMap((op) => [
        OPERATION_KINDS.indexOf(op.kind),
        op.site,
        ACTIVATIONS.indexOf(op.activation),
        op.slope,
        op.inputs[0],
        op.inputs[1] ?? ABSENT,
        ...sizesOf(asImage(op.shape)),
        ...TENSOR_KINDS.map((kind) => indexOf(op.tensors[kind])),
        ...Array.from({ length: MOST_SETTINGS }, (_, index) => op.settings[index] ?? 0),
      ]),
    ),
    feed: Float64Array.of(
      ...sizesOf(asImage(shape.input)),
      ...sizesOf(stored),
      Number(stored.channelsLast),
      stored.cropDown,
      stored.cropAcross,
      Number(stored.flips),
    ),
    blank: Float32Array.from(stored.blank),
    pixelValues,
  };
}
