// A model's forward pass, on rows that are already encoded and scaled.
import { chooseInstructionSet, loadAddon } from '../backend/addon.js';
import { JsLayout } from '../backend/js/layout.js';
import { networkFor } from '../backend/js/network.js';
import { NativeBackend } from '../backend/native.js';
import { MAX_THREADS } from '../backend/select.js';
import type { Features } from '../data/rows/features.js';
import { hasConvolutions } from '../model/estimates.js';
import { type ModelShape, targetsPerRow } from '../model/shape.js';
import { availableCores } from '../support/machine/cores.js';
import { range } from '../support/numbers.js';

export interface Predictor {
  /** Gives the outputs, which are scaled values or logits, row after row. */
  run(features: Features): Float64Array;
  close(): void;
}

function rowCountOf(features: Features, { inputs }: ModelShape): number {
  return features instanceof Float32Array ? features.length / inputs : features.starts.length - 1;
}

/** It computes in double. */
function jsPredictor(shape: ModelShape, weights: Float32Array): Predictor {
  const layout = new JsLayout(shape);
  const views = layout.viewsOf(Float64Array.from(layout.packSlots(weights)));
  const packed = (features: Float32Array, count: number): Float64Array => {
    const rows = new Float64Array(count * layout.inputStride);
    layout.packRows(features, rows);
    return rows;
  };
  return {
    run(features: Features): Float64Array {
      const count = rowCountOf(features, shape);
      const network = networkFor(
        layout,
        features instanceof Float32Array ? packed(features, count) : features,
        count,
      );
      network.forward(range(count), count, views);
      return network.top.outputs;
    },
    close(): void {},
  };
}

/** Whether the model is one that takes too long in JavaScript, and the engine is there to run it. */
export function predictsNatively(shape: ModelShape): boolean {
  return (shape.input.length > 1 || hasConvolutions(shape)) && loadAddon().addon !== undefined;
}

/** @param capacity The most rows in one call of `run`. Where it predicts natively, they must be dense. */
export function openPredictor(shape: ModelShape, weights: Float32Array, capacity: number): Predictor {
  const addon = predictsNatively(shape) ? loadAddon().addon : undefined;
  if (!addon) return jsPredictor(shape, weights);
  const key = { low: 0, high: 0 };
  const backend = new NativeBackend(
    {
      shape,
      errorScales: new Float64Array(shape.outputs),
      rowCount: capacity,
      slotCount: 1,
      shards: new Int32Array(),
      shuffleKey: key,
      compressionKey: key,
      noiseKey: key,
    },
    addon,
    {
      name: 'cpu',
      instructionSet: chooseInstructionSet(addon),
      threads: Math.min(availableCores(), MAX_THREADS),
    },
  );
  backend.writeSlots(0, weights);
  return {
    run(features: Features): Float64Array {
      const count = rowCountOf(features, shape);
      backend.writeRows(0, features, new Float32Array(count * targetsPerRow(shape)));
      return Float64Array.from(backend.predict(0, count));
    },
    close: () => backend.close(),
  };
}
