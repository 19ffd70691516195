// Layer normalization (Ba et al., 2016) of each whole row. Its weight and its bias have an entry
// for each of the row's values, and lie as those do.
#pragma once

#include "../graph/normalization.h"

namespace localsgd::LOCALSGD_ISA {

struct LayerNorm {
  static constexpr TakesWhole kTakesWhole = TakesWhole::backward;

  static void plan(const Operation& op, Needs& needs) {
    planNorm(op, needs);
    const Value& output = op.output;
    needs.tensors[kWeight] =
        needs.tensors[kBias] = {{1, 1, size_t(output.channels), pixelsOf(output)},
                                {0, 0, 1, size_t(output.pitch)},
                                output.size};
  }

  static void forward(const Operation& op, const Pass& pass) {
    const float *weight = pass.tensor(op, kWeight), *bias = pass.tensor(op, kBias);
    for (size_t row = 0; row < pass.rows; ++row) {
      const Normalization norm = over(op, pass, row);
      norm.measure();
      norm.invert();
      float* outputs = pass.values(op.output, row);
      forEachVector(op.output, [&](size_t at, int c) {
        const Floats shift = bias ? load(bias + at) : Floats{};
        store(outputs + at, norm.normalized(at, c) * load(weight + at) + shift);
      });
    }
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float* weight = pass.tensor(op, kWeight);
    float *weightGradient = pass.gradient(op, kWeight), *biasGradient = pass.gradient(op, kBias);
    for (size_t row = 0; row < pass.rows; ++row) {
      const Normalization norm = over(op, pass, row);
      const float* errors = pass.errors(op.output, row);
      forEachVector(op.output, [&](size_t at, int c) {
        if (biasGradient) addTo(biasGradient + at, load(errors + at));
        if (weightGradient) addTo(weightGradient + at, load(errors + at) * norm.normalized(at, c));
      });
      const auto errorAt = [=](size_t at, int) LOCALSGD_INLINE_LAMBDA {
        return load(errors + at) * load(weight + at);
      };
      norm.sumErrors(errorAt);
      norm.addErrors(errorAt);
    }
  }

 private:
  static Normalization over(const Operation& op, const Pass& pass, size_t row) {
    return Normalization(op, pass, row, pixelsOf(op.output), op.output.channels);
  }

  template <class Visit>
  static void forEachVector(const Value& value, Visit visit) {
    for (size_t pixel = 0; pixel < value.size; pixel += value.pitch) {
      for (int c = 0; c < value.channels; c += kLanes) visit(pixel + c, c);
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
