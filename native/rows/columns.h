// The passes over a large table's columns. Each gives the bits of the loop in ts/data/preprocess
// that it stands in for.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "../engine/machine/thread_pool.h"
#include "../kernels/kernels.h"

namespace localsgd {

// Some rows and columns of a matrix that lies in blocks of 2^shift rows.
template <class Cell>
struct Selection {
  std::vector<std::span<Cell>> blocks;
  uint32_t shift;
  size_t width;
  std::span<const int32_t> rows, offsets;
};

// Adds to each column's sum, row after row, its values less its centre, or the squares of those.
// A NaN is left out, and counted in `gaps`.
template <class Cell>
void sumColumns(const Kernels& kernels, const Selection<Cell>& from,
                std::span<const double> centres, bool squares, std::span<double> sums,
                std::span<double> gaps);

// Column c becomes (value − means[c]) / scales[c] at inputs[c] of an encoded row, with fills[c] in
// place of a NaN.
struct ColumnScaling {
  std::span<const int32_t> inputs;
  std::span<const double> fills, means, scales;
};

// Returns whether all results lie within float32's range.
template <class Cell>
bool scaleRows(ThreadPool& pool, const Selection<Cell>& from, const ColumnScaling& scaling,
               std::span<float> encoded);

}  // namespace localsgd
