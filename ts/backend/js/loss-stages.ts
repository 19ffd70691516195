// The stages that find a node's loss or its gradient, and take no step.
import { nodeAt, valueAt } from '../../plan/operands.js';
import type { Stage } from '../../plan/stages.js';
import type { BackendSpec } from '../backend.js';
import type { Learner } from './learner.js';
import { SLICE_WORK, type Sliced, type Slices } from './slices.js';
import type { Store } from './store.js';

/** The parts of the executor that these stages use. */
export interface LossContext {
  readonly spec: BackendSpec;
  readonly store: Store;
  readonly learner: Learner;
  readonly slices: Slices;
  readonly counters: Float64Array;
  readonly workPerRow: number;
  rowsTrained: number;
}

export function* findLosses(context: LossContext, { cohort, weights, target }: Stage<'loss'>): Sliced {
  const { spec, store, learner, slices, workPerRow } = context;
  const rowsPerSlice = Math.ceil(SLICE_WORK / workPerRow);
  for (let position = 0; position < cohort.count; position++) {
    const node = nodeAt(cohort, position);
    const [firstRow, rowCount] = spec.shards.subarray(2 * node);
    learner.weights.set(store.slot(valueAt(weights, position, node)));
    const total = { loss: 0, correct: 0 };
    for (let done = 0; done < rowCount; done += rowsPerSlice) {
      const count = Math.min(rowsPerSlice, rowCount - done);
      learner.score(firstRow + done, count, total, learner.descended);
      if (slices.isOverAfter(count * workPerRow)) yield;
    }
    store.scalars[valueAt(target, position, node)] = total.loss / rowCount;
  }
}

export function* findGradients(context: LossContext, stage: Stage<'gradient'>): Sliced {
  const { spec, store, learner, slices, counters, workPerRow } = context;
  const { cohort } = stage;
  for (let position = 0; position < cohort.count; position++) {
    const node = nodeAt(cohort, position);
    const batchSize = Math.min(stage.batchSize, spec.shards[2 * node + 1]);
    const target = store.slot(valueAt(stage.target, position, node));
    learner.weights.set(store.slot(valueAt(stage.weights, position, node)));
    const loss = learner.findGradient({ node, position: counters[node], steps: 1, batchSize }, target);
    store.setOptionalScalar(valueAt(stage.loss, position, node), loss);
    if (stage.advances) {
      counters[node] += batchSize;
      context.rowsTrained += batchSize;
    }
    if (slices.isOverAfter(2 * batchSize * workPerRow + target.length)) yield;
  }
}
