// The compressors that work value by value, in place.
#pragma once

#include "simd.h"
// Shared code comes after simd.h, whose macros it uses.
#include "shared/half.h"
#include "shared/threefry.h"

namespace localsgd::LOCALSGD_ISA {

inline void roundToHalf(float* values, size_t length) {
  for (size_t at = 0; at < length; at += kLanes) store(values + at, nearestHalf(load(values + at)));
}

// QSGD (Alistarh et al., 2017). Value j takes the draw at counter j, whatever the vector width.
inline float quantize(float* values, size_t length, uint32_t levels, double divisor, RandomKey key,
                      uint32_t node, uint32_t round) {
  Doubles squares{};
  for (size_t at = 0; at < length; at += kDoubleLanes) {
    squares += loadWidened(values + at) * loadWidened(values + at);
  }
  double total = 0;
  for (int lane = 0; lane < kDoubleLanes; ++lane) total += squares[lane];
  // The norm is rounded first, because it is sent as a float.
  const float norm = static_cast<float>(__builtin_sqrt(total));
  if (norm == 0) return 0;
  const float top = static_cast<float>(levels);
  const auto own = threefry(key, node, round);
  for (size_t at = 0; at < length; at += kLanes) {
    const Words counters = (Words)laneIndices() + static_cast<uint32_t>(at);
    const Words bits = threefry(RandomKey{own.low, own.high}, counters, Words{}).low;
    const Floats draw = __builtin_convertvector((Ints)(bits >> 8), Floats) * 0x1p-24f;
    const Floats value = load(values + at);
    const Floats exact = magnitude(value) / norm * top;
    // The comparison makes NaN take the bound, so that the conversion to an integer is defined.
    const Floats scaled = exact < top ? exact : splat(top);
    const Floats lower = __builtin_convertvector(__builtin_convertvector(scaled, Ints), Floats);
    const Floats level = draw < scaled - lower ? lower + 1.0f : lower;
    store(values + at, withSignOf(level, value));
  }
  return static_cast<float>(norm / (levels * divisor));
}

}  // namespace localsgd::LOCALSGD_ISA
