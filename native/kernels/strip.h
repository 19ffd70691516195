#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

// A strip may take this many vectors, which leaves registers for a factor and a load.
constexpr int kMostStripParts = kRegisters == 32 ? 16 : 13;

// A run of floats, held in as many registers as it needs. The last may be half a vector.
template <int Length>
struct Strip {
  static constexpr int kPartLanes = lesser(Length, kLanes);
  static constexpr int kParts = Length / kPartLanes;
  static constexpr int kWhole = kParts * kPartLanes;
  using Part = typename VectorOf<kPartLanes>::Type;
  Part parts[kParts];
  HalfFloats rest;

  static LOCALSGD_INLINE Part partAt(const float* from, int p) {
    const Part part = load<Part>(from + p * kPartLanes);
    // With the one part in a register, the multiply-add takes its factor straight from memory.
    return kParts == 1 && kLanes == 16 ? inRegister(part) : part;
  }

  static LOCALSGD_INLINE Strip at(const float* from) {
    Strip strip{};
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) strip.parts[p] = partAt(from, p);
    if constexpr (kWhole < Length) strip.rest = load<HalfFloats>(from + kWhole);
    return strip;
  }

  static LOCALSGD_INLINE void fetch(const float* from) {
    LOCALSGD_UNROLL
    for (int at = 0; at < Length; at += kPadding) __builtin_prefetch(from + at);
  }

  LOCALSGD_INLINE void storeAt(float* to) const {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) store(to + p * kPartLanes, parts[p]);
    if constexpr (kWhole < Length) store(to + kWhole, rest);
  }

  LOCALSGD_INLINE void operator+=(const Strip& other) {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) parts[p] += other.parts[p];
    if constexpr (kWhole < Length) rest += other.rest;
  }

  LOCALSGD_INLINE void gain(float factor, const float* from) {
    const Part factors = spread(factor);
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) parts[p] += factors * partAt(from, p);
    if constexpr (kWhole < Length)
      rest += load<HalfFloats>(&factors) * load<HalfFloats>(from + kWhole);
  }

  LOCALSGD_INLINE void addTo(float* to, float factor) const {
    const Part factors = spread(factor);
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) store(to + p * kPartLanes, partAt(to, p) + factors * parts[p]);
    if constexpr (kWhole < Length)
      store(to + kWhole, load<HalfFloats>(to + kWhole) + load<HalfFloats>(&factors) * rest);
  }

 private:
  // The half vector takes its factor from the whole one's register.
  static LOCALSGD_INLINE Part spread(float factor) {
    return kWhole < Length ? inRegister(factor - Part{}) : factor - Part{};
  }
};

}  // namespace localsgd::LOCALSGD_ISA
