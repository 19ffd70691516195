import { setImmediate as nextTurn } from 'node:timers/promises';
import { MAX_COUNT, type Plan } from '../../plan/plan.js';
import { LocalSgdError } from '../../support/errors.js';
import type { BackendSpec, Outcome, StoringBackend, WrittenRows } from '../backend.js';
import { PlanQueue } from '../plan-queue.js';
import { Executor } from './executor.js';
import { JsLayout } from './layout.js';

/** The `js` backend: the readable reference, and the fallback where the addon does not load. */
export class JsBackend implements StoringBackend {
  readonly name = 'js';
  readonly threads = 1;
  private readonly layout: JsLayout;
  private readonly executor: Executor;
  private readonly queue = new PlanQueue();

  constructor(spec: BackendSpec) {
    this.layout = new JsLayout(spec.shape);
    const featureValues = spec.nonZeros ?? spec.rowCount * this.layout.inputStride;
    if (Math.max(featureValues, spec.slotCount * this.layout.slotSize) > MAX_COUNT) {
      throw new LocalSgdError(
        'TOO_LARGE',
        'The js backend holds at most 2^31 feature values and 2^31 weights. Use the cpu backend.',
      );
    }
    this.executor = new Executor(spec, this.layout);
  }

  writeRows(firstRow: number, features: WrittenRows, targets: Float32Array): void {
    this.executor.rows.write(firstRow, features, targets);
  }

  readSlots(first: number, count: number): Float32Array {
    return this.layout.unpackSlots(this.executor.store.slot(first, count));
  }

  writeSlots(first: number, vectors: Float32Array): void {
    const packed = this.layout.packSlots(vectors);
    this.executor.store.slot(first, packed.length / this.layout.slotSize).set(packed);
  }

  get storedSize(): number {
    return this.layout.slotSize;
  }

  readStored(slot: number, into: Float32Array): void {
    into.set(this.executor.store.slot(slot));
  }

  writeStored(slot: number, from: Float32Array): void {
    this.executor.store.slot(slot).set(from);
  }

  readScalars(first: number, count: number): Float64Array {
    return this.executor.store.readScalars(first, count);
  }

  readCounters(): Float64Array {
    return this.executor.counters.slice();
  }

  writeCounters(counters: Float64Array): void {
    this.executor.counters.set(counters);
  }

  run(plan: Plan): Promise<Outcome> {
    const submittedAt = performance.now();
    return this.queue.add(async (shouldPause) => {
      const slices = this.executor.run(plan, submittedAt, shouldPause);
      while (true) {
        this.queue.requireOpen();
        const slice = slices.next();
        if (slice.done) return slice.value;
        await nextTurn();
      }
    });
  }

  rowsTrained(): number {
    return this.executor.rowsTrained;
  }

  pause(): void {
    this.queue.pause();
  }

  close(): void {
    this.queue.close();
  }
}
