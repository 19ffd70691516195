import type { Plan } from '../../plan/plan.js';
import type { Backend, BackendSpec, Outcome, WrittenRows } from '../backend.js';
import { PlanQueue } from '../plan-queue.js';
import type { HostCalls } from './callbacks.js';
import { CustomLearner } from './custom-learner.js';
import { type Host, Walk } from './walk.js';

/**
 * A custom model reads its own rows. The inner backend gets a single unused row, since a shard cannot be
 * empty.
 */
function withoutRows(spec: BackendSpec): BackendSpec {
  return { ...spec, rowCount: 1, shards: spec.shards.map((_, i) => i % 2) };
}

/** A backend whose plans call the caller's model or aggregation. Another one holds the slots and does the rest. */
export class HostedBackend implements Backend {
  readonly name: Backend['name'];
  readonly instructionSet: string | undefined;
  readonly threads: number;
  private readonly host: Host;

  constructor(spec: BackendSpec, { model, aggregate }: HostCalls, open: (spec: BackendSpec) => Backend) {
    const inner = open(model ? withoutRows(spec) : spec);
    const queue = new PlanQueue();
    this.name = inner.name;
    this.instructionSet = inner.instructionSet;
    this.threads = inner.threads;
    const learner = model && new CustomLearner(spec, model, inner, queue);
    this.host = { inner, queue, learner, aggregate, parameters: spec.shape.parameters.count };
  }

  writeRows(firstRow: number, features: WrittenRows, targets: Float32Array): void {
    if (!this.host.learner) this.host.inner.writeRows(firstRow, features, targets);
  }

  readSlots(first: number, count: number): Float32Array {
    return this.host.inner.readSlots(first, count);
  }

  writeSlots(first: number, vectors: Float32Array): void {
    this.host.inner.writeSlots(first, vectors);
  }

  readScalars(first: number, count: number): Float64Array {
    return this.host.inner.readScalars(first, count);
  }

  readCounters(): Float64Array {
    const counters = this.host.inner.readCounters();
    counters.set(this.host.learner?.counters ?? []);
    return counters;
  }

  writeCounters(counters: Float64Array): void {
    this.host.inner.writeCounters(counters);
    this.host.learner?.counters.set(counters.subarray(0, -1));
  }

  run(plan: Plan): Promise<Outcome> {
    const walk = new Walk(this.host, plan);
    return this.host.queue.add((shouldPause) => walk.run(shouldPause));
  }

  rowsTrained(): number {
    return this.host.inner.rowsTrained();
  }

  pause(): void {
    this.host.queue.pause();
  }

  close(): void {
    this.host.queue.close();
    this.host.inner.close();
  }
}
