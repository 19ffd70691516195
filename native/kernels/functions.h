// The functions of the stages `calculate` and `map`, as ts/plan/functions.ts defines them.
#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

using Longs = int64_t __attribute__((vector_size(4 * kLanes)));

LOCALSGD_INLINE Doubles splatDouble(double value) { return value - Doubles{}; }
LOCALSGD_INLINE Doubles magnitude(Doubles x) { return (Doubles)((Longs)x & INT64_MAX); }

LOCALSGD_INLINE Doubles roundToEven(Doubles x) {
  // From 2^52 on, every double is a whole number, so adding that rounds.
  constexpr double kWhole = 0x1p52;
  const Doubles size = magnitude(x);
  const Doubles rounded = (Doubles)((Longs)(size + kWhole - kWhole) | ((Longs)x & INT64_MIN));
  return size < kWhole ? rounded : x;
}

// C gives 1 for 1^NaN and for (±1)^∞, where JavaScript gives NaN.
LOCALSGD_INLINE double power(double base, double exponent) {
  const bool isUndefined = __builtin_fabs(base) == 1 && !__builtin_isfinite(exponent);
  return isUndefined ? __builtin_nan("") : __builtin_pow(base, exponent);
}

// Only the first `Lanes` lanes of the result count, which spares calls of the C library.
template <Function F, int Lanes = kDoubleLanes>
LOCALSGD_INLINE Doubles applyFunction(Doubles a, Doubles b, Doubles c) {
  const Doubles zero{}, one = splatDouble(1);
  const auto byLane = [&](auto of) LOCALSGD_INLINE_LAMBDA {
    Doubles result{};
    LOCALSGD_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) result[lane] = of(a[lane], b[lane]);
    return result;
  };
  switch (F) {
    case Function::copy:
      return a;
    case Function::negate:
      return -a;
    case Function::abs:
      return magnitude(a);
    case Function::sign:
      return a > zero ? one : a < zero ? -one : magnitude(a);
    case Function::sqrt:
      return byLane([](double x, double) { return __builtin_sqrt(x); });
    case Function::exp:
      return byLane([](double x, double) { return __builtin_exp(x); });
    case Function::log:
      return byLane([](double x, double) { return __builtin_log(x); });
    case Function::tanh:
      return byLane([](double x, double) { return __builtin_tanh(x); });
    case Function::floor:
      return roundToEven(a) > a ? roundToEven(a) - one : roundToEven(a);
    case Function::round:
      return roundToEven(a);
    case Function::add:
      return a + b;
    case Function::subtract:
      return a - b;
    case Function::multiply:
      return a * b;
    case Function::divide:
      return a / b;
    case Function::pow:
      return byLane([](double x, double y) { return power(x, y); });
    // Equal values can differ in the sign of a zero, of which −0 is the less. A sum passes NaN on.
    case Function::min:
      return a < b ? a : b < a ? b : a == b ? (Doubles)((Longs)a | (Longs)b) : a + b;
    case Function::max:
      return a > b ? a : b > a ? b : a == b ? (Doubles)((Longs)a & (Longs)b) : a + b;
    case Function::greater:
      return a > b ? one : zero;
    case Function::less:
      return a < b ? one : zero;
    case Function::equal:
      return a == b ? one : zero;
    case Function::select:
      return a != zero ? b : c;
  }
}

// Calls `body` with the function's number as a compile-time constant.
template <class Body>
LOCALSGD_INLINE void withFunction(Function function, Body&& body) {
  withConstant<static_cast<int>(kLastFunction), 0>(static_cast<int>(function), body);
}

}  // namespace localsgd::LOCALSGD_ISA
