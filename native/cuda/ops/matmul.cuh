// The matrix products of two flat values, each of which is a stack of matrices.
#pragma once

#include "../graph/elementwise.cuh"

namespace localsgd::cuda {

struct Matmul : Elementwise<Matmul> {
  explicit Matmul(const Operation& op)
      : lines(op.settings[0]), depth(op.settings[1]), columns(op.settings[2]) {}

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    const uint32_t k = depth.value(), n = columns.value();
    const float *left = pass.values(op.inputs[0], place.row),
                *right = pass.values(op.inputs[1], place.row);
    return place.byChannel([&](uint32_t at) {
      const auto [line, column] = columns.split(at);
      return dot(left + line * k, 1, right + lines.split(line).quotient * k * n + column, n, k);
    });
  }

  LOCALSGD_INLINE Float4 errorsAt(const Operation& op, const Pass& pass, int index,
                                  const Place& place) const {
    const uint32_t m = lines.value(), k = depth.value(), n = columns.value();
    const float *errors = pass.errors(op.output, place.row),
                *other = pass.values(op.inputs[1 - index], place.row);
    return place.byChannel([&](uint32_t at) {
      if (index == 0) {
        const auto [line, term] = depth.split(at);
        return dot(errors + line * n, 1, other + (lines.split(line).quotient * k + term) * n, 1, n);
      }
      const auto [line, column] = columns.split(at);
      const auto [matrix, term] = depth.split(line);
      return dot(other + matrix * m * k + term, k, errors + matrix * m * n + column, n, m);
    });
  }

  static LOCALSGD_INLINE float dot(const float* a, uint32_t aStep, const float* b, uint32_t bStep,
                                   uint32_t count) {
    float total = 0;
    for (uint32_t i = 0; i < count; ++i) total = fmaf(a[i * aStep], b[i * bStep], total);
    return total;
  }

  Divisor lines, depth, columns;
};

}  // namespace localsgd::cuda
