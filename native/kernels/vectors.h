// Element-wise work on whole weight vectors.
#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kWideSums = 8;
constexpr size_t kWideCells = kWideSums * kDoubleLanes;
// Memory serves a few long streams faster than many.
constexpr size_t kMostStreams = 4;

// The hardware's prefetcher does not follow many streams across the ends of pages, so this does.
// Fetching past a vector's end is harmless. It fetches into L1 only if the streams are few.
template <int Vectors, bool AreFew>
LOCALSGD_INLINE void prefetchAhead(const float* tile) {
  constexpr size_t kBytesAhead = 2048;
  LOCALSGD_UNROLL
  for (size_t line = 0; Vectors > 2 && line < Vectors * sizeof(HalfFloats); line += 64) {
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(tile) + kBytesAhead + line;
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, AreFew ? 3 : 2);
  }
}

// Sums are in double and rounded once. In float, coefficients would not sum to 1, so that repeated
// averaging would drift, and a mean over a million nodes would lose most of its digits. With
// InTurns, it adds only a few sources from `first` on, and keeps the sums in `carried`.
template <int Vectors, bool InTurns = false>
LOCALSGD_INLINE void combineTile(const Combination& combination, size_t at, size_t first = 0,
                                 Doubles* carried = nullptr) {
  const size_t end =
      InTurns ? lesser(first + kMostStreams, combination.sourceCount) : combination.sourceCount;
  Doubles sums[Vectors];
  LOCALSGD_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = first > 0 ? carried[v] : Doubles{};
  for (size_t s = first; s < end; ++s) {
    const float* source = combination.sources[s] + at;
    const double coefficient = combination.coefficients[s];
    prefetchAhead<Vectors, InTurns>(source);
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[v] += coefficient * loadWidened(source + v * kDoubleLanes);
    }
  }
  if (end < combination.sourceCount) {
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) carried[v] = sums[v];
    return;
  }
  for (size_t t = 0; t < combination.targetCount; ++t) {
    float* target = combination.targets[t] + at;
    prefetchAhead<Vectors, InTurns>(target);
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(target + v * kDoubleLanes, __builtin_convertvector(sums[v], HalfFloats));
    }
  }
}

// Takes the sources a few at a time, which changes no sum's order. It covers whole blocks from `at`
// on, and returns where it stopped.
__attribute__((noinline)) inline size_t combineInTurns(const Combination& combination, size_t at,
                                                       size_t end) {
  constexpr size_t kBlock = 4096;
  Doubles carried[kBlock / kDoubleLanes];
  for (; at + kBlock <= end; at += kBlock) {
    for (size_t first = 0; first < combination.sourceCount; first += kMostStreams) {
      for (size_t i = 0; i < kBlock; i += kWideCells)
        combineTile<kWideSums, true>(combination, at + i, first, carried + i / kDoubleLanes);
    }
  }
  return at;
}

inline void combine(const Combination& combination, size_t begin, size_t end) {
  const bool hasManyStreams = combination.sourceCount > kMostStreams && end - begin >= kLongStrip;
  size_t at = hasManyStreams ? combineInTurns(combination, begin, end) : begin;
  for (; at + kWideCells <= end; at += kWideCells) combineTile<kWideSums>(combination, at);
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
  return maskOf((Ints)carried < 0) == 0;
}

}  // namespace localsgd::LOCALSGD_ISA
