// The sum and the maximum of evenly spaced floats. Include simd.h or cuda/portable.cuh first.
#pragma once

#include "../graph.h"

namespace localsgd::LOCALSGD_ISA {

// It is taken in double precision, so that a long sum keeps its digits.
LOCALSGD_INLINE float sumOf(const float* values, size_t first, size_t end, size_t step) {
  double total = 0;
  for (size_t at = first; at < end; at += step) total += values[at];
  return static_cast<float>(total);
}

struct Peak {
  float value;
  // How many of the floats have that value.
  int count;
};

// A NaN wins.
LOCALSGD_INLINE Peak peakOf(const float* values, size_t first, size_t end, size_t step) {
  Peak peak{values[first], 0};
  for (size_t at = first; at < end; at += step) {
    const float value = values[at];
    if (value > peak.value || value != value) peak = {value, 0};
    peak.count += value == peak.value;
  }
  return peak;
}

}  // namespace localsgd::LOCALSGD_ISA
