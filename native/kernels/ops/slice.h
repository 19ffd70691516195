// Evenly spaced places along one axis. Those that lie outside it are zeros, so it also pads.
#pragma once

#include "../graph/pass.h"
#include "../shared/axes.h"

namespace localsgd::LOCALSGD_ISA {

struct Slice {
  static void plan(const Operation& op, Needs& needs) { needs.work = 16.0 * op.output.size; }

  static void forward(const Operation& op, const Pass& pass) {
    const float* inputs = pass.values(op.inputs[0]);
    float* outputs = pass.values(op.output);
    zero(outputs, pass.rows * op.output.size);
    forEachRun(op, pass, [=](size_t from, size_t to, size_t count) {
      addMultiple(outputs + to, 1, inputs + from, count);
    });
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float* errors = pass.errors(op.output);
    float* below = pass.errors(op.inputs[0]);
    forEachRun(op, pass, [=](size_t from, size_t to, size_t count) {
      addMultiple(below + from, 1, errors + to, count);
    });
  }

 private:
  // Calls visit(from, to, count) for each stretch of the input that the output holds.
  template <class Visit>
  static void forEachRun(const Operation& op, const Pass& pass, Visit visit) {
    const Axis axis(op.inputs[0], op.settings[0], op.settings[1]);
    const int64_t length = axis.length, count = op.settings[2], start = op.settings[3],
                  step = op.settings[4];
    for (size_t row = 0; row < pass.rows; ++row) {
      for (size_t outer = 0; outer < axis.outer; ++outer) {
        for (int64_t place = 0; place < count; ++place) {
          const int64_t from = start + place * step;
          if (from < 0 || from >= length) continue;
          const int64_t run = step == 1 ? lesser(count - place, length - from) : 1;
          visit(row * op.inputs[0].size + (outer * length + from) * axis.inner,
                row * op.output.size + (outer * count + place) * axis.inner, run * axis.inner);
          place += run - 1;
        }
      }
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
