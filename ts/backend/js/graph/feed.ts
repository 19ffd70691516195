// Turns a stored row into the model's input: it decodes bytes, puts the channels first, and crops and flips a
// training row. It draws the same bits as native/kernels/graph/feed.h, and checkpoints depend on them.
import type { SparseRows } from '../../../data/rows/features.js';
import { type ModelShape, storedImageOf } from '../../../model/shape.js';
import { threefry } from '../../../random/generator.js';
import { rowKey, type StreamPlace } from './pass.js';

export interface ByteRows {
  readonly bytes: Uint8Array;
  /** Each channel's 256 values. */
  readonly pixelValues: Float32Array;
}

/** Dense rows lie end to end. */
export type GraphRows = Float64Array | SparseRows | ByteRows;

/** The stored row's value at a place. */
function readerOf(rows: GraphRows, index: number, length: number): (channel: number, at: number) => number {
  if (rows instanceof Float64Array) return (_, at) => rows[index * length + at];
  if ('bytes' in rows)
    return (channel, at) => rows.pixelValues[256 * channel + rows.bytes[index * length + at]];
  const dense = new Float64Array(length);
  for (let i = rows.starts[index]; i < rows.starts[index + 1]; i++) dense[rows.indices[i]] += rows.values[i];
  return (_, at) => dense[at];
}

/** Fills `input` from the stored rows whose indices are the first `count` of `indices`. */
export function feedRows(
  shape: ModelShape,
  rows: GraphRows,
  indices: Int32Array,
  count: number,
  training: StreamPlace | undefined,
  input: Float64Array,
): void {
  const { channels, height, width, channelsLast, cropDown, cropAcross, flips, blank } = storedImageOf(shape);
  const [fromChannel, fromPixel] = channelsLast ? [1, channels] : [height * width, 1];
  // A flat input is the row as it is stored.
  const [toChannel, toPixel] = shape.input.length === 1 ? [fromChannel, fromPixel] : [height * width, 1];
  for (let row = 0; row < count; row++) {
    const read = readerOf(rows, indices[row], shape.inputs);
    const key = training && rowKey(training, 0, row);
    const crop = key && threefry(key, 0, 0);
    const down = crop ? (crop.low % (2 * cropDown + 1)) - cropDown : 0;
    const across = crop ? (crop.high % (2 * cropAcross + 1)) - cropAcross : 0;
    const isFlipped = key && flips && threefry(key, 1, 0).low % 2 === 1;
    for (let c = 0; c < channels; c++) {
      for (let y = 0, to = row * shape.inputs + c * toChannel; y < height; y++) {
        for (let x = 0; x < width; x++, to += toPixel) {
          const line = y + down;
          const column = (isFlipped ? width - 1 - x : x) + across;
          const isInside = line >= 0 && line < height && column >= 0 && column < width;
          input[to] = isInside ? read(c, c * fromChannel + (line * width + column) * fromPixel) : blank[c];
        }
      }
    }
  }
}
