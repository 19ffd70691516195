// Evenly spaced places along one axis. Those that lie outside it are zeros, so it also pads.
#pragma once

#include "../graph/elementwise.cuh"

namespace localsgd::cuda {

struct Slice : Elementwise<Slice> {
  explicit Slice(const Operation& op)
      : length(op.settings[0]),
        inner(op.settings[1]),
        count(op.settings[2]),
        start(op.settings[3]),
        step(op.settings[4]) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    const float* const inputs = pass.values(op.inputs[0], place.row);
    return place.byChannel([&](uint32_t at) {
      const auto [line, within] = inner.split(at);
      const auto [outer, own] = count.split(line);
      // A place before the start wraps around, and so lies past the end.
      const uint32_t from = start + int(own) * step;
      return from < length.value()
                 ? inputs[(outer * length.value() + from) * inner.value() + within]
                 : 0.0f;
    });
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int,
                                  const Place& place) const {
    const float* const errors = pass.errors(op.output, place.row);
    return place.byChannel([&](uint32_t at) {
      const auto [line, within] = inner.split(at);
      const auto [outer, own] = length.split(line);
      const int apart = int(own) - start;
      const uint32_t to = apart / step;
      return apart % step == 0 && to < count.value()
                 ? errors[(outer * count.value() + to) * inner.value() + within]
                 : 0.0f;
    });
  }

  Divisor length, inner, count;
  int start, step;
};

}  // namespace localsgd::cuda
