// A value with its axes in another order.
#pragma once

#include "../graph/elementwise.cuh"
// After portable.cuh, whose macros it uses.
#include "../../kernels/shared/axes.h"

namespace localsgd::cuda {

struct Transpose : Elementwise<Transpose> {
  struct Walk {
    Divisor sizes[kMostAxes];
    uint32_t strides[kMostAxes];

    explicit Walk(const Permutation& permutation) {
      for (int axis = 0; axis < kMostAxes; ++axis) {
        sizes[axis] = permutation.sizes[axis];
        strides[axis] = permutation.strides[axis];
      }
    }

    LOCALSGD_INLINE Float4 gather(const float* from, const Place& place) const {
      return place.byChannel([&](uint32_t rest) {
        uint32_t at = 0;
        LOCALSGD_UNROLL
        for (int axis = kMostAxes - 1; axis >= 0; --axis) {
          const auto [outer, own] = sizes[axis].split(rest);
          at += own * strides[axis];
          rest = outer;
        }
        return from[at];
      });
    }
  };

  explicit Transpose(const Operation& op)
      : ofOutput(Permutation(op.settings, true)), ofInput(Permutation(op.settings, false)) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    return ofOutput.gather(pass.values(op.inputs[0], place.row), place);
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int,
                                  const Place& place) const {
    return ofInput.gather(pass.errors(op.output, place.row), place);
  }

  Walk ofOutput, ofInput;
};

}  // namespace localsgd::cuda
