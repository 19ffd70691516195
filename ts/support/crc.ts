import * as zlib from 'node:zlib';

/** Undefined before Node 20.15, which has none; a check is then skipped. */
export function crc32(bytes: Uint8Array, before: number = 0): number | undefined {
  return zlib.crc32?.(bytes, before);
}
