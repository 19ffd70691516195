import * as zlib from 'node:zlib';

/** Returns undefined before Node 20.15, which has no zlib.crc32. Callers then skip their check. */
export function crc32(bytes: Uint8Array, before: number = 0): number | undefined {
  return zlib.crc32?.(bytes, before);
}
