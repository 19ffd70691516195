#pragma once

#include <span>
#include <vector>

#include "../layout.h"
#include "row_heap.h"

namespace localsgd {

// Adds the constant and the fillers after a row's `count` entries, and returns the new count. They
// take at most kEntryGroup entries.
size_t completeRow(const RowLayout& layout, SparseEntry* entries, size_t count);

// Rows kept as their non-zero entries, each of which says where its feature's weights are.
class SparseRows {
 public:
  // The kernels read past a row's end, so even one that is never written points into the heap.
  SparseRows(const RowLayout& layout, size_t rowCount) : layout_(layout) {
    if (rowCount > 0) rows_.assign(rowCount, {roomFor(0), 0});
  }

  const SparseRow* data() const { return rows_.data(); }
  size_t entryCount() const { return heap_.used(); }

  // `values` is a padded row.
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
