// A value with its axes in another order.
#pragma once

#include "../graph/pass.h"
#include "../shared/axes.h"

namespace localsgd::LOCALSGD_ISA {

struct Transpose {
  static void plan(const Operation& op, Needs& needs) { needs.work = 32.0 * op.output.size; }

  static void forward(const Operation& op, const Pass& pass) {
    move<false>(op, pass, Permutation(op.settings, true), pass.values(op.inputs[0]),
                pass.values(op.output));
  }

  static void backward(const Operation& op, const Pass& pass) {
    move<true>(op, pass, Permutation(op.settings, false), pass.errors(op.output),
               pass.errors(op.inputs[0]));
  }

 private:
  // It goes through `to` in order, a matrix of its last two axes at a time.
  template <bool Adds>
  static void move(const Operation& op, const Pass& pass, const Permutation& walk,
                   const float* from, float* to) {
    constexpr int kDown = kMostAxes - 2, kAcross = kMostAxes - 1;
    const size_t lines = walk.sizes[kDown], columns = walk.sizes[kAcross];
    const size_t matrices = op.output.channels / (lines * columns);
    for (size_t matrix = 0; matrix < matrices; ++matrix) {
      size_t corner = 0, rest = matrix;
      for (int axis = kDown; axis-- > 0 && rest > 0; rest /= walk.sizes[axis])
        corner += rest % walk.sizes[axis] * walk.strides[axis];
      for (size_t row = 0; row < pass.rows; ++row) {
        const float* source = from + row * op.output.size + corner;
        float* target = to + row * op.output.size + matrix * lines * columns;
        if (walk.strides[kDown] == 1) {
          transposeMatrix<Adds>(source, walk.strides[kAcross], target, columns, columns, lines);
          continue;
        }
        for (size_t y = 0; y < lines; ++y, source += walk.strides[kDown], target += columns) {
          for (size_t x = 0; x < columns; ++x)
            target[x] = (Adds ? target[x] : 0.0f) + source[x * walk.strides[kAcross]];
        }
      }
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
