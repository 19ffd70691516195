// Vector types for the instruction set being compiled, whose namespace is LOCALSGD_ISA.
// Kernel files call no inline function from outside that namespace; see kernels.h.
#pragma once

#include <utility>

#include "kernels.h"
#include "shared/min_max.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define LOCALSGD_INLINE inline __attribute__((always_inline))
#define LOCALSGD_INLINE_LAMBDA __attribute__((always_inline))
// A sanitizer takes minutes to instrument unrolled loops, and checks no more in them.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define LOCALSGD_UNROLL
#else
#define LOCALSGD_UNROLL _Pragma("GCC unroll 32")
#endif

namespace localsgd::LOCALSGD_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(4 * kLanes)));
using HalfFloats = float __attribute__((vector_size(2 * kLanes)));
constexpr int kDoubleLanes = kLanes / 2;

template <int Lanes>
struct VectorOf {
  typedef float Type __attribute__((vector_size(4 * Lanes)));
};

template <>
struct VectorOf<1> {
  using Type = float;
};

template <class Vector = Floats, class T>
LOCALSGD_INLINE Vector load(const T* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector, class T>
LOCALSGD_INLINE void store(T* to, Vector value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// Keeps the compiler from loading a value again at each use.
template <class Vector>
LOCALSGD_INLINE Vector inRegister(Vector value) {
#if defined(__AVX2__)
  __asm__("" : "+v"(value));
#endif
  return value;
}

// Makes the compiler compute an address or an offset here and once, rather than at each use or so
// early that it is spilled.
template <class T>
LOCALSGD_INLINE T materialized(T address) {
  __asm__ volatile("" : "+r"(address));
  return address;
}

LOCALSGD_INLINE Floats splat(float value) { return value - Floats{}; }

LOCALSGD_INLINE Ints laneIndices() {
  constexpr int32_t kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(kIndices);
}

// Lane i holds 1 << i. It is a table because SSE2 cannot shift each lane by its own count.
LOCALSGD_INLINE Ints laneBits() {
  constexpr int32_t kBits[] = {1,   2,   4,    8,    16,   32,   64,    128,
                               256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  return load<Ints>(kBits);
}

LOCALSGD_INLINE Words bitsOf(Floats x) { return (Words)x; }
LOCALSGD_INLINE Floats fromBits(Words bits) { return (Floats)bits; }
LOCALSGD_INLINE Floats magnitude(Floats x) { return (Floats)((Words)x & 0x7fffffffu); }

// `size` must not be negative.
LOCALSGD_INLINE Floats withSignOf(Floats size, Floats sign) {
  return (Floats)((Words)size | ((Words)sign & 0x80000000u));
}

LOCALSGD_INLINE Floats squareRoot(Floats x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#else
  return Floats{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                __builtin_sqrtf(x[3])};
#endif
}

LOCALSGD_INLINE Doubles loadWidened(const float* from) {
  // GCC 12 splits the portable conversion into 128-bit halves.
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  return __builtin_convertvector(load<HalfFloats>(from), Doubles);
#endif
}

LOCALSGD_INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

// Bit i is set if lane i of a comparison's result is true.
LOCALSGD_INLINE uint32_t maskOf(Ints truths) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask((__m512i)truths);
#elif defined(__AVX2__)
  return _mm256_movemask_ps((Floats)truths);
#else
  const Ints bits = truths & laneBits();
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

template <int Value>
struct Constant {
  static constexpr int value = Value;
};

// Calls `body` with `count`, which lies in [Low, High], as a compile-time constant.
template <int High, int Low = 1, class Body>
LOCALSGD_INLINE void withConstant(int count, Body&& body) {
  constexpr int kMiddle = (Low + High) / 2;
  if constexpr (Low == High) {
    body(Constant<Low>{});
  } else if (count <= kMiddle) {
    withConstant<kMiddle, Low>(count, body);
  } else {
    withConstant<High, kMiddle + 1>(count, body);
  }
}

// Cuts a count into near-equal groups: 10 is 5 + 5, which runs faster than 6 + 4.
template <int Most>
class Groups {
 public:
  explicit Groups(int total)
      : count_((total + Most - 1) / Most), size_(total / count_), larger_(total % count_) {}
  int count() const { return count_; }
  int size(int group) const { return size_ + (group < larger_); }
  size_t first(int group) const { return group * size_ + lesser(group, larger_); }

 private:
  int count_, size_, larger_;
};

// Returns the lane of (a, b) that goes to `lane` when taking every other unit, first of a and then
// of b. Single floats (Unit 1) move within 128 bits, and fours move whole, since those shuffles are
// cheap on every machine.
template <int Unit>
constexpr int alternateLane(int lane, int parity) {
  const int group = Unit == 1 ? 4 : kLanes;
  const int half = group / 2;
  const int within = lane % group;
  const int unit = within % half / Unit;
  return within / half * kLanes + lane - within + (2 * unit + parity) * Unit + within % Unit;
}

template <int Unit, int Parity, int... Lane>
LOCALSGD_INLINE Floats alternate(Floats a, Floats b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, alternateLane<Unit>(Lane, Parity)...);
#else
  constexpr Ints kFrom = {alternateLane<Unit>(Lane, Parity)...};
  return __builtin_shuffle(a, b, kFrom);
#endif
}

// Lane i of the result is the sum of the lanes of vectors[i], for i < Count. Every vector is summed
// in the same order, so a result does not depend on the tile that it was computed in.
template <int Count, int Span = kLanes>
LOCALSGD_INLINE Floats sumEach(const Floats* vectors) {
  if constexpr (Span == 1) {
    return vectors[0];
  } else {
    constexpr int kHalf = Span / 2;
    constexpr int kUnit = Span <= 4 ? 1 : 4;
    constexpr std::make_integer_sequence<int, kLanes> kEveryLane{};
    const Floats a = sumEach<lesser(Count, kHalf), kHalf>(vectors);
    Floats b = a;
    if constexpr (Count > kHalf) b = sumEach<Count - kHalf, kHalf>(vectors + kHalf);
#if defined(__AVX2__) && !defined(__AVX512F__)
    // The same sums, with one shuffle across the halves in place of two.
    if constexpr (Span == kLanes && Count <= kHalf)
      return _mm256_zextps128_ps256(_mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1));
    if constexpr (Span == kLanes)
      return _mm256_blend_ps(a, b, 0xf0) + _mm256_permute2f128_ps(a, b, 0x21);
#endif
    return alternate<kUnit, 0>(a, b, kEveryLane) + alternate<kUnit, 1>(a, b, kEveryLane);
  }
}

// Interleaves the lanes of one half of a with those of the same half of b.
template <int Half, int... Lane>
LOCALSGD_INLINE Floats zip(Floats a, Floats b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (Lane % 2 * kLanes + (Half * kLanes + Lane) / 2)...);
#else
  constexpr Ints kFrom = {(Lane % 2 * kLanes + (Half * kLanes + Lane) / 2)...};
  return __builtin_shuffle(a, b, kFrom);
#endif
}

