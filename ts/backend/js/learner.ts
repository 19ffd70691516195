import type { ParameterGroup } from '../../model/parameters.js';
import { momentCount, type Optimizer } from '../../plan/plan.js';
import { readShuffled } from '../../random/shuffle.js';
import type { BackendSpec } from '../backend.js';
import type { Layout } from '../layout.js';
import { layerViews, Network } from './network.js';
import { applyStep, type OptimizerState } from './optimizer.js';
import type { RowStore, Score } from './rows.js';
import { addSparseProducts, sparseForward } from './sparse.js';

const BLOCK_ROWS = 64;

/** Some of a node's local steps. */
export interface Stretch {
  readonly node: number;
  readonly position: number;
  readonly stepsTaken: number;
  readonly steps: number;
  /** At most the shard's rows. */
  readonly batchSize: number;
  readonly optimizer: Optimizer;
  readonly proximal: number;
  readonly anchor: Float32Array;
  readonly correction: Float32Array | undefined;
}

/** Trains or scores one model at a time, in double; the caller copies slots in and out. */
export class Learner implements OptimizerState {
  readonly weights: Float64Array;
  readonly firstMoment: Float64Array;
  readonly secondMoment: Float64Array;
  readonly gradient: Float64Array;
  private readonly spec: BackendSpec;
  private readonly layout: Layout;
  private readonly store: RowStore;
  private readonly weightViews: Float64Array[];
  private readonly gradientViews: Float64Array[];
  private readonly hasPlainGroups: boolean;
  private readonly rows = new Int32Array(BLOCK_ROWS);
  private network: Network;
  private stream = new Int32Array();

  constructor(spec: BackendSpec, layout: Layout, store: RowStore) {
    const isPlain = ({ rate, decay }: ParameterGroup): boolean => rate === 1 && decay === undefined;
    this.spec = spec;
    this.layout = layout;
    this.store = store;
    this.weights = new Float64Array(layout.slotSize);
    this.firstMoment = new Float64Array(layout.slotSize);
    this.secondMoment = new Float64Array(layout.slotSize);
    this.gradient = new Float64Array(layout.slotSize);
    this.weightViews = layerViews(layout, this.weights);
    this.gradientViews = layerViews(layout, this.gradient);
    this.hasPlainGroups = spec.shape.parameters.tensors.every(isPlain);
    this.network = new Network(layout, store.features, BLOCK_ROWS);
  }

  /** Whether the model and the rows are of the kind that `trainSparselyIn` takes. */
  get isOneSparseLayer(): boolean {
    return this.spec.nonZeros !== undefined && this.spec.shape.layers.length === 1;
  }

  /** Whether a step only adds a multiple of the gradient, so that no gradient need be stored. */
  isPlain({
    optimizer,
    proximal,
    correction,
  }: Pick<Stretch, 'optimizer' | 'proximal' | 'correction'>): boolean {
    return (
      this.hasPlainGroups &&
      momentCount(optimizer) === 0 &&
      optimizer.weightDecay === 0 &&
      proximal === 0 &&
      !correction
    );
  }

  train(stretch: Stretch): void {
    const { batchSize, optimizer, proximal, anchor, correction } = stretch;
    const { weights, gradient, network, rows, weightViews } = this;
    const stream = this.read(stretch);
    const isDirect = batchSize <= BLOCK_ROWS && this.isPlain(stretch);
    for (let step = 0; step < stretch.steps; step++) {
      for (let done = 0; done < batchSize; done += BLOCK_ROWS) {
        const count = Math.min(BLOCK_ROWS, batchSize - done);
        for (let r = 0; r < count; r++) rows[r] = stream[step * batchSize + done + r];
        network.forward(rows, count, weightViews);
        this.store.outputsToErrors(network.top, rows, (isDirect ? -optimizer.learningRate : 1) / batchSize);
        network.backward(weightViews, isDirect ? weightViews : this.gradientViews);
      }
      if (isDirect) continue;
      for (let i = 0; proximal !== 0 && i < weights.length; i++)
        gradient[i] += proximal * (weights[i] - anchor[i]);
      for (let i = 0; correction && i < weights.length; i++) gradient[i] += correction[i];
      applyStep(this.layout, optimizer, this, gradient, stretch.stepsTaken + step + 1, true);
      gradient.fill(0);
    }
  }

  /**
   * Plain steps of a single layer on sparse rows, in the slot itself: copying it would cost more
   * than they do. Returns whether the weights stayed finite.
   */
  trainSparselyIn(slot: Float32Array, stretch: Stretch): boolean {
    const { batchSize } = stretch;
    const { features } = this.store;
    if (features instanceof Float64Array) throw new TypeError('The rows are not sparse.');
    if (this.network.capacity < batchSize) this.network = new Network(this.layout, features, batchSize);
    const { top } = this.network;
    const stream = this.read(stretch);
    let stayedFinite = true;
    for (let step = 0; step < stretch.steps; step++) {
      const rows = stream.subarray(step * batchSize);
      this.network.select(rows, batchSize);
      sparseForward(this.layout.layers[0], features, top, slot);
      this.store.outputsToErrors(top, rows, -stretch.optimizer.learningRate / batchSize);
      stayedFinite = addSparseProducts(this.layout.layers[0], features, top, slot) && stayedFinite;
    }
    return stayedFinite;
  }

  score(firstRow: number, rowCount: number, total: Score): void {
    for (let done = 0; done < rowCount; done += BLOCK_ROWS) {
      const count = Math.min(BLOCK_ROWS, rowCount - done);
      for (let r = 0; r < count; r++) this.rows[r] = firstRow + done + r;
      this.network.forward(this.rows, count, this.weightViews);
      this.store.addScores(this.network.top, this.rows, total);
    }
  }

  /** The stretch's rows, by their place among all rows. */
  private read({ node, position, steps, batchSize }: Stretch): Int32Array {
    const firstRow = this.spec.shards[2 * node];
    const rowCount = this.spec.shards[2 * node + 1];
    if (this.stream.length !== steps * batchSize) this.stream = new Int32Array(steps * batchSize);
    const { stream } = this;
    if (batchSize < rowCount) readShuffled(this.spec.shuffleKey, node, rowCount, position, stream);
    for (let i = 0; i < stream.length; i++)
      stream[i] = firstRow + (batchSize < rowCount ? stream[i] : i % rowCount);
    return stream;
  }
}
