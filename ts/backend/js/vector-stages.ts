// The stages that go through a slot value by value. A slot of this backend has no padding.
import { viewOf } from '../../model/parameters.js';
import { applyFunction } from '../../plan/functions.js';
import { nodeAt, type Operand, valueAt } from '../../plan/operands.js';
import type { Stage } from '../../plan/stages.js';
import { drawNormal, drawUniform } from '../../random/noise.js';
import { drawSecretNormal } from '../../random/secret.js';
import type { JsLayout } from './layout.js';
import { ROW_OVERHEAD, type Sliced, type Slices } from './slices.js';
import type { Store } from './store.js';
import type { Run } from './vectors.js';

/** What one value costs, in multiply-adds. */
const MAP_WORK = 5;
const NOISE_WORK = 50;

/** A slot without its buffers. Only a graph has any, and its slot is its flat vector. */
export function weightRunsOf({ shape, slotSize }: JsLayout): readonly Run[] {
  const { tensors, buffers } = shape.parameters;
  return buffers.length === 0
    ? [{ offset: 0, length: slotSize }]
    : tensors.filter(({ role }) => role === 'weight');
}

export class VectorStages {
  private readonly layout: JsLayout;
  private readonly store: Store;
  private readonly slices: Slices;

  constructor(layout: JsLayout, store: Store, slices: Slices) {
    this.layout = layout;
    this.store = store;
    this.slices = slices;
  }

  *map(stage: Stage<'map'>): Sliced {
    const { store } = this;
    const { cohort, fn } = stage;
    for (let position = 0; position < cohort.count; position++) {
      const at = (operand: Operand): number => valueAt(operand, position, nodeAt(cohort, position));
      const target = store.slot(at(stage.target));
      const [a, b, c] = [stage.firstSlot, stage.secondSlot, stage.thirdSlot].map((operand) =>
        store.optionalSlot(at(operand)),
      );
      const [x, y, z] = [stage.firstScalar, stage.secondScalar, stage.thirdScalar].map(
        (operand) => store.scalars[at(operand)] ?? 0,
      );
      for (let i = 0; i < target.length; i++)
        target[i] = applyFunction(fn, a ? a[i] : x, b ? b[i] : y, c ? c[i] : z);
      if (this.slices.isOverAfter(MAP_WORK * target.length + ROW_OVERHEAD)) yield;
    }
  }

  *dot({ cohort, first, second, target }: Stage<'dot'>): Sliced {
    const { store, layout } = this;
    const runs = weightRunsOf(layout);
    for (let position = 0; position < cohort.count; position++) {
      const node = nodeAt(cohort, position);
      const a = store.slot(valueAt(first, position, node));
      const b = store.slot(valueAt(second, position, node));
      let total = 0;
      for (const { offset, length } of runs)
        for (let i = offset; i < offset + length; i++) total += a[i] * b[i];
      store.scalars[valueAt(target, position, node)] = total;
      if (this.slices.isOverAfter(layout.slotSize + ROW_OVERHEAD)) yield;
    }
  }

  fill({ target, values }: Stage<'fill'>): void {
    const { tensors, count } = this.layout.shape.parameters;
    const flat = new Float32Array(count);
    for (const [index, tensor] of tensors.entries()) viewOf(tensor, flat).fill(values[index]);
    this.store.slot(target).set(this.layout.packSlots(flat));
  }

  secretNoise({ key, target }: Stage<'secretNoise'>): void {
    const flat = new Float32Array(this.layout.shape.parameters.count);
    drawSecretNormal(key, flat);
    this.store.slot(target).set(this.layout.packSlots(flat));
  }

  *noise({ cohort, distribution, key, target }: Stage<'noise'>): Sliced {
    const flat = new Float32Array(this.layout.shape.parameters.count);
    const draw = distribution === 'normal' ? drawNormal : drawUniform;
    for (let position = 0; position < cohort.count; position++) {
      // The server's is −1, which as a counter is 0xffffffff.
      const node = nodeAt(cohort, position);
      draw(key, node, flat);
      this.store.slot(valueAt(target, position, node)).set(this.layout.packSlots(flat));
      if (this.slices.isOverAfter(NOISE_WORK * flat.length)) yield;
    }
  }
}
