// How the general operations see a flat value: as an array of several axes, with the last varying
// fastest. Their settings are described in ts/model/layers/general.ts. Include simd.h or
// cuda/portable.cuh first.
#pragma once

#include "../graph.h"

namespace localsgd::LOCALSGD_ISA {

// A value as outer × length × inner, for an operation along the middle one.
struct Axis {
  size_t outer, length, inner;

  constexpr Axis(const Value& value, double along, double within)
      : outer(size_t(value.channels) * value.height * value.width / size_t(along * within)),
        length(size_t(along)),
        inner(size_t(within)) {}
};

constexpr int kMostAxes = 8;

// A walk through one side of a transposition, in order, and the strides that it takes in the other.
struct Permutation {
  size_t sizes[kMostAxes], strides[kMostAxes];

  // The settings are the input's sizes, and then the input's axis for each axis of the output.
  constexpr Permutation(const double* settings, bool walksOutput) : sizes{}, strides{} {
    const double* const order = settings + kMostAxes;
    size_t inInput[kMostAxes]{}, inputStride = 1, outputStride = 1;
    for (int axis = kMostAxes; axis-- > 0; inputStride *= size_t(settings[axis]))
      inInput[axis] = inputStride;
    for (int axis = kMostAxes; axis-- > 0;) {
      const int from = int(order[axis]), own = walksOutput ? axis : from;
      sizes[own] = size_t(settings[from]);
      strides[own] = walksOutput ? inInput[from] : outputStride;
      outputStride *= sizes[own];
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
