// A flat row as an image, which is the reverse of a flattening.
#pragma once

#include "../graph/elementwise.cuh"

namespace localsgd::cuda {

struct Unflatten : Elementwise<Unflatten> {
  explicit Unflatten(const Operation& op) : pixels(pixelsOf(op.output)) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    const float* const inputs = pass.values(op.inputs[0], place.row) + place.pixel;
    return place.byChannel([&](uint32_t channel) { return inputs[channel * pixels.value()]; });
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int,
                                  const Place& place) const {
    return place.byChannel([&](uint32_t at) {
      const auto [channel, pixel] = pixels.split(at);
      return pass.errors(op.output)[place.pixelIn(op.output, pixel) + channel];
    });
  }

  Divisor pixels;
};

}  // namespace localsgd::cuda
