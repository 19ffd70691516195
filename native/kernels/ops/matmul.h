// The matrix products of two flat values, each of which is a stack of matrices.
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

struct Matmul {
  static void plan(const Operation& op, Needs& needs) {
    needs.work = 4 * op.settings[1] * op.output.size;
  }

  static void forward(const Operation& op, const Pass& pass) {
    const float *left = pass.values(op.inputs[0]), *right = pass.values(op.inputs[1]);
    float* products = pass.values(op.output);
    zero(products, pass.rows * op.output.size);
    forEachTerm(op, pass, [=](size_t inLeft, size_t inRight, size_t inOutput, size_t columns) {
      addMultiple(products + inOutput, left[inLeft], right + inRight, columns);
    });
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float *left = pass.values(op.inputs[0]), *right = pass.values(op.inputs[1]);
    const float* errors = pass.errors(op.output);
    float *ofLeft = pass.errors(op.inputs[0]), *ofRight = pass.errors(op.inputs[1]);
    forEachTerm(op, pass, [&](size_t inLeft, size_t inRight, size_t inOutput, size_t columns) {
      if (op.inputs[0].hasErrors)
        ofLeft[inLeft] += dot(errors + inOutput, right + inRight, columns);
      if (op.inputs[1].hasErrors)
        addMultiple(ofRight + inRight, left[inLeft], errors + inOutput, columns);
    });
  }

 private:
  static float dot(const float* a, const float* b, size_t count) {
    Floats sums{};
    size_t k = 0;
    for (; k + kLanes <= count; k += kLanes) sums += load(a + k) * load(b + k);
    float total = sumEach<1>(&sums)[0];
    for (; k < count; ++k) total += a[k] * b[k];
    return total;
  }

  // For each number on the left, it gives the line on the right that this multiplies, and the line
  // of the output that gains the product.
  template <class Visit>
  static void forEachTerm(const Operation& op, const Pass& pass, Visit visit) {
    const size_t lines = op.settings[0], depth = op.settings[1], columns = op.settings[2];
    for (size_t row = 0; row < pass.rows; ++row) {
      for (size_t line = 0; line < op.output.channels / columns; ++line) {
        const size_t corner = row * op.inputs[1].size + line / lines * depth * columns;
        for (size_t k = 0; k < depth; ++k) {
          visit(row * op.inputs[0].size + line * depth + k, corner + k * columns,
                row * op.output.size + line * columns, columns);
        }
      }
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
