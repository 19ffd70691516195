// What the CPU's native addon exports for computing.
import type { RowSource } from '../data/row-sources.js';
import type { RandomKey } from '../random/generator.js';
import { LocalSgdError } from '../support/errors.js';
import { type AddonStatus, loadNative } from '../support/native.js';
import { listed, show } from '../support/wording.js';
import type { Outcome } from './backend.js';
import type { LayoutSpec } from './layout.js';

/** The kernels take arrays in multiples of this many floats. It is kPadding in native/kernels/kernels.h. */
export const NATIVE_PADDING = 16;

/** A model that is no stack of dense layers. ts/backend/native-graph.ts writes these records. */
export interface NativeGraph {
  operations: Float64Array;
  feed: Float64Array;
  blank: Float32Array;
  /** Unless it is empty, rows are written as bytes. */
  pixelValues: Float32Array;
}

/** A model as flat records, which native/binding/model.cc reads. */
export interface NativeModel {
  /** The parameter table. Each tensor has its length, its rate and its decay, or −1 for none. */
  tensors: Float64Array;
  /** Each layer of a stack has its inputs, outputs and activation, and the table indices of its weight and its bias, or −1. */
  layers: Float64Array;
  graph?: NativeGraph;
  /** Whether rows are kept as their non-zeros, which changes where the weights lie. */
  isSparse: boolean;
}

export interface NativeLayout extends Omit<LayoutSpec, 'tensors'> {
  /** Each tensor of the table has its offset, rows, columns, row stride and column stride, and then its planes and blocks with theirs. */
  readonly tensors: Float64Array;
}

export interface NativeSpec extends NativeModel {
  loss: number;
  errorScales: Float64Array;
  classWeights?: Float32Array;
  rowCount: number;
  slotCount: number;
  scalarCount: number;
  shards: Int32Array;
  sources?: readonly RowSource[];
  shuffleKey: RandomKey;
  compressionKey: RandomKey;
  noiseKey: RandomKey;
}

export type NativeOutcome = Outcome & { readonly error?: string };

/** The methods of native/binding/engine_handle.h. They take rows and slots as `layOut` places them. */
export interface NativeEngine {
  writeRows(firstRow: number, features: Float32Array, targets: Float32Array): void;
  writeImages(firstRow: number, pixels: Uint8Array, values: Float32Array, targets: Float32Array): void;
  writeBytes(firstRow: number, bytes: Uint8Array, targets: Float32Array): void;
  writeSparseRows(
    firstRow: number,
    starts: Int32Array,
    indices: Int32Array,
    values: Float32Array,
    targets: Float32Array,
  ): void;
  listRows(firstRow: number, numbers: Int32Array, targets: Float32Array): void;
  readSlots(first: number, into: Float32Array): void;
  writeSlots(first: number, from: Float32Array): void;
  readScalars(first: number, into: Float64Array): void;
  readCounters(into: Float64Array): void;
  writeCounters(from: Float64Array): void;
  /** Runs a graph with the weights in `slot` on the first rows, as many as `outputs` has room for. */
  predict(slot: number, outputs: Float32Array): void;
  rowsTrained(): number;
  submit(words: Int32Array, numbers: Float64Array): void;
  pause(): void;
  /** Sets whether the engine keeps the process from exiting. */
  keepAlive(on: boolean): void;
  close(): void;
}

/** What the CPU's addon and the GPU's both export. They lay stacks out alike. */
export interface EngineAddon {
  readonly Engine: new (
    spec: NativeSpec,
    kernels: string,
    threads: number,
    listener: (outcome: NativeOutcome) => void,
  ) => NativeEngine;
  layOut(model: NativeModel): NativeLayout;
}

/** The exports of native/binding/addon.cc. */
export interface Addon extends EngineAddon {
  /** The instruction sets that this machine can run, fastest first. */
  readonly instructionSets: readonly string[];
  combine(
    vectors: readonly Float32Array[],
    coefficients: Float64Array,
    out: Float32Array,
    instructionSet: string,
    threads: number,
  ): void;
  /**
   * Takes one optimizer step, and returns whether the weights and moments are still finite. `settings` holds
   * whether it is adamw, nesterov, the rate, momentum, decay, both betas, epsilon, the proximal factor and
   * the steps taken so far.
   */
  step(
    weights: Float32Array,
    gradient: Float32Array,
    firstMoment: Float32Array | undefined,
    secondMoment: Float32Array | undefined,
    anchor: Float32Array | undefined,
    correction: Float32Array | undefined,
    settings: Float64Array,
    instructionSet: string,
    threads: number,
  ): boolean;
  /** Calls `compress` of native/engine/cpu/compression.h, and returns the unit that it gives. */
  compress(
    padded: Float32Array,
    length: number,
    kind: number,
    amount: number,
    divisor: number,
    key: RandomKey,
    node: number,
    round: number,
    instructionSet: string,
  ): number;
}

export function loadAddon(): AddonStatus<Addon> {
  return loadNative();
}

/** The fastest instruction set, unless LOCALSGD_ISA names another. */
export function chooseInstructionSet(addon: Addon): string {
  const available = addon.instructionSets;
  const forced = process.env.LOCALSGD_ISA?.trim().toLowerCase();
  if (!forced) return available[0];
  if (available.includes(forced)) return forced;
  // On arm64 the baseline is NEON.
  if (forced === 'baseline') return available[available.length - 1];
  throw new LocalSgdError(
    'INVALID_OPTION',
    `LOCALSGD_ISA must be ${listed(available, 'or')} on this machine; got ${show(process.env.LOCALSGD_ISA)}.`,
  );
}

/** Gives what it takes to call a kernel on JavaScript's own arrays, or undefined without the addon. */
export function nativeKernels(): { addon: Addon; instructionSet: string } | undefined {
  const { addon } = loadAddon();
  return addon && { addon, instructionSet: chooseInstructionSet(addon) };
}
