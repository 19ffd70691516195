// The sum or the maximum along one axis. As in PyTorch's `amax`, equal maxima share their error.
#pragma once

#include "../graph/elementwise.cuh"
// After portable.cuh, whose macros it uses.
#include "../../kernels/shared/reduction.h"

namespace localsgd::cuda {

struct Reduce : Elementwise<Reduce> {
  explicit Reduce(const Operation& op)
      : length(op.settings[0]), inner(op.settings[1]), isMaximum(op.settings[2] != 0) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    const uint32_t span = length.value() * inner.value();
    return place.byChannel([&](uint32_t at) {
      const auto [outer, within] = inner.split(at);
      const float* const block = pass.values(op.inputs[0], place.row) + outer * span;
      return isMaximum ? peakOf(block, within, span, inner.value()).value
                       : sumOf(block, within, span, inner.value());
    });
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int,
                                  const Place& place) const {
    const uint32_t span = length.value() * inner.value();
    const float* const inputs = pass.values(op.inputs[0], place.row);
    return place.byChannel([&](uint32_t at) {
      const auto [line, within] = inner.split(at);
      const uint32_t outer = length.split(line).quotient;
      const float error = pass.errors(op.output, place.row)[outer * inner.value() + within];
      if (!isMaximum) return error;
      const Peak peak = peakOf(inputs + outer * span, within, span, inner.value());
      return inputs[at] == peak.value ? error / peak.count : 0.0f;
    });
  }

  Divisor length, inner;
  bool isMaximum;
};

}  // namespace localsgd::cuda
