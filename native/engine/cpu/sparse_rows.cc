#include "sparse_rows.h"

#include <algorithm>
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
  keep(row, count);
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
  keep(row, indices.size() + layout_.hasConstant);
}

SparseEntry* SparseRows::roomFor(size_t entries) {
  entries += kEntryGroup;
  if (free_.size() < entries) {
    // Blocks grow with the whole, so that few rows take little and many get huge pages.
    constexpr size_t kLeast = 1 << 10;
    const size_t size = std::max({2 * entries, entryCount_, kLeast});
    float* block = blocks_.emplace_back(size, sizeof(SparseEntry) / sizeof(float)).data();
    free_ = {reinterpret_cast<SparseEntry*>(block), size};
  }
  return free_.data();
}

void SparseRows::keep(size_t row, size_t entries) {
  const uint32_t pitch = layout_.weightPitch;
  // Each filler names another feature, or its update would wait for that of the one before.
  for (uint32_t input = 0; entries >= 4 * kEntryGroup && entries % kEntryGroup != 0; ++input)
    free_[entries++] = {input * pitch, 0};
  rows_[row] = {free_.data(), entries};
  free_ = free_.subspan(entries);
  entryCount_ += entries;
}

}  // namespace localsgd
