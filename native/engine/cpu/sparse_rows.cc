#include "sparse_rows.h"

#include <algorithm>
#include <bit>

#include "../require.h"

namespace localsgd {

size_t completeRow(const RowLayout& layout, SparseEntry* entries, size_t count) {
  const uint32_t inputs = layout.features, pitch = layout.weightPitch;
  if (layout.hasConstant) entries[count++] = {inputs * pitch, 1};
  // Each filler names another feature, or its update would wait for that of the one before.
  for (uint32_t input = 0; count >= 4 * kEntryGroup && count % kEntryGroup != 0; ++input)
    entries[count++] = {std::min(input, inputs - 1) * pitch, 0};
  return count;
}

void SparseRows::writeDense(size_t row, const float* values) {
  const uint32_t length = layout_.features, pitch = layout_.weightPitch;
  SparseEntry* entries = roomFor(length);
  size_t count = 0;
  for (uint32_t i = 0; i < length; ++i) {
    const float value = values[i];
    entries[count] = {i * pitch, value};
    // The shift drops the sign, so this skips +0 and −0 in fewer instructions than comparing
    // floats.
    count += std::bit_cast<uint32_t>(value) << 1 != 0;
  }
  keep(row, entries, count);
}

void SparseRows::write(size_t row, std::span<const int32_t> indices,
                       std::span<const float> values) {
  const uint32_t inputs = layout_.features, pitch = layout_.weightPitch;
  SparseEntry* entries = roomFor(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    const uint32_t index = indices[i];
    require(index < inputs, "a sparse index is out of range");
    entries[i] = {index * pitch, values[i]};
  }
  keep(row, entries, indices.size());
}

void SparseRows::keep(size_t row, SparseEntry* entries, size_t count) {
  count = completeRow(layout_, entries, count);
  rows_[row] = {entries, count};
  heap_.keep(count);
}

}  // namespace localsgd
