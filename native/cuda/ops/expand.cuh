// A flat value, repeated along a new axis, or over the pixels of an image whose channels it is.
#pragma once

#include "../graph/elementwise.cuh"
// After portable.cuh, whose macros it uses.
#include "../../kernels/shared/reduction.h"

namespace localsgd::cuda {

struct Expand : Elementwise<Expand> {
  explicit Expand(const Operation& op)
      : length(op.settings[0]), inner(op.settings[1]), givesImage(pixelsOf(op.output) > 1) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    const float* const inputs = pass.values(op.inputs[0], place.row);
    return place.byChannel([&](uint32_t at) {
      const auto [line, within] = inner.split(at);
      return inputs[givesImage ? at : length.split(line).quotient * inner.value() + within];
    });
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int,
                                  const Place& place) const {
    const float* const errors = pass.errors(op.output, place.row);
    const uint32_t span = length.value() * inner.value();
    return place.byChannel([&](uint32_t at) {
      const auto [outer, within] = inner.split(at);
      return givesImage ? sumOf(errors, at, op.output.size, op.output.pitch)
                        : sumOf(errors + outer * span, within, span, inner.value());
    });
  }

  Divisor length, inner;
  bool givesImage;
};

}  // namespace localsgd::cuda
