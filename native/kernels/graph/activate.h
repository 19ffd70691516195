// The activation that ends each operation of a graph, in place on a block's values and errors.
#pragma once

#include "../ops/activation.h"
#include "pass.h"

namespace localsgd::LOCALSGD_ISA {

// Φ(x) and its derivative. The tail is formula 7.1.26 of Abramowitz and Stegun, within 1e-7.
struct Normal {
  Floats below, density;
};

LOCALSGD_INLINE Normal normalAt(Floats x) {
  const Floats bell = expOfNonPositive(-0.5f * x * x);
  const Floats t = 1.0f / (1.0f + 0.2316419f * magnitude(x));
  Floats series = t * 0.5307027145f - 0.7265760135f;
  series = series * t + 0.7107068705f;
  series = series * t - 0.142248368f;
  series = series * t + 0.127414796f;
  const Floats tail = series * t * bell;
  return {x < 0 ? tail : 1.0f - tail, bell * 0.3989422804f};
}

static_assert(static_cast<int>(Activation::count) == 6,
              "the next two functions need every activation");

inline void activateOutput(const Operation& op, const Pass& pass) {
  float* values = pass.values(op.output);
  const size_t length = pass.rows * op.output.size;
  const auto map = [=](auto function) LOCALSGD_INLINE_LAMBDA {
    for (size_t at = 0; at < length; at += kLanes) store(values + at, function(load(values + at)));
  };
  const float slope = op.slope;
  switch (op.activation) {
    case Activation::relu:
      return map([](Floats x) { return activate(Activation::relu, x); });
    case Activation::leakyRelu:
      return map([=](Floats x) { return x < 0 ? slope * x : x; });
    case Activation::tanh:
      return map([](Floats x) { return hyperbolicTangent(x); });
    case Activation::gelu:
      if (pass.training) copy(pass.area(op.sumsOffset, op.output.size), values, length);
      return map([](Floats x) { return x * normalAt(x).below; });
    case Activation::sigmoid:
      // This is the one that would not leave the padding zero.
      for (size_t pixel = 0; pixel < length; pixel += op.output.pitch) {
        for (int c = 0; c < op.output.channels; c += kLanes) {
          float* at = values + pixel + c;
          store(at, firstLanes(sigmoid(load(at)), op.output.channels - c));
        }
      }
      return;
    default:
      return;
  }
}

// Turns the errors of an operation's output into those of its sums.
inline void passErrorsThroughActivation(const Operation& op, const Pass& pass) {
  const Activation activation = op.activation;
  const float* kept = activation == Activation::gelu ? pass.area(op.sumsOffset, op.output.size)
                                                     : pass.values(op.output);
  float* errors = pass.errors(op.output);
  const size_t length = pass.rows * op.output.size;
  const auto map = [=](auto function) LOCALSGD_INLINE_LAMBDA {
    for (size_t at = 0; at < length; at += kLanes)
      store(errors + at, function(load(kept + at), load(errors + at)));
  };
  const float slope = op.slope;
  switch (activation) {
    case Activation::linear:
      return;
    case Activation::relu:
      return map(
          [](Floats y, Floats error) { return throughActivation(Activation::relu, y, error); });
    case Activation::leakyRelu:
      return map([=](Floats y, Floats error) { return y > 0 ? error : slope * error; });
    case Activation::gelu:
      return map([](Floats x, Floats error) {
        const Normal normal = normalAt(x);
        return error * (normal.below + x * normal.density);
      });
    default:
      return map([=](Floats y, Floats error) { return throughActivation(activation, y, error); });
  }
}

}  // namespace localsgd::LOCALSGD_ISA
