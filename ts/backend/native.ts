import type { SourceFile } from '../data/mapped/source-file.js';
import { LOSSES } from '../model/architecture.js';
import type { Plan } from '../plan/plan.js';
import { LocalSgdError, messageOf } from '../support/errors.js';
import type { EngineAddon, NativeEngine, NativeOutcome } from './addon.js';
import {
  type BackendSpec,
  counterCount,
  keepsSparse,
  type Outcome,
  type StoringBackend,
  type WrittenRows,
} from './backend.js';
import type { CudaAddon, Precision } from './cuda.js';
import type { Layout } from './layout.js';
import { nativeLayoutOf, nativeModelOf } from './native-layout.js';

type Waiter = (outcome: NativeOutcome) => void;

/**
 * This is outside the class because the engine holds its listener. A listener that held the backend would
 * keep both from being collected.
 */
function listenerFor(waiters: Waiter[]): Waiter {
  return (outcome) => waiters.shift()?.(outcome);
}

/**
 * The engines that are running a plan. They must be closed on exit: `process.exit` runs no clean-up hook of
 * an addon, and would tear the process's libraries down under their threads.
 */
const working = new Set<NativeEngine>();

function closeWorking(): void {
  for (const engine of working) engine.close();
}

/** A working engine holds the process open, and is closed before it exits. */
function setWorking(engine: NativeEngine, isWorking: boolean): void {
  engine.keepAlive(isWorking);
  const before = working.size;
  if (isWorking) working.add(engine);
  else working.delete(engine);
  if (before === 0 && working.size > 0) process.on('exit', closeWorking);
  if (before > 0 && working.size === 0) process.off('exit', closeWorking);
}

/** What an engine runs on. */
export type Processor =
  | { readonly name: 'cpu'; readonly instructionSet: string; readonly threads: number }
  | {
      readonly name: 'cuda';
      readonly index: number;
      readonly precision: Precision;
      readonly staysResident: CudaAddon['staysResident'];
    };

/** The `cpu` and `cuda` backends: plans run on the engine's own threads, or are launched from one. */
export class NativeBackend implements StoringBackend {
  readonly name: Processor['name'];
  readonly instructionSet: string | undefined;
  readonly threads: number;
  private readonly layout: Layout;
  private readonly counterCount: number;
  private readonly engine: NativeEngine;
  private readonly waiters: Waiter[] = [];
  private readonly files: readonly SourceFile[];

  constructor(spec: BackendSpec, addon: EngineAddon, processor: Processor) {
    this.name = processor.name;
    this.instructionSet = processor.name === 'cpu' ? processor.instructionSet : undefined;
    this.threads = processor.name === 'cpu' ? processor.threads : 1;
    this.counterCount = counterCount(spec);
    const { shape, pixelValues } = spec;
    const listed = processor.name === 'cpu' ? spec.listed?.() : undefined;
    this.files = listed?.files ?? [];
    try {
      const isGpuGraph =
        processor.name === 'cuda' &&
        !(shape.isStack && processor.staysResident(nativeModelOf(shape, { isSparse: false })));
      const form = { isSparse: processor.name === 'cpu' && keepsSparse(spec), pixelValues, isGpuGraph };
      this.layout = nativeLayoutOf(addon, shape, form);
      const nativeSpec = {
        ...spec,
        ...nativeModelOf(shape, form),
        scalarCount: spec.scalarCount ?? 0,
        sources: listed?.sources,
        loss: LOSSES.indexOf(shape.loss),
      };
      const listener = listenerFor(this.waiters);
      this.engine =
        processor.name === 'cpu'
          ? new addon.Engine(nativeSpec, processor.instructionSet, processor.threads, listener)
          : new addon.Engine(nativeSpec, processor.precision, processor.index, listener);
    } catch (cause) {
      throw this.failure('could not start', cause);
    }
  }

  writeRows(firstRow: number, features: WrittenRows, targets: Float32Array): void {
    if (features instanceof Int32Array) {
      this.access(() => this.engine.listRows(firstRow, features, targets));
      return;
    }
    if (features instanceof Uint8Array) {
      this.access(() => this.engine.writeBytes(firstRow, features, targets));
      return;
    }
    if (!(features instanceof Float32Array)) {
      this.engine.writeSparseRows(firstRow, features.starts, features.indices, features.values, targets);
      return;
    }
    this.access(() => this.engine.writeRows(firstRow, features, targets));
  }

  writeImages(firstRow: number, pixels: Uint8Array, values: Float32Array, targets: Float32Array): void {
    this.access(() => this.engine.writeImages(firstRow, pixels, values, targets));
  }

  readSlots(first: number, count: number): Float32Array {
    const slots = new Float32Array(count * this.layout.slotSize);
    this.access(() => this.engine.readSlots(first, slots));
    return this.layout.unpackSlots(slots);
  }

  writeSlots(first: number, vectors: Float32Array): void {
    this.access(() => this.engine.writeSlots(first, this.layout.packSlots(vectors)));
  }

  get storedSize(): number {
    return this.layout.slotSize;
  }

  readStored(slot: number, into: Float32Array): void {
    this.access(() => this.engine.readSlots(slot, into));
  }

  writeStored(slot: number, from: Float32Array): void {
    this.access(() => this.engine.writeSlots(slot, from));
  }

  readScalars(first: number, count: number): Float64Array {
    const scalars = new Float64Array(count);
    this.access(() => this.engine.readScalars(first, scalars));
    return scalars;
  }

  readCounters(): Float64Array {
    const counters = new Float64Array(this.counterCount);
    this.access(() => this.engine.readCounters(counters));
    return counters;
  }

  writeCounters(counters: Float64Array): void {
    this.access(() => this.engine.writeCounters(counters));
  }

  run(plan: Plan): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      this.engine.submit(plan.words, plan.numbers);
      setWorking(this.engine, true);
      this.waiters.push((outcome) => {
        setWorking(this.engine, this.waiters.length > 0);
        if (outcome.error !== undefined) return reject(this.failure('stopped', outcome.error));
        const change = this.changeOfFiles();
        return change ? reject(change) : resolve(outcome);
      });
    });
  }

  /** The outputs of a graph on the first `count` rows, row after row. */
  predict(slot: number, count: number): Float32Array {
    const outputs = new Float32Array(count * this.layout.shape.outputs);
    this.access(() => this.engine.predict(slot, outputs));
    return outputs;
  }

  rowsTrained(): number {
    return this.engine.rowsTrained();
  }

  pause(): void {
    this.engine.pause();
  }

  close(): void {
    this.engine.close();
    for (const waiter of this.waiters.splice(0)) {
      waiter({ rounds: 0, results: new Float64Array(), error: 'it was closed' });
    }
  }

  /** Wraps the failure of a copy to or from the engine, as a GPU's can fail at any time. */
  private access(copy: () => void): void {
    try {
      copy();
    } catch (cause) {
      throw this.failure('failed', cause);
    }
  }

  /** No result may come out of an engine whose rows have changed under it. */
  private changeOfFiles(): unknown {
    try {
      for (const file of this.files) file.requireUnchanged();
      return undefined;
    } catch (problem) {
      return problem;
    }
  }

  private failure(what: string, cause: unknown): unknown {
    const change = this.changeOfFiles();
    if (change) return change;
    const engine = this.name === 'cpu' ? 'The native engine' : 'The cuda backend';
    const reason = messageOf(cause).replace(/^(std::)?bad.alloc.*/, 'out of memory');
    return new LocalSgdError('BACKEND_FAILED', `${engine} ${what}: ${reason}.`, { cause });
  }
}
