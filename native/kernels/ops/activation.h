// The activations and their derivatives, for a vector of values at a time.
#pragma once

#include "../simd.h"

namespace localsgd::LOCALSGD_ISA {

LOCALSGD_INLINE Floats sigmoid(Floats x) {
  const Floats odds = expOfNonPositive(-magnitude(x));
  return (x > 0 ? splat(1) : odds) / (1.0f + odds);
}

LOCALSGD_INLINE Floats hyperbolicTangent(Floats x) {
  const Floats size = magnitude(x);
  const Floats decay = expOfNonPositive(-2.0f * size);
  // Near 0, 1 − decay would cancel, so the Taylor series takes over.
  const Floats square = x * x;
  Floats series = square * (62.0f / 2835) - 17.0f / 315;
  series = series * square + 2.0f / 15;
  series = series * square - 1.0f / 3;
  const Floats near = size + size * square * series;
  return withSignOf(size < 0.25f ? near : (1.0f - decay) / (1.0f + decay), x);
}

static_assert(static_cast<int>(kStackActivations) == 4,
              "the next two functions need every activation of a stack");

LOCALSGD_INLINE Floats activate(Activation activation, Floats x) {
  if (activation == Activation::relu) return x < 0 ? Floats{} : x;
  if (activation == Activation::tanh) return hyperbolicTangent(x);
  return activation == Activation::sigmoid ? sigmoid(x) : x;
}

// Returns `errors` times the activation's slope, which is found from its output.
LOCALSGD_INLINE Floats throughActivation(Activation activation, Floats output, Floats errors) {
  if (activation == Activation::relu) return output > 0 ? errors : Floats{};
  if (activation == Activation::tanh) return errors * (1.0f - output * output);
  return activation == Activation::sigmoid ? errors * output * (1.0f - output) : errors;
}

// Turns a layer's sums into a row of the next layer's inputs: it activates them, and writes the
// constant and the padding. It does the floats from `begin` up to `end`.
inline void activateRow(Activation activation, const Layer& next, float* row, size_t begin,
                        size_t end) {
  const Floats constant = splat(next.bias ? 1 : 0);
  for (size_t k = begin; k < end; k += kLanes) {
    const Ints index = laneIndices() + static_cast<int32_t>(k);
    const Floats tail = index == next.inputs ? constant : Floats{};
    store(row + k, index < next.inputs ? activate(activation, load(row + k)) : tail);
  }
}

}  // namespace localsgd::LOCALSGD_ISA
