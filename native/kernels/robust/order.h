// Trimmed means, and so medians. A sorting network orders each coordinate in its own lane, with no
// branch on the values.
#pragma once

#include "../simd.h"

namespace localsgd::LOCALSGD_ISA {

// A line is the same kPadding coordinates of one update.
constexpr int kLineVectors = kPadding / kLanes;

LOCALSGD_INLINE void order(Floats& low, Floats& high) {
#if defined(__AVX512F__)
  const Floats least = _mm512_maskz_min_ps(0xffff, low, high);
  high = _mm512_maskz_max_ps(0xffff, low, high);
#elif defined(__AVX2__)
  const Floats least = _mm256_min_ps(low, high);
  high = _mm256_max_ps(low, high);
#else
  const Floats least = low < high ? low : high;
  high = low > high ? low : high;
#endif
  low = least;
}

// Calls compare(i, j) for each pair of Batcher's merge exchange (Knuth, algorithm 5.2.2M), from the
// pass that sorts the items which are `stride` apart down to the one that sorts all.
template <class Compare, class AfterStep>
LOCALSGD_INLINE constexpr void mergeExchange(size_t count, size_t top, size_t stride,
                                             Compare compare, AfterStep afterStep) {
  for (; stride > 0; stride /= 2) {
    for (size_t reach = top, first = 0, apart = stride;; first = stride, reach /= 2) {
      // This visits each i whose bit `stride` is that of `first`.
      for (size_t i = first; i + apart < count; i = (((i | stride) + 1) & ~stride) | first)
        compare(i, i + apart);
      afterStep();
      if (reach == stride) break;
      apart = reach - stride;
    }
  }
}

// The first passes sort groups of this many, in registers.
constexpr size_t kSortedAtOnce = kRegisters / 2;

struct GroupNetwork {
  int count;
  uint8_t pairs[kSortedAtOnce * kSortedAtOnce / 2][2];
};

constexpr GroupNetwork groupNetwork() {
  GroupNetwork network{};
  const auto add = [&](size_t i, size_t j) {
    network.pairs[network.count][0] = i;
    network.pairs[network.count++][1] = j;
  };
  mergeExchange(kSortedAtOnce, kSortedAtOnce / 2, kSortedAtOnce / 2, add, [] {});
  return network;
}

// Copies a line of the updates first, first + stride, … into `lines`, in order.
LOCALSGD_INLINE void loadSorted(const float* const* updates, size_t count, size_t first,
                                size_t stride, size_t at, float* lines) {
  constexpr GroupNetwork kNetwork = groupNetwork();
  for (int v = 0; v < kLineVectors; ++v) {
    Floats group[kSortedAtOnce];
    LOCALSGD_UNROLL
    for (size_t k = 0; k < kSortedAtOnce; ++k) {
      const size_t i = first + k * stride;
      group[k] = i < count ? load(updates[i] + at + v * kLanes) : splat(__builtin_inff());
    }
    _Pragma("GCC unroll 64") for (int pair = 0; pair < kNetwork.count; ++pair)
        order(group[kNetwork.pairs[pair][0]], group[kNetwork.pairs[pair][1]]);
    LOCALSGD_UNROLL
    for (size_t k = 0; k < kSortedAtOnce; ++k) {
      const size_t i = first + k * stride;
      if (i < count) store(lines + i * kPadding + v * kLanes, group[k]);
    }
  }
}

inline void trimmedMeanOf(const float* const* updates, size_t count, size_t trimmed, size_t begin,
                          size_t end, float* lines, float* target) {
  constexpr size_t kAhead = 2 * kPadding, kFetchedPerStep = 6;
  size_t stride = 1;
  while (stride * kSortedAtOnce < count) stride *= 2;
  const auto compare = [&](size_t i, size_t j) LOCALSGD_INLINE_LAMBDA {
    LOCALSGD_UNROLL
    for (int v = 0; v < kLineVectors; ++v) {
      float *first = lines + i * kPadding + v * kLanes, *second = lines + j * kPadding + v * kLanes;
      Floats low = inRegister(load(first)), high = inRegister(load(second));
      order(low, high);
      store(first, low);
      store(second, high);
    }
  };
  for (size_t at = begin; at < end; at += kPadding) {
    for (size_t first = 0; first < stride; ++first)
      loadSorted(updates, count, first, stride, at, lines);
    // Later lines are fetched a few at a time, so that the sort never waits for them.
    size_t fetched = 0;
    const auto fetchSome = [&]() LOCALSGD_INLINE_LAMBDA {
      for (const size_t last = lesser(fetched + kFetchedPerStep, count); fetched < last; ++fetched)
        prefetch(updates[fetched] + at + kAhead);
    };
    mergeExchange(count, stride * kSortedAtOnce / 2, stride / 2, compare, fetchSome);

    Doubles sums[2 * kLineVectors] = {};
    for (size_t i = trimmed; i < count - trimmed; ++i) {
      LOCALSGD_UNROLL
      for (int v = 0; v < 2 * kLineVectors; ++v)
        sums[v] += loadWidened(lines + i * kPadding + v * kDoubleLanes);
    }
    const double kept = count - 2 * trimmed;
    for (int v = 0; v < 2 * kLineVectors; ++v)
      store(target + at + v * kDoubleLanes, __builtin_convertvector(sums[v] / kept, HalfFloats));
  }
}

}  // namespace localsgd::LOCALSGD_ISA
