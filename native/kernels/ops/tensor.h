// A tensor as a flat value, the same in each row. It does not read its input, which is the model's.
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

struct TensorValue {
  static constexpr TakesWhole kTakesWhole = TakesWhole::backward;

  static void plan(const Operation& op, Needs& needs) {
    needs.tensors[kWeight] = vectorOf(op.output.channels);
    needs.takesPackedInput = true;
    needs.work = 16.0 * op.output.size;
  }

  static void forward(const Operation& op, const Pass& pass) {
    for (size_t row = 0; row < pass.rows; ++row)
      copy(pass.values(op.output, row), pass.tensor(op, kWeight), op.output.size);
  }

  static void backward(const Operation& op, const Pass& pass) {
    float* gradient = pass.gradient(op, kWeight);
    for (size_t row = 0; gradient && row < pass.rows; ++row)
      addMultiple(gradient, 1, pass.errors(op.output, row), op.output.size);
  }
};

}  // namespace localsgd::LOCALSGD_ISA
