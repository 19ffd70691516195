#pragma once

#include <span>
#include <vector>

#include "../layout.h"
#include "row_heap.h"

namespace localsgd {

// Rows kept as their non-zero entries, each of which says where its feature's weights are.
class SparseRows {
 public:
  SparseRows(const RowLayout& layout, size_t rowCount) : layout_(layout), rows_(rowCount) {}

  const SparseRow* data() const { return rows_.data(); }
  size_t entryCount() const { return heap_.used(); }

  // `values` is a padded row, with its constant input.
  void writeDense(size_t row, const float* values);
  void write(size_t row, std::span<const int32_t> indices, std::span<const float> values);

 private:
  SparseEntry* roomFor(size_t entries) { return heap_.roomFor(entries + 2 * kEntryGroup); }
  void keep(size_t row, SparseEntry* entries, size_t count);

  const RowLayout layout_;
  std::vector<SparseRow> rows_;
  RowHeap<SparseEntry> heap_;
};

}  // namespace localsgd
