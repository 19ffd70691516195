import { nativeIfAny } from '../support/native.js';
import { type RandomKey, threefry } from './generator.js';

const KEY_STEP = 0x9e37;
/** From this size on, the addon's vectors are worth its loading. */
const FEWEST_NATIVE = 1 << 16;

interface ShuffleAddon {
  shuffle(key: RandomKey, order: Int32Array): void;
}

/**
 * The most items in one shuffle. With more, a line's or a column's index, or the sum of two, would not fit the
 * engine's 16-bit lanes.
 */
export const MOST_SHUFFLED = 2 ** 30;

/** Moves `place` along a cycle of `length`, by an amount that hashes `line` and `salt` in 16 bits. */
function rotateLine(place: number, length: number, line: number, salt: number): number {
  const mixed = Math.imul(line, 0x88b5) & 0xffff;
  const hash = Math.imul((mixed ^ (mixed >> 7)) + salt, 0xdb2d) & 0xffff;
  const excess = place + (Math.imul(hash, length) >> 16) - length;
  // Wraps around without a branch, which would be mispredicted half the time.
  return excess + ((excess >> 31) & length);
}

/**
 * Fills `out` from `position` onwards of an endless stream of shuffles of 0 … size − 1.
 *
 * A shuffle lays the items out as a grid with a short last line, and rotates its columns and lines
 * in turn by hashed amounts. So any position can be looked up with no state, which lets a run resume
 * anywhere. Small grids mix slowly and get more sweeps; a final rotation of the whole makes each
 * item equally likely at each position. native/kernels/shuffle.h is the same function.
 */
export function readShuffled(
  key: RandomKey,
  stream: number,
  size: number,
  position: number,
  out: Int32Array,
): void {
  const widthBits = size < 2 ? 0 : (32 - Math.clz32(size - 1)) >> 1;
  const width = 1 << widthBits;
  const lastLine = (size - 1) >> widthBits;
  const lastWidth = size - (lastLine << widthBits);
  const sweeps = widthBits >= 4 ? 3 : 12 / Math.max(widthBits, 1);

  let place = (position % size) | 0;
  for (let done = 0, pass = (position - place) / size; done < out.length; pass++, place = 0) {
    const drawn = threefry(key, stream, pass);
    const passKey = drawn.low & 0xffff;
    const salt = drawn.low >>> 16;
    // floor(high · size / 2^32), in halves so that no product passes 2^53.
    const carry = Math.floor(((drawn.high & 0xffff) * size) / 2 ** 16);
    const offset = Math.floor(((drawn.high >>> 16) * size + carry) / 2 ** 16) | 0;
    for (; place < size && done < out.length; place++) {
      let line = place >> widthBits;
      let column = place & (width - 1);
      for (let sweep = 0, sweepKey = passKey; sweep < sweeps; sweep++) {
        line = rotateLine(line, lastLine + ((column - lastWidth) >>> 31), column + sweepKey, salt);
        sweepKey += KEY_STEP;
        column = rotateLine(column, line === lastLine ? lastWidth : width, line + sweepKey, salt);
        sweepKey += KEY_STEP;
      }
      const excess = (line << widthBits) + column - size + offset;
      out[done++] = excess + ((excess >> 31) & size);
    }
  }
}

/** One shuffle of 0 … size − 1. */
export function shuffledRange(key: RandomKey, size: number): Int32Array {
  const order = new Int32Array(size);
  const addon = size >= FEWEST_NATIVE && size <= MOST_SHUFFLED && nativeIfAny<ShuffleAddon>();
  if (addon) addon.shuffle(key, order);
  else if (size > 0) readShuffled(key, 0, size, 0, order);
  return order;
}
