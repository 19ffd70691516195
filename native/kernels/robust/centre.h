// A weighted sum of updates, and their distances from it, in one pass over memory.
#pragma once

#include "../robust.h"
#include "../vectors.h"

namespace localsgd::LOCALSGD_ISA {

// So many terms are summed in float before they join a sum in double.
constexpr size_t kTermsInFloat = 32;
// Memory is fastest when a few vectors are read side by side, each in a long run.
constexpr size_t kSideBySide = 8;

template <int Terms>
LOCALSGD_INLINE void addTerms(const float* const* terms, const float* weights, size_t begin,
                              size_t length, float* sums) {
  const float* from[Terms];
  Floats weight[Terms];
  LOCALSGD_UNROLL
  for (int i = 0; i < Terms; ++i) from[i] = terms[i] + begin, weight[i] = splat(weights[i]);
  for (size_t at = 0; at < length; at += kLanes) {
    Floats sum = load(sums + at);
    LOCALSGD_UNROLL
    for (int i = 0; i < Terms; ++i) sum += weight[i] * load(from[i] + at);
    store(sums + at, sum);
  }
}

inline void sumTerms(const Centring& centring, size_t begin, size_t length) {
  alignas(64) double totals[kMostCentred];
  alignas(64) float sums[kMostCentred];
  __builtin_memset(totals, 0, length * sizeof(double));
  for (size_t first = 0; first < centring.termCount; first += kTermsInFloat) {
    const size_t last = lesser(first + kTermsInFloat, centring.termCount);
    __builtin_memset(sums, 0, length * sizeof(float));
    for (size_t i = first; i < last; i += kSideBySide) {
      withConstant<kSideBySide>(lesser(kSideBySide, last - i), [&](auto count) {
        addTerms<decltype(count)::value>(centring.terms + i, centring.weights + i, begin, length,
                                         sums);
      });
    }
    for (size_t at = 0; at < length; ++at) totals[at] += sums[at];
  }
  for (size_t at = 0; at < length; ++at) centring.centre[begin + at] = totals[at];
}

template <int Count>
LOCALSGD_INLINE void measure(const float* const* vectors, const float* centre, size_t begin,
                             size_t end, double* distances) {
  Floats squares[Count] = {};
  for (size_t at = begin; at < end; at += kLanes) {
    const Floats middle = load(centre + at);
    LOCALSGD_UNROLL
    for (int i = 0; i < Count; ++i) {
      const Floats difference = load(vectors[i] + at) - middle;
      squares[i] += difference * difference;
    }
  }
  for (int i = 0; i < Count; ++i) {
    double total = 0;
    for (int lane = 0; lane < kLanes; ++lane) total += squares[i][lane];
    // The square of a finite float can overflow a float, but not a double.
    distances[i] = total < __builtin_inf()
                       ? total
                       : squaredDistance(vectors[i] + begin, centre + begin, end - begin);
  }
}

// `centring` is copied, so that no store can be taken to change it.
inline void findCentreOf(const Centring centring, size_t begin, size_t end, double* distances) {
  sumTerms(centring, begin, end - begin);
  for (size_t i = 0; i < centring.measuredCount; i += kSideBySide) {
    withConstant<kSideBySide>(lesser(kSideBySide, centring.measuredCount - i), [&](auto count) {
      measure<decltype(count)::value>(centring.measured + i, centring.centre, begin, end,
                                      distances + i);
    });
  }
}

}  // namespace localsgd::LOCALSGD_ISA
