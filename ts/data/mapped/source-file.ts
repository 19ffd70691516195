import { createHash } from 'node:crypto';
import { type BigIntStats, closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { refuse } from '../../support/errors.js';
import { readFailure } from '../../support/files.js';
import { statusOf } from '../../support/output.js';
import { PieceHash } from '../../support/piece-hash.js';
import { refuseData } from '../rows/errors.js';

const HASHED_AT_ONCE = 1 << 20;
const LONGEST_READ = 1 << 30;

/** Bytes of one version of a file. */
export interface FileRegion {
  readonly path: string;
  readonly version: string;
  readonly offset: number;
  readonly size: number;
}

/** A SourceFile as plain data. */
export interface FileState {
  readonly path: string;
  /** It changes with any write to the file, and with its replacement. */
  readonly version: string;
  readonly size: number;
  readonly knownDigest?: string;
}

function versionOf({ ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return [ino, size, mtimeNs, ctimeNs].join(' ');
}

/** A file whose rows are read again and again, and which must therefore stay as it was when it was opened. */
export class SourceFile implements FileState {
  readonly path: string;
  readonly version: string;
  readonly size: number;
  knownDigest?: string;
  #descriptor: number | undefined;

  constructor({ path, version, size, knownDigest }: FileState) {
    this.path = path;
    this.version = version;
    this.size = size;
    this.knownDigest = knownDigest;
  }

  static open(path: string): SourceFile {
    try {
      const status = statSync(path, { bigint: true });
      return new SourceFile({ path, version: versionOf(status), size: Number(status.size) });
    } catch (cause) {
      throw readFailure(path, cause);
    }
  }

  regionOf(offset: number, size: number): FileRegion {
    return { path: this.path, version: this.version, offset, size };
  }

  requireUnchanged(status: BigIntStats | undefined = statusOf(this.path)): void {
    if (status && versionOf(status) === this.version) return;
    const fate = !status
      ? 'was moved or deleted'
      : status.size < this.size
        ? 'was cut short'
        : 'was changed or replaced';
    refuseData(`${this.path} ${fate} while its rows were in use. Put it back, and start again.`);
  }

  read(into: Uint8Array, position: number): void {
    let [done, status] = [0, undefined as BigIntStats | undefined];
    try {
      const descriptor = this.descriptor();
      for (let count = 1; count > 0 && done < into.length; done += count)
        count = readSync(descriptor, into, done, Math.min(into.length - done, LONGEST_READ), position + done);
      status = fstatSync(descriptor, { bigint: true });
    } catch (cause) {
      this.requireUnchanged();
      throw readFailure(this.path, cause);
    }
    this.requireUnchanged(status);
    if (done < into.length) refuseData(`${this.path} ends before its last row.`);
  }

  /** SHA-256 of the SHA-256 of each mebibyte, so that several threads can share the work. */
  async digest(signal?: AbortSignal): Promise<string> {
    if (this.knownDigest) return this.knownDigest;
    const [pieces, whole, bytes] = [new PieceHash(), createHash('sha256'), new Uint8Array(HASHED_AT_ONCE)];
    for (let position = 0; position < this.size; position += bytes.length) {
      if (signal?.aborted) refuse('ABORTED', `Stopped while reading ${this.path}.`, signal.reason);
      const piece = bytes.subarray(0, this.size - position);
      this.read(piece, position);
      await pieces.add(piece);
    }
    await pieces.finish(whole);
    this.knownDigest = whole.digest('hex');
    return this.knownDigest;
  }

  /** It stays open only until the running code returns, so nobody has to close the rows. */
  private descriptor(): number {
    if (this.#descriptor !== undefined) return this.#descriptor;
    const descriptor = openSync(this.path, 'r');
    this.#descriptor = descriptor;
    queueMicrotask(() => {
      this.#descriptor = undefined;
      closeSync(descriptor);
    });
    return descriptor;
  }
}
