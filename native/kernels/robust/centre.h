// A weighted sum of updates, and their distances from it, in one pass over memory.
#pragma once

#include "../robust.h"
#include "../vectors.h"

namespace localsgd::LOCALSGD_ISA {

// So many terms are summed in float before they join a sum in double.
constexpr size_t kTermsInFloat = 32;
constexpr int kCentreVectors = 8;
constexpr size_t kCentreAhead = 128;

// Fetches what a later tile will read of a vector. Each of a tile's two loops takes half of that.
template <int Vectors>
LOCALSGD_INLINE void prefetchTile(const float* tile, int firstLine, int step) {
  LOCALSGD_UNROLL
  for (int line = firstLine; line < Vectors * kLanes / 16; line += step)
    prefetch(tile + kCentreAhead + 16 * line);
}

template <int Vectors>
LOCALSGD_INLINE void sumTile(const Centring& centring, size_t at) {
  Doubles totals[2 * Vectors] = {};
  for (size_t first = 0; first < centring.termCount; first += kTermsInFloat) {
    Floats sums[Vectors] = {};
    for (size_t i = first; i < lesser(first + kTermsInFloat, centring.termCount); ++i) {
      const float* term = centring.terms[i] + at;
      const Floats weight = splat(centring.weights[i]);
      prefetchTile<Vectors>(term, 0, 1);
      LOCALSGD_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[v] += weight * load(term + v * kLanes);
    }
    float stored[Vectors * kLanes];
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) store(stored + v * kLanes, sums[v]);
    for (int v = 0; v < 2 * Vectors; ++v) totals[v] += loadWidened(stored + v * kDoubleLanes);
  }
  for (int v = 0; v < 2 * Vectors; ++v)
    store(centring.centre + at + v * kDoubleLanes, __builtin_convertvector(totals[v], HalfFloats));
}

template <int Vectors>
LOCALSGD_INLINE void measureTile(const Centring& centring, size_t at, float* squares) {
  Floats centre[Vectors];
  LOCALSGD_UNROLL
  for (int v = 0; v < Vectors; ++v) centre[v] = load(centring.centre + at + v * kLanes);
  for (size_t i = 0; i < centring.measuredCount; ++i) {
    const float* update = centring.measured[i] + at;
    if (centring.termCount < centring.measuredCount) prefetchTile<Vectors>(update, 0, 1);
    Floats sums[2] = {load(squares + i * kLanes)};
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Floats difference = load(update + v * kLanes) - centre[v];
      sums[v % 2] += difference * difference;
    }
    store(squares + i * kLanes, sums[0] + sums[1]);
  }
}

// `given` is copied, so that no store can be taken to change it.
inline void findCentreOf(const Centring centring, size_t begin, size_t end, float* squares,
                         double* distances) {
  constexpr size_t kTile = kCentreVectors * kLanes;
  __builtin_memset(squares, 0, centring.measuredCount * sizeof(Floats));
  size_t at = begin;
  for (; at + kTile <= end; at += kTile) {
    sumTile<kCentreVectors>(centring, at);
    measureTile<kCentreVectors>(centring, at, squares);
  }
  for (; at < end; at += kPadding) {
    sumTile<kPadding / kLanes>(centring, at);
    measureTile<kPadding / kLanes>(centring, at, squares);
  }
  for (size_t i = 0; i < centring.measuredCount; ++i) {
    double total = 0;
    for (int lane = 0; lane < kLanes; ++lane) total += squares[i * kLanes + lane];
    // The square of a finite float can overflow a float, but not a double.
    distances[i] = total < __builtin_inf() ? total
                                           : squaredDistance(centring.measured[i] + begin,
                                                             centring.centre + begin, end - begin);
  }
}

}  // namespace localsgd::LOCALSGD_ISA
