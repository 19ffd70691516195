// Hands out a run of rows block by block. Features are read where they lie, unless the store
// gathers them. Targets are always gathered, so that a vector holds one target of several rows.
#pragma once

#include "shuffle.h"

namespace localsgd::LOCALSGD_ISA {

// Kernels that take rows four at a time may read this many past a block's count.
constexpr int kSpareRows = 3;

struct Block {
  // Only the one of these that matches how the rows are stored can be read. `rows` has kSpareRows
  // more pointers after the block's own.
  const float* const* rows;
  const SparseRow* sparse;
  const PixelRow* pixels;
  // Target t of row r is at [t · kWindowPitch + r].
  const float* targets;
  int count;
  // Whether another `count` rows follow in these arrays, and are worth prefetching.
  bool hasUpcoming;

  const float* const* upcoming() const { return hasUpcoming ? rows + count : nullptr; }
};

class BatchLoader {
 public:
  // Starts on the next `total` rows of the stream. Unless `shuffled`, they come in the shard's own
  // order. If `targets` is null, no targets are gathered. Gathered rows go to `buffer`, and last
  // only until the next block is taken.
  void open(const Model& model, const Rows& rows, const Stream& stream, uint64_t total,
            bool shuffled, float* targets, char* buffer = nullptr, Lookahead* lookahead = nullptr) {
    model_ = &model;
    rows_ = &rows;
    stream_ = stream;
    windowStart_ = stream.position;
    end_ = stream.position + total;
    shuffled_ = shuffled;
    targets_ = targets;
    buffer_ = buffer;
    lookahead_ = lookahead;
    cursor_ = filled_ = 0;
  }

  LOCALSGD_INLINE Block take(int count) {
    const int wanted = rows_->distant ? 2 * count : count;
    if (cursor_ + wanted > filled_ && windowStart_ + filled_ < end_) refill();
    if (rows_->gatherer) [[unlikely]]
      return gather(count);
    const Block block{pointers_ + cursor_,
                      sparse_ + cursor_,
                      pixels_ + cursor_,
                      targets_ ? targets_ + cursor_ : nullptr,
                      count,
                      rows_->distant && cursor_ + wanted <= filled_};
    cursor_ += count;
    return block;
  }

 private:
  __attribute__((noinline)) Block gather(int count) {
    const int first = cursor_;
    cursor_ += count;
    const Gatherer& gatherer = *rows_->gatherer;
    gatherer.gather(gatherer, {indices_ + first, size_t(count), size_t(filled_ - cursor_),
                               first == 0, buffer_, sparse_, nullptr});
    return {pointers_, sparse_, nullptr, targets_ ? targets_ + first : nullptr, count, false};
  }

  __attribute__((noinline)) void refill() {
    windowStart_ += cursor_;
    cursor_ = 0;
    const int count = static_cast<int>(lesser<uint64_t>(end_ - windowStart_, kWindowRows));
    filled_ = count;
    const uint32_t* indices = lookUp(count);
    const size_t firstRow = stream_.firstRow, perRow = model_->targetsPerRow;
    for (size_t target = 0; targets_ && target < perRow; ++target) {
      gatherTargets(rows_->targets + firstRow * perRow + target, indices, perRow, count,
                    targets_ + target * kWindowPitch);
    }
    const uint32_t stride = static_cast<uint32_t>(model_->layers[0].stride);
    if (rows_->gatherer) {
      const uint32_t* listed = rows_->gatherer->listed + firstRow;
      for (int i = 0; i < count; ++i) indices_[i] = listed[indices[i]];
      for (int i = 0; rows_->form == RowForm::floats && i < kBlockRows + kSpareRows; ++i)
        pointers_[i] =
            reinterpret_cast<const float*>(buffer_) + size_t{stride} * lesser(i, kBlockRows - 1);
    } else if (rows_->features) {
      const float* shard = rows_->features + firstRow * stride;
      // The count is rounded up to whole vectors, so that the loop has no tail.
      const int whole = (count + kSpareRows + kLanes - 1) & -kLanes;
      if ((stride & (stride - 1)) == 0) {
        // The shortest rows, whose steps cost little more than this loop, need no multiply.
        const int shift = __builtin_ctz(stride) + 2;
        const char* first = reinterpret_cast<const char*>(shard);
        for (int i = 0; i < whole; ++i)
          pointers_[i] = reinterpret_cast<const float*>(first + (uint64_t{indices[i]} << shift));
      } else {
        for (int i = 0; i < whole; ++i) pointers_[i] = shard + uint64_t{indices[i]} * stride;
      }
    } else if (rows_->pixels) {
      const PixelRow* shard = rows_->pixels + firstRow;
      for (int i = 0; i < count; ++i) pixels_[i] = shard[indices[i]];
    } else {
      const SparseRow* shard = rows_->sparse + firstRow;
      for (int i = 0; i < count; ++i) sparse_[i] = shard[indices[i]];
    }
  }

