// A function of each value by itself.
#pragma once

#include "../graph/elementwise.cuh"
// After portable.cuh, whose macros it uses.
#include "../../kernels/shared/mapping.h"

namespace localsgd::cuda {

struct Map : Elementwise<Map> {
  explicit Map(const Operation& op) : mapping(op) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    const Float4 inputs = place.load(pass.values(op.inputs[0]));
    return byLane([&](int i) { return mapping.valueAt(inputs.at[i]); });
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int,
                                  const Place& place) const {
    const Float4 inputs = place.load(pass.values(op.inputs[0]));
    return place.load(pass.errors(op.output)) *
           byLane([&](int i) { return mapping.slopeAt(inputs.at[i]); });
  }

  MapRule mapping;
};

}  // namespace localsgd::cuda