LOCALSGD_INLINE void transpose(Floats (&square)[kLanes]) {
  constexpr std::make_integer_sequence<int, kLanes> kEveryLane{};
  LOCALSGD_UNROLL
  for (int span = 1; span < kLanes; span *= 2) {
    Floats zipped[kLanes];
    LOCALSGD_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = zip<0>(square[i], square[i + kLanes / 2], kEveryLane);
      zipped[2 * i + 1] = zip<1>(square[i], square[i + kLanes / 2], kEveryLane);
    }
    LOCALSGD_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = zipped[i];
  }
}

// e^x for x ≤ 0, as 2^n · e^r with |r| ≤ ln(2)/2 and a Taylor series for e^r. NaN stays NaN.
LOCALSGD_INLINE Floats expOfNonPositive(Floats x) {
  constexpr float kUnderflow = -87.0f;
  // Adding 1.5 · 2^23 rounds to a whole number and leaves it in the low bits.
  constexpr float kRounder = 12582912.0f;
  // ln 2 is split in two parts, the first short enough that its product with n is exact.
  constexpr float kLn2High = 0.693145751953125f;
  constexpr float kLn2Low = 1.42860682e-6f;
  const Floats rounded = x * 1.44269504f + kRounder;
  const Floats n = rounded - kRounder;
  const Floats r = x - n * kLn2High - n * kLn2Low;
  Floats series = r * (1.0f / 5040) + 1.0f / 720;
  series = series * r + 1.0f / 120;
  series = series * r + 1.0f / 24;
  series = series * r + 1.0f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.0f;
  series = series * r + 1.0f;
  const Floats power = (Floats)(((Words)rounded + 127u) << 23);
  return x < kUnderflow ? Floats{} : series * power;
}

}  // namespace localsgd::LOCALSGD_ISA