  // Returns the indices of the window's rows within the shard, followed by a few spare ones.
  LOCALSGD_INLINE const uint32_t* lookUp(int count) {
    if (!shuffled_) {
      uint32_t next = windowStart_ % stream_.rowCount;
      for (int i = 0; i < count + kLanes; ++i) {
        indices_[i] = next;
        next = next + 1 == stream_.rowCount ? 0 : next + 1;
      }
      return indices_;
    }
    if (!lookahead_) {
      shuffledRows(stream_, windowStart_, count, indices_);
      return indices_;
    }
    Lookahead& ahead = *lookahead_;
    if (windowStart_ < ahead.position || windowStart_ + count > ahead.position + ahead.count) {
      ahead.position = windowStart_;
      ahead.count = kWindowRows / count * count;
      shuffledRows(stream_, windowStart_, ahead.count, ahead.rows);
    }
    return ahead.rows + (windowStart_ - ahead.position);
  }

  // This uses plain loads, which measured faster than a gather instruction.
  LOCALSGD_INLINE void gatherTargets(const float* from, const uint32_t* indices, size_t perRow,
                                     int count, float* to) const {
#if defined(__AVX512F__)
    // A small shard's targets fit in registers, from which one instruction picks for every lane.
    if (perRow == 1 && stream_.rowCount <= 8 * 2 * kLanes) {
      withConstant<8>(
          (stream_.rowCount - 1) / (2 * kLanes) + 1, [&](auto pairs) LOCALSGD_INLINE_LAMBDA {
            Floats shard[2 * decltype(pairs)::value];
            LOCALSGD_UNROLL
            for (int v = 0; v < 2 * pairs.value; ++v) shard[v] = load(from + v * kLanes);
            for (int i = 0; i < count; i += kLanes) {
              const Words wanted = load<Words>(indices + i);
              Floats picked{};
              LOCALSGD_UNROLL
              for (uint32_t v = 0; v < 2 * pairs.value; v += 2) {
                const Floats here = _mm512_permutex2var_ps(shard[v], (__m512i)wanted, shard[v + 1]);
                picked = wanted >= v * kLanes ? here : picked;
              }
              store(to + i, picked);
            }
          });
      return;
    }
#endif
    int i = 0;
    // Indices are loaded two at a time, and targets stored four at a time.
    for (; perRow == 1 && i < count; i += 4) {
      const uint64_t low = materialized(load<uint64_t>(indices + i)),
                     high = materialized(load<uint64_t>(indices + i + 2));
      store(to + i, VectorOf<4>::Type{from[uint32_t(low)], from[low >> 32], from[uint32_t(high)],
                                      from[high >> 32]});
    }
    for (; i < count; ++i) to[i] = from[indices[i] * perRow];
  }

  const Model* model_;
  const Rows* rows_;
  Stream stream_;
  uint64_t windowStart_;
  uint64_t end_;
  bool shuffled_;
  float* targets_;
  char* buffer_;
  Lookahead* lookahead_;
  int cursor_;
  int filled_;
  alignas(64) uint32_t indices_[kWindowPitch];
  union {
    alignas(64) const float* pointers_[kWindowPitch];
    SparseRow sparse_[kWindowRows];
    PixelRow pixels_[kWindowRows];
  };
};

// Opens the loader on the rows of `steps` steps of a phase, from step `first` on.
inline void openSteps(BatchLoader& loader, const Model& model, const Rows& rows,
                      const LocalPhase& phase, uint64_t first, uint64_t steps, float* targets,
                      char* buffer) {
  Stream stream = phase.stream;
  stream.position += first * phase.batchSize;
  const bool wholeShard = phase.batchSize == stream.rowCount;
  loader.open(model, rows, stream, steps * phase.batchSize, !wholeShard, targets, buffer,
              phase.lookahead);
}

}  // namespace localsgd::LOCALSGD_ISA
