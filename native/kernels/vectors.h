// Element-wise work on whole weight vectors.
#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

// The hardware does not follow many streams across the ends of pages. Past a vector's end this
// fetches in vain, and does no harm.
template <int Vectors>
LOCALSGD_INLINE void prefetchAhead(const float* tile) {
  constexpr size_t kBytesAhead = 2048;
  LOCALSGD_UNROLL
  for (size_t line = 0; Vectors > 2 && line < Vectors * sizeof(HalfFloats); line += 64)
    prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(tile) + kBytesAhead + line));
}

// Sums are in double and rounded once. In float, coefficients would not sum to 1, so that repeated
// averaging would drift, and a mean over a million nodes would lose most of its digits.
template <int Vectors>
LOCALSGD_INLINE void combineTile(const Combination& combination, size_t at) {
  Doubles sums[Vectors] = {};
  for (size_t s = 0; s < combination.sourceCount; ++s) {
    const float* source = combination.sources[s] + at;
    const double coefficient = combination.coefficients[s];
    prefetchAhead<Vectors>(source);
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[v] += coefficient * loadWidened(source + v * kDoubleLanes);
    }
  }
  for (size_t t = 0; t < combination.targetCount; ++t) {
    float* target = combination.targets[t] + at;
    prefetchAhead<Vectors>(target);
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(target + v * kDoubleLanes, __builtin_convertvector(sums[v], HalfFloats));
    }
  }
}

inline void combine(const Combination& combination, size_t begin, size_t end) {
  constexpr int kWide = 8;
  size_t at = begin;
  for (; at + kWide * kDoubleLanes <= end; at += kWide * kDoubleLanes) {
    combineTile<kWide>(combination, at);
  }
  for (; at + kLanes <= end; at += kLanes) combineTile<2>(combination, at);
  for (; at < end; ++at) {
    double sum = 0;
    for (size_t s = 0; s < combination.sourceCount; ++s) {
      sum += combination.coefficients[s] * combination.sources[s][at];
    }
    for (size_t t = 0; t < combination.targetCount; ++t) {
      combination.targets[t][at] = static_cast<float>(sum);
    }
  }
}

inline double squaredDistance(const float* a, const float* b, size_t length) {
  Doubles sums[2] = {};
  for (size_t at = 0; at < length; at += kLanes) {
    for (int half = 0; half < 2; ++half) {
      const size_t from = at + half * kDoubleLanes;
      const Doubles difference = loadWidened(a + from) - loadWidened(b + from);
      sums[half] += difference * difference;
    }
  }
  double total = 0;
  for (int lane = 0; lane < kDoubleLanes; ++lane) total += sums[0][lane] + sums[1][lane];
  return total;
}

inline bool allFinite(const float* values, size_t length) {
  // Adding 1 to the exponent carries into the sign bit only for infinities and NaN.
  Words carried{};
  for (size_t at = 0; at < length; at += kLanes) {
    carried |= (load<Words>(values + at) & 0x7f800000u) + 0x00800000u;
  }
#if defined(__AVX512F__)
  return _mm512_movepi32_mask((__m512i)carried) == 0;
#else
  uint32_t any = 0;
  for (int lane = 0; lane < kLanes; ++lane) any |= carried[lane];
  return any >> 31 == 0;
#endif
}

}  // namespace localsgd::LOCALSGD_ISA
