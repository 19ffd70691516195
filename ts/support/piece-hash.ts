import type { Hash } from 'node:crypto';

/** This leaves a thread of libuv's pool free for the program's file I/O. */
const PIECES_AT_ONCE = 3;

/** Hashes each mebibyte of a stream on a background thread, and then hashes those hashes. */
export class PieceHash {
  private readonly piece = new Uint8Array(1 << 20);
  private readonly digests: Promise<ArrayBuffer>[] = [];
  private filled = 0;

  async add(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      const part = bytes.subarray(at, at + this.piece.length - this.filled);
      this.piece.set(part, this.filled);
      this.filled += part.length;
      at += part.length;
      if (this.filled === this.piece.length) await this.handOver();
    }
  }

  async finish(into: Hash): Promise<void> {
    if (this.filled > 0) await this.handOver();
    for (const digest of this.digests) into.update(new Uint8Array(await digest));
  }

  private async handOver(): Promise<void> {
    // `digest` copies its input at once, so the piece can be filled again.
    this.digests.push(globalThis.crypto.subtle.digest('SHA-256', this.piece.subarray(0, this.filled)));
    this.filled = 0;
    await this.digests.at(-PIECES_AT_ONCE);
  }
}
