// Dropout (Srivastava et al., 2014). Its one setting is the rate. It draws the same bits as
// ts/backend/js/ops/dropout.ts, and checkpoints depend on them.
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

struct Dropout {
  static void plan(const Operation& op, Needs& needs) {
    needs.saved = op.output.size;
    needs.work = 32.0 * op.output.size;
  }

  static void forward(const Operation& op, const Pass& pass) {
    const Value& output = op.output;
    if (!pass.training)
      return copy(pass.values(output), pass.values(op.inputs[0]), pass.rows * output.size);
    const uint32_t least = static_cast<uint32_t>(op.settings[0] * 0x1p32);
    const Floats gain = splat(static_cast<float>(1 / (1 - op.settings[0])));
    for (size_t row = 0; row < pass.rows; ++row) {
      const RandomKey key = pass.keyOf(op.site, row);
      const float* inputs = pass.values(op.inputs[0], row);
      float *outputs = pass.values(output, row), *factors = pass.saved(op, row);
      size_t at = 0;
      for (uint32_t pixel = 0; pixel < pixelsOf(output); ++pixel) {
        for (int c = 0; c < output.pitch; c += kLanes, at += kLanes) {
          const Words bits = threefry(key, Words{} + pixel, (Words)(laneIndices() + c)).low;
          const Floats factor = bits >= least ? gain : Floats{};
          store(factors + at, factor);
          store(outputs + at, factor * load(inputs + at));
        }
      }
    }
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float *errors = pass.errors(op.output), *factors = pass.saved(op);
    float* below = pass.errors(op.inputs[0]);
    for (size_t at = 0; at < pass.rows * op.output.size; at += kLanes)
      addTo(below + at, load(factors + at) * load(errors + at));
  }
};

}  // namespace localsgd::LOCALSGD_ISA
