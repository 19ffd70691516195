#pragma once

#include <vector>

#include "../../kernels/kernels.h"
#include "row_heap.h"

namespace localsgd {

// Rows whose values are all k / 255, each kept as a PixelRow.
class PixelRows {
 public:
  // `lanes` is that of the kernels that will read them.
  PixelRows(size_t rowCount, size_t stride, size_t lanes);

  const PixelRow* data() const { return rows_.data(); }
  size_t bytes() const { return sizeof(uint16_t) * heap_.used() + sizeof(PixelRow) * rows_.size(); }

  // Takes a padded row. Returns false, and keeps nothing, if a value is no pixel.
  bool write(size_t row, const float* values);
  // Writes all rows into zeroed floats.
  void unpack(float* features) const;

 private:
  // Keeps the row that is in `pixels_`.
  PixelRow pack();

  const size_t stride_, lanes_;
  std::vector<PixelRow> rows_;
  std::vector<Pixel> pixels_;
  RowHeap<uint16_t> heap_;
};

}  // namespace localsgd
