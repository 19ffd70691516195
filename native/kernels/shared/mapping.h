// The functions of the operation `map`, for one value at a time. Include simd.h or
// cuda/portable.cuh first.
#pragma once

#include <math.h>

#include "../graph.h"

namespace localsgd::LOCALSGD_ISA {

// In the order of MAP_FUNCTIONS in ts/model/mappings.ts.
enum class MapFunction : int32_t {
  affine,
  clip,
  power,
  exp,
  log,
  erf,
  abs,
  elu,
  softplus,
  step,
  detach,
  count
};

struct MapRule {
  MapFunction function;
  float a, b;

  constexpr explicit MapRule(const Operation& op)
      : function(static_cast<MapFunction>(int(op.settings[0]))),
        a(static_cast<float>(op.settings[1])),
        b(static_cast<float>(op.settings[2])) {}

  LOCALSGD_INLINE float valueAt(float x) const {
    switch (function) {
      case MapFunction::clip:
        return x < a ? a : x > b ? b : x;
      case MapFunction::power:
        return raised(x, a);
      case MapFunction::exp:
        return expf(x);
      case MapFunction::log:
        return logf(x);
      case MapFunction::erf:
        return erff(x);
      case MapFunction::abs:
        return fabsf(x);
      case MapFunction::elu:
        return x > 0 ? x : a * expm1f(x);
      case MapFunction::softplus:
        return (x > 0 ? x : 0.0f) + log1pf(expf(-fabsf(x)));
      case MapFunction::step:
        return x > 0;
      case MapFunction::detach:
        return x;
      default:
        return a * x + b;
    }
  }

  LOCALSGD_INLINE float slopeAt(float x) const {
    switch (function) {
      case MapFunction::clip:
        return x > a && x < b;
      case MapFunction::power:
        return a * raised(x, a - 1);
      case MapFunction::exp:
        return expf(x);
      case MapFunction::log:
        return 1.0f / x;
      case MapFunction::erf:
        return 1.12837917f * expf(-x * x);
      case MapFunction::abs:
        return (x > 0) - (x < 0);
      case MapFunction::elu:
        return x > 0 ? 1.0f : a * expf(x);
      case MapFunction::softplus:
        return 1.0f / (1.0f + expf(-x));
      case MapFunction::step:
      case MapFunction::detach:
        return 0;
      default:
        return a;
    }
  }

 private:
  // The usual exponents need no call of the C library.
  static LOCALSGD_INLINE float raised(float x, float exponent) {
    if (exponent == 1 || exponent == 2 || exponent == 3)
      return exponent == 1 ? x : exponent == 2 ? x * x : x * x * x;
    return exponent == -1 ? 1.0f / x : exponent == -2 ? 1.0f / (x * x) : powf(x, exponent);
  }
};

}  // namespace localsgd::LOCALSGD_ISA
