// A flat row as an image, which is the reverse of a flattening.
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

struct Unflatten {
  static void plan(const Operation& op, Needs& needs) {
    needs.takesPackedInput = true;
    needs.work = 16.0 * op.output.size;
  }

  static void forward(const Operation& op, const Pass& pass) {
    const Value& output = op.output;
    for (size_t row = 0; row < pass.rows; ++row) {
      transposeMatrix(pass.values(op.inputs[0], row), pixelsOf(output), pass.values(output, row),
                      output.pitch, output.channels, pixelsOf(output));
    }
  }

  static void backward(const Operation& op, const Pass& pass) {
    const Value& output = op.output;
    for (size_t row = 0; row < pass.rows; ++row) {
      transposeMatrix<true>(pass.errors(output, row), output.pitch, pass.errors(op.inputs[0], row),
                            pixelsOf(output), pixelsOf(output), output.channels);
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
