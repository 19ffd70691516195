// The product of two values, place by place.
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

struct Multiply {
  static void plan(const Operation& op, Needs& needs) { needs.work = 16.0 * op.output.size; }

  static void forward(const Operation& op, const Pass& pass) {
    const float *first = pass.values(op.inputs[0]), *second = pass.values(op.inputs[1]);
    float* products = pass.values(op.output);
    for (size_t at = 0; at < pass.rows * op.output.size; at += kLanes)
      store(products + at, load(first + at) * load(second + at));
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float* errors = pass.errors(op.output);
    for (int i = 0; i < 2; ++i) {
      if (!op.inputs[i].hasErrors) continue;
      const float* other = pass.values(op.inputs[1 - i]);
      float* below = pass.errors(op.inputs[i]);
      for (size_t at = 0; at < pass.rows * op.output.size; at += kLanes)
        addTo(below + at, load(errors + at) * load(other + at));
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
