// The order in which a node reads its shard: kernels/shuffle.h, for one position at a time.
#pragma once

#include "portable.cuh"
// After portable.cuh, whose macros it uses.
#include "../kernels/shared/threefry.h"

namespace localsgd::cuda {

LOCALSGD_INLINE uint32_t wrap(uint32_t place, uint32_t length) {
  return place < length ? place : place - length;
}

LOCALSGD_INLINE uint32_t rotateLine(uint32_t place, uint32_t length, uint32_t line, uint32_t salt) {
  const uint32_t mixed = line * 0x88b5 & 0xffff;
  const uint32_t hash = ((mixed ^ mixed >> 7) + salt) * 0xdb2d & 0xffff;
  return wrap(place + (hash * length >> 16), length);
}

// Returns the row of a shard of `size` rows that the node's stream has at `position`.
LOCALSGD_INLINE uint32_t shuffledRow(RandomKey key, uint32_t node, uint32_t size,
                                     uint64_t position) {
  constexpr uint32_t kKeyStep = 0x9e37;
  const uint32_t widthBits = size < 2 ? 0 : (32 - __clz(static_cast<int>(size - 1))) / 2;
  const uint32_t width = 1u << widthBits;
  const uint32_t lastLine = (size - 1) >> widthBits;
  const uint32_t lastWidth = size - (lastLine << widthBits);
  const uint32_t sweeps = widthBits >= 4 ? 3 : widthBits == 0 ? 12 : 12 / widthBits;

  const uint64_t pass = position / size;
  const uint32_t place = static_cast<uint32_t>(position - pass * size);
  const auto drawn = threefry(key, node, static_cast<uint32_t>(pass));
  const uint32_t salt = drawn.low >> 16;
  uint32_t line = place >> widthBits, column = place & (width - 1), sweepKey = drawn.low;
  for (uint32_t sweep = 0; sweep < sweeps; ++sweep, sweepKey += 2 * kKeyStep) {
    line = rotateLine(line, lastLine + (column < lastWidth), column + sweepKey, salt);
    column =
        rotateLine(column, line == lastLine ? lastWidth : width, line + sweepKey + kKeyStep, salt);
  }
  const uint32_t offset = static_cast<uint32_t>(uint64_t{drawn.high} * size >> 32);
  return wrap((line << widthBits) + column + offset, size);
}

}  // namespace localsgd::cuda
