import { closeSync, fsyncSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { writeFailure } from '../../support/files.js';
import { bytesOf } from '../rows/cell-types.js';

/** Every array of a store starts here in its file, so the header can be written once the length is known. */
export const NPY_HEADER_BYTES = 128;

/**
 * Writes are this large and this aligned, so that Linux keeps the file in huge pages. Without those, each row of a
 * batch misses the TLB.
 */
const WRITTEN_AT_ONCE = 1 << 21;

function headerOf(type: string, shape: readonly number[]): Buffer {
  const header = Buffer.alloc(NPY_HEADER_BYTES, ' ');
  const sizes = shape.length === 1 ? `${shape},` : shape.join(', ');
  header.write('\x93NUMPY\x01\x00', 'latin1');
  header.writeUInt16LE(NPY_HEADER_BYTES - 10, 8);
  header.write(
    `{'descr': '${type === 'u1' ? '|' : '<'}${type}', 'fortran_order': False, 'shape': (${sizes}), }`,
    10,
  );
  header.write('\n', NPY_HEADER_BYTES - 1);
  return header;
}

/** Writes a new .npy file, a piece at a time. */
export class NpyWriter {
  readonly path: string;
  private descriptor: number | undefined;
  private pending = new Uint8Array(WRITTEN_AT_ONCE);
  private filled = NPY_HEADER_BYTES;

  constructor(path: string) {
    this.path = path;
    this.guarded(() => {
      this.descriptor = openSync(path, 'wx');
    });
  }

  append(values: ArrayBufferView): void {
    for (let rest = bytesOf(values); rest.length > 0; ) {
      const part = rest.subarray(0, this.pending.length - this.filled);
      this.pending.set(part, this.filled);
      this.filled += part.length;
      rest = rest.subarray(part.length);
      if (this.filled === this.pending.length) this.flush();
    }
  }

  /** @param type NumPy's name for it, such as f4. */
  finish(type: string, shape: readonly number[]): void {
    this.flush();
    this.pending = new Uint8Array();
    this.guarded((descriptor) => {
      writeSync(descriptor, headerOf(type, shape), 0, NPY_HEADER_BYTES, 0);
      fsyncSync(descriptor);
    });
    this.close();
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }

  private flush(): void {
    this.guarded((descriptor) => writeFileSync(descriptor, this.pending.subarray(0, this.filled)));
    this.filled = 0;
  }

  private guarded(write: (descriptor: number) => void): void {
    try {
      write(this.descriptor as number);
    } catch (cause) {
      throw writeFailure(this.path, cause);
    }
  }
}
