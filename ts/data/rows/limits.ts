// Limits that several formats share. docs/reference/limits.md states them.
import { LocalSgdError } from '../../support/errors.js';
import { requireMemory } from '../../support/machine/memory.js';
import { byteSize, grouped } from '../../support/wording.js';
import { refuseSize } from './errors.js';

export const MOST_COLUMNS = 500_000;
export const MOST_ROWS: number = 2 ** 31 - 2;
/** The memory that a row takes beside its cells: its target, and its entries in the split and the partition. */
export const ROW_BYTES = 40;

export const LARGEST_ARRAY_BYTES: number = 2 ** 32 - 1;

/** Deflate cannot compress by more than this ratio. */
export const DEFLATE_CEILING = 1032;
/** A file that is compressed by more is refused as a bomb. Real data rarely reaches 50 to 1. */
export const MOST_DEFLATE_RATIO = 500;
/** This much is unpacked whatever the ratio, if a file states its unpacked size beforehand. */
const ALWAYS_UNPACKED_BYTES = 128e6;

/** A caller may stop counting at the limit, so the message does not quote `count`. */
export function requireFewColumns(count: number, place: string): void {
  if (count <= MOST_COLUMNS) return;
  refuseSize(
    `${place} has more than ${grouped(MOST_COLUMNS)} columns, which is the limit for a table. If it holds many rows, save one on each line; else save the rows as .npz or LIBSVM.`,
  );
}

export function requireNoBomb(
  path: string,
  packed: number,
  unpacked: number,
  mostRatio: number,
  cure: string,
): void {
  if (unpacked <= Math.max(ALWAYS_UNPACKED_BYTES, mostRatio * packed)) return;
  refuseSize(
    `${path} would unpack to ${byteSize(unpacked)}, over ${grouped(mostRatio)} times its size, which is the limit. If it is real data, ${cure}.`,
  );
}

/** A refusal of rows that a store could hold. */
export class RowsTooLarge extends LocalSgdError {
  constructor(message: string) {
    super('TOO_LARGE', message);
  }
}

/** `requireMemory` for rows as they are read. */
export function requireRoomForRows(bytes: number, what: string, cure: string): void {
  try {
    requireMemory(bytes, what, cure);
  } catch (problem) {
    throw new RowsTooLarge((problem as Error).message);
  }
}
