import { type Backend, type BackendSpec, parameterCount, trainableCount } from '../../backend/backend.js';
import { pack, packedBytes, unpack } from '../../backend/codec.js';
import type { Compressor } from '../../plan/plan.js';
import type { Stretch } from '../placement/node-blocks.js';

/** Takes a backend's slots to the bytes of a compressor and back. Frozen parameters stay behind. */
export class Packer {
  private readonly backend: Backend;
  private readonly spec: BackendSpec;
  /** Of the flat vector. */
  private readonly trainable: Stretch[] = [];
  private readonly values: Float32Array;
  private readonly flat: Float32Array;

  constructor(backend: Backend, spec: BackendSpec) {
    this.backend = backend;
    this.spec = spec;
    let first = 0;
    for (const { inputs, outputs, bias, weights, biases } of spec.shape.layers) {
      const middle = first + inputs * outputs;
      const end = middle + (bias ? outputs : 0);
      if (weights.rate !== 0) this.trainable.push({ first, end: middle });
      if (biases.rate !== 0) this.trainable.push({ first: middle, end });
      first = end;
    }
    this.values = new Float32Array(trainableCount(spec.shape));
    this.flat = new Float32Array(parameterCount(spec.shape));
  }

  bytesOf(compressor: Compressor): number {
    return packedBytes(compressor, this.values.length);
  }

  pack(slot: number, compressor: Compressor, node: number, round: number): Uint8Array {
    const { backend, values } = this;
    const flat = backend.readSlots(slot, 1);
    let at = 0;
    for (const { first, end } of this.trainable) {
      values.set(flat.subarray(first, end), at);
      at += end - first;
    }
    return pack(values, compressor, { key: this.spec.compressionKey, node, round }, backend.name !== 'js');
  }

  unpack(bytes: Uint8Array, compressor: Compressor, slot: number): void {
    const values = unpack(bytes, compressor, this.values);
    let at = 0;
    for (const { first, end } of this.trainable) {
      this.flat.set(values.subarray(at, at + end - first), first);
      at += end - first;
    }
    this.backend.writeSlots(slot, this.flat);
  }
}
