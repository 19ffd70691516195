// The sum or the maximum along one axis. As in PyTorch's `amax`, equal maxima share their error.
#pragma once

#include "../graph/pass.h"
#include "../shared/axes.h"
#include "../shared/reduction.h"

namespace localsgd::LOCALSGD_ISA {

struct Reduce {
  static void plan(const Operation& op, Needs& needs) { needs.work = 32.0 * op.inputs[0].size; }

  static void forward(const Operation& op, const Pass& pass) {
    const float* inputs = pass.values(op.inputs[0]);
    float* outputs = pass.values(op.output);
    forEachLine(op, pass, [&](size_t to, size_t first, size_t end, size_t step) {
      outputs[to] =
          isMaximum(op) ? peakOf(inputs, first, end, step).value : sumOf(inputs, first, end, step);
    });
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float *inputs = pass.values(op.inputs[0]), *errors = pass.errors(op.output);
    float* below = pass.errors(op.inputs[0]);
    forEachLine(op, pass, [&](size_t to, size_t first, size_t end, size_t step) {
      const Peak peak = isMaximum(op) ? peakOf(inputs, first, end, step) : Peak{0, 1};
      for (size_t at = first; at < end; at += step) {
        if (!isMaximum(op) || inputs[at] == peak.value) below[at] += errors[to] / peak.count;
      }
    });
  }

 private:
  static bool isMaximum(const Operation& op) { return op.settings[2] != 0; }

  // Calls visit(to, first, end, step) for each output, with the places of its inputs.
  template <class Visit>
  static void forEachLine(const Operation& op, const Pass& pass, Visit visit) {
    const auto [outer, length, inner] = Axis(op.inputs[0], op.settings[0], op.settings[1]);
    for (size_t row = 0; row < pass.rows; ++row) {
      for (size_t block = 0, to = row * op.output.size; block < outer; ++block) {
        const size_t corner = row * op.inputs[0].size + block * length * inner;
        for (size_t i = 0; i < inner; ++i) visit(to++, corner + i, corner + length * inner, inner);
      }
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
