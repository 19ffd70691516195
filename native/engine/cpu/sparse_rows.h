#pragma once

#include <span>
#include <vector>

#include "../machine/float_buffer.h"

namespace localsgd {

// Rows as their non-zero entries, for a first layer that lies input after input.
class SparseRows {
 public:
  SparseRows(const Layer& layer, size_t rowCount) : layer_(layer), rows_(rowCount) {}

  const SparseRow* data() const { return rows_.data(); }
  size_t entryCount() const { return entryCount_; }

  // `values` is a padded row, with its constant input.
  void writeDense(size_t row, const float* values);
  void write(size_t row, std::span<const int32_t> indices, std::span<const float> values);

 private:
  SparseEntry* roomFor(size_t entries);
  void keep(size_t row, size_t entries);

  const Layer& layer_;
  std::vector<SparseRow> rows_;
  // Blocks never move, since the rows point into them.
  std::vector<FloatBuffer> blocks_;
  std::span<SparseEntry> free_;
  size_t entryCount_ = 0;
};

}  // namespace localsgd
