#include "sparse_rows.h"

#include <bit>

#include "../require.h"

namespace localsgd {

void SparseRows::writeDense(size_t row, const float* values) {
  const uint32_t length = layout_.features + layout_.hasConstant, pitch = layout_.weightPitch;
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
  SparseEntry* entries = roomFor(indices.size() + 1);
  for (size_t i = 0; i < indices.size(); ++i) {
    const uint32_t index = indices[i];
    require(index < inputs, "a sparse index is out of range");
    entries[i] = {index * pitch, values[i]};
  }
  entries[indices.size()] = {inputs * pitch, 1};
  keep(row, entries, indices.size() + layout_.hasConstant);
}

void SparseRows::keep(size_t row, SparseEntry* entries, size_t count) {
  const uint32_t pitch = layout_.weightPitch;
  // Each filler names another feature, or its update would wait for that of the one before.
  for (uint32_t input = 0; count >= 4 * kEntryGroup && count % kEntryGroup != 0; ++input)
    entries[count++] = {input * pitch, 0};
  rows_[row] = {entries, count};
  heap_.keep(count);
}

}  // namespace localsgd
