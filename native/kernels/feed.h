// Hands out a run of rows block by block. Features are read where they lie; targets are gathered so
// that a vector holds one target of several rows.
#pragma once

#include "shuffle.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kSpareRows = 3;

struct Block {
  // The rows, in the one of these forms in which they are kept. Of floats, kSpareRows past the
  // count can be read too.
  const float* const* rows;
  const SparseRow* sparse;
  const Shade* const* shades;
  // Target t of row r is at [t · kWindowPitch + r].
  const float* targets;
  int count;
  // As many rows again follow, and are worth prefetching.
  bool hasUpcoming;

  const float* const* upcoming() const { return hasUpcoming ? rows + count : nullptr; }
  const Shade* const* upcomingShades() const { return hasUpcoming ? shades + count : nullptr; }
};

class Feed {
 public:
  // The next `total` rows of the stream; unless `shuffled`, in the shard's own order. With null
  // `targets`, none are gathered.
  Feed(const Model& model, const Rows& rows, const Stream& stream, uint64_t total, bool shuffled,
       float* targets)
      : model_(model),
        rows_(rows),
        stream_(stream),
        windowStart_(stream.position),
        end_(stream.position + total),
        shuffled_(shuffled),
        targets_(targets) {}

  LOCALSGD_INLINE Block take(int count) {
    const int wanted = rows_.distant ? 2 * count : count;
    if (cursor_ + wanted > filled_ && windowStart_ + filled_ < end_) refill();
    const Block block{pointers_ + cursor_,
                      sparse_ + cursor_,
                      shades_ + cursor_,
                      targets_ ? targets_ + cursor_ : nullptr,
                      count,
                      rows_.distant && cursor_ + wanted <= filled_};
    cursor_ += count;
    return block;
  }

 private:
  __attribute__((noinline)) void refill() {
    windowStart_ += cursor_;
    cursor_ = 0;
    const int count = static_cast<int>(lesser<uint64_t>(end_ - windowStart_, kWindowRows));
    filled_ = count;
    if (shuffled_) {
      shuffledRows(stream_, windowStart_, count, indices_);
    } else {
      uint32_t next = windowStart_ % stream_.rowCount;
      for (int i = 0; i < count; ++i) {
        indices_[i] = next;
        next = next + 1 == stream_.rowCount ? 0 : next + 1;
      }
    }
    const uint32_t firstRow = stream_.firstRow;
    // Whole vectors, so that no loop has a tail. The spare places name the shard's first row.
    const int whole = (count + kSpareRows + kLanes - 1) & -kLanes;
    for (int i = 0; i < whole; i += kLanes) {
      store(indices_ + i,
            (laneIndices() + i < count ? load<Words>(indices_ + i) : Words{}) + firstRow);
    }

    const size_t perRow = model_.targetsPerRow;
    for (size_t target = 0; targets_ && target < perRow; ++target) {
      gatherTargets(rows_.targets + target, perRow, count, targets_ + target * kWindowPitch);
    }
    // In 32 bits, so that a vector multiply takes one instruction.
    const uint32_t stride = static_cast<uint32_t>(model_.layers[0].stride);
    if (const float* features = rows_.features) {
      for (int i = 0; i < whole; ++i) pointers_[i] = features + uint64_t{indices_[i]} * stride;
    } else if (const Shade* shades = rows_.shades) {
      for (int i = 0; i < count; ++i) shades_[i] = shades + uint64_t{indices_[i]} * stride;
    } else {
      for (int i = 0; i < count; ++i) sparse_[i] = rows_.sparse[indices_[i]];
    }
  }

  // Plain loads, which measured faster than a gather instruction.
  LOCALSGD_INLINE void gatherTargets(const float* from, size_t perRow, int count, float* to) const {
    int i = 0;
    for (; perRow == 1 && i < count; i += 4) {
      LOCALSGD_UNROLL
      for (int j = i; j < i + 4; ++j) to[j] = from[indices_[j]];
    }
    for (; i < count; ++i) to[i] = from[indices_[i] * perRow];
  }

  const Model& model_;
  const Rows& rows_;
  const Stream stream_;
  uint64_t windowStart_;
  const uint64_t end_;
  const bool shuffled_;
  float* const targets_;
  int cursor_ = 0;
  int filled_ = 0;
  alignas(64) uint32_t indices_[kWindowPitch];
  alignas(64) const float* pointers_[kWindowPitch];
  SparseRow sparse_[kWindowRows];
  const Shade* shades_[kWindowRows];
};

}  // namespace localsgd::LOCALSGD_ISA
