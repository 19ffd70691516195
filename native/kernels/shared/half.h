// The fp16 compressor's rounding, for the CPU and the GPU. Include simd.h or cuda/portable.cuh
// first.
#pragma once

namespace localsgd::LOCALSGD_ISA {

// Rounds a float, or a vector of them, to the nearest half-precision value. Ties go to even, and
// values beyond the range saturate.
template <class Value>
LOCALSGD_INLINE Value nearestHalf(Value value) {
  constexpr float kLargest = 65504, kSmallestNormal = 0x1p-14f;
  const Value size = magnitude(value) > kLargest ? kLargest - Value{} : magnitude(value);
  const auto bits = bitsOf(size);
  const Value normal = fromBits((bits + 0xfffu + (bits >> 13 & 1u)) & ~0x1fffu);
  // Floats beside 0.5 are 2^-24 apart, just as half precision's subnormals are.
  const Value subnormal = (size + 0.5f) - 0.5f;
  return withSignOf(size >= kSmallestNormal ? normal : subnormal, value);
}

}  // namespace localsgd::LOCALSGD_ISA
