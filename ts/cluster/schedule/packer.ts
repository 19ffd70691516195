import type { Backend, BackendSpec } from '../../backend/backend.js';
import { pack, unpack } from '../../backend/codec.js';
import { packedBytes } from '../../plan/compressors.js';
import type { Compressor } from '../../plan/plan.js';

/** Turns a backend's slots into a compressor's packed bytes and back. Frozen parameters are left out. */
export class Packer {
  private readonly backend: Backend;
  private readonly spec: BackendSpec;
  private readonly values: Float32Array;
  private readonly flat: Float32Array;

  constructor(backend: Backend, spec: BackendSpec) {
    this.backend = backend;
    this.spec = spec;
    this.values = new Float32Array(spec.shape.parameters.trainableCount);
    this.flat = new Float32Array(spec.shape.parameters.count);
  }

  bytesOf(compressor: Compressor): number {
    return packedBytes(compressor, this.values.length);
  }

  pack(slot: number, compressor: Compressor, node: number, round: number): Uint8Array {
    const { backend, values } = this;
    this.spec.shape.parameters.gatherTrainable(backend.readSlots(slot, 1), values);
    return pack(values, compressor, { key: this.spec.compressionKey, node, round }, backend.name !== 'js');
  }

  unpack(bytes: Uint8Array, compressor: Compressor, slot: number): void {
    this.spec.shape.parameters.scatterTrainable(unpack(bytes, compressor, this.values), this.flat);
    this.backend.writeSlots(slot, this.flat);
  }
}
