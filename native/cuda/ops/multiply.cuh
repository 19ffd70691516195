// The product of two values, place by place.
#pragma once

#include "../graph/elementwise.cuh"

namespace localsgd::cuda {

struct Multiply : Elementwise<Multiply> {
  explicit Multiply(const Operation&) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    return place.load(pass.values(op.inputs[0])) * place.load(pass.values(op.inputs[1]));
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int index,
                                  const Place& place) const {
    return place.load(pass.errors(op.output)) * place.load(pass.values(op.inputs[1 - index]));
  }
};

}  // namespace localsgd::cuda
