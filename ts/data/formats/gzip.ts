// A gzip file is one or more members, which a tape or a block device may have padded with zeros.
import type { Gunzip } from 'node:zlib';
import { errnoOf } from '../../support/files.js';
import { byteSize } from '../../support/wording.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import { MOST_DEFLATE_RATIO } from '../rows/limits.js';
import { type ByteStream, CHUNK_BYTES } from './byte-stream.js';

/**
 * This much is unpacked whatever the ratio. A gzip stream does not state its size, so the check runs as it is read.
 */
const ALWAYS_UNPACKED_BYTES = 32e6;

export function isGzip(prefix: Uint8Array): boolean {
  return prefix[0] === 0x1f && prefix[1] === 0x8b;
}

/**
 * Feeds the unpacker until it ends, which Node's does at the first padding. What it has not taken goes back
 * to `packed`.
 */
async function feed(unpacker: Gunzip, packed: ByteStream): Promise<void> {
  for await (const chunk of packed.chunks()) {
    const before = unpacker.bytesWritten;
    await new Promise((resolve) => unpacker.write(chunk, resolve));
    if (unpacker.destroyed && !unpacker.readableEnded) return;
    const taken = unpacker.bytesWritten - before;
    if (taken < chunk.length) return packed.putBack(chunk.subarray(taken));
  }
  unpacker.end();
}

/** Skips zero bytes, and returns whether anything follows them. */
async function skipPadding(packed: ByteStream): Promise<boolean> {
  for await (const chunk of packed.chunks()) {
    const end = chunk.findIndex((byte) => byte !== 0);
    if (end < 0) continue;
    packed.putBack(chunk.subarray(end));
    return true;
  }
  return false;
}

/** `packedSize` is 0 where it is not known. */
export async function* gunzip(packed: ByteStream, name: string, packedSize: number): AsyncGenerator<Buffer> {
  const { createGunzip } = await import('node:zlib');
  let [taken, unpacked] = [0, 0];
  try {
    do {
      const unpacker = createGunzip({ chunkSize: CHUNK_BYTES });
      const feeding = feed(unpacker, packed).catch((error) => unpacker.destroy(error));
      for await (const chunk of unpacker) {
        unpacked += chunk.length;
        const ratio = unpacked / (taken + unpacker.bytesWritten);
        if (unpacked > ALWAYS_UNPACKED_BYTES && ratio > MOST_DEFLATE_RATIO) {
          refuseSize(
            `${name} would unpack to about ${byteSize(Math.max(ratio * packedSize, unpacked))}, over ${MOST_DEFLATE_RATIO} times its size, as a gzip bomb does. If it is real data, unpack it first.`,
          );
        }
        yield chunk;
      }
      await feeding;
      taken += unpacker.bytesWritten;
    } while (await skipPadding(packed));
  } catch (error) {
    if (!errnoOf(error)?.startsWith('Z_')) throw error;
    refuseData(`${name} is not a whole gzip file: ${(error as Error).message}. Fetch it again.`, error);
  }
}
