#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

// Puts lists of equal length next to each other, and so lets the processor predict where the loop
// over each one ends. It calls place(i, rank) for each of `count` lists, and
// returns how many are not empty.
template <class LengthOf, class Place>
LOCALSGD_INLINE int sortByLength(int count, LengthOf lengthOf, Place place) {
  // A longer list pays for its own mistaken branch.
  constexpr int kLongest = 15;
  // Empty lists go last.
  const auto keyOf = [&](int i) LOCALSGD_INLINE_LAMBDA {
    return kLongest - lesser<int>(lengthOf(i), kLongest);
  };
  int starts[kLongest + 2] = {};
  for (int i = 0; i < count; ++i) ++starts[keyOf(i) + 1];
  for (int key = 0; key < kLongest; ++key) starts[key + 1] += starts[key];
  const int filled = starts[kLongest];
  for (int i = 0; i < count; ++i) place(i, starts[keyOf(i)]++);
  return filled;
}

}  // namespace localsgd::LOCALSGD_ISA
