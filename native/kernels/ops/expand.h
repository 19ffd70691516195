// A flat value, repeated along a new axis, or over the pixels of an image whose channels it is.
#pragma once

#include "../graph/pass.h"
#include "../shared/axes.h"
#include "../shared/reduction.h"

namespace localsgd::LOCALSGD_ISA {

struct Expand {
  static void plan(const Operation& op, Needs& needs) { needs.work = 16.0 * op.output.size; }

  static void forward(const Operation& op, const Pass& pass) {
    const auto [outer, length, inner] = axisOf(op);
    for (size_t row = 0; row < pass.rows; ++row) {
      const float* inputs = pass.values(op.inputs[0], row);
      float* outputs = pass.values(op.output, row);
      for (size_t block = 0; block < outer; ++block, inputs += inner) {
        for (size_t place = 0; place < length; ++place, outputs += inner) {
          if (inner == 1)
            *outputs = *inputs;
          else
            copy(outputs, inputs, inner);
        }
      }
    }
  }

  static void backward(const Operation& op, const Pass& pass) {
    const auto [outer, length, inner] = axisOf(op);
    const size_t span = length * inner;
    for (size_t row = 0; row < pass.rows; ++row) {
      const float* errors = pass.errors(op.output, row);
      float* below = pass.errors(op.inputs[0], row);
      for (size_t block = 0; block < outer; ++block, errors += span, below += inner) {
        size_t i = 0;
        for (; i + kLanes <= inner; i += kLanes)
          addTo(below + i,
                sumOver(length, inner, [=](size_t at) { return load(errors + at + i); }));
        for (; i < inner; ++i) below[i] += sumOf(errors, i, span, inner);
      }
    }
  }

 private:
  // An image lies pixel after pixel, so there the new axis comes first.
  static Axis axisOf(const Operation& op) {
    const Value& output = op.output;
    if (pixelsOf(output) == 1) return Axis(output, op.settings[0], op.settings[1]);
    Axis axis(output, op.settings[0], output.channels);
    axis.inner = output.pitch;
    return axis;
  }
};

}  // namespace localsgd::LOCALSGD_ISA
