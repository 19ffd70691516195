// Products of updates with each other, and with a square matrix. Both work on a copy of a strip of
// every update, whose rows lie kStripPitch apart.
#pragma once

#include "../robust.h"
#include "../simd.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kPairRows = kRegisters == 32 ? 6 : 3, kPairColumns = 4;

// Copies values [at, at + length) of each update, less those of `origin` unless that is null.
inline void copyStrip(const float* const* updates, size_t count, const float* origin, size_t at,
                      size_t length, float* strip) {
  for (size_t i = 0; i < count; ++i, strip += kStripPitch) {
    const float* from = updates[i] + at;
    for (size_t k = 0; k < length; k += kLanes)
      store(strip + k, origin ? load(from + k) - load(origin + at + k) : load(from + k));
  }
}

// Fetches the next strip of some updates, in long runs, while the products of this one are made.
class StripFetcher {
 public:
  StripFetcher(const float* const* updates, size_t count, size_t at)
      : next_(updates), end_(updates + count), at_(at) {}

  // Returns where to fetch `length` floats, or `idle` if all have been.
  LOCALSGD_INLINE const float* take(size_t length, const float* idle) {
    if (next_ == end_) return idle;
    const float* run = *next_ + at_ + done_;
    done_ += length;
    if (done_ >= kStripLength) ++next_, done_ = 0;
    return run;
  }

 private:
  const float* const* next_;
  const float* const* const end_;
  const size_t at_;
  size_t done_ = 0;
};

// Every product is summed in the same order, so equal updates get equal products.
template <int Rows>
LOCALSGD_INLINE void addProductTile(const float* rows, const float* columns, size_t length,
                                    const float* fetched, double* products, size_t pitch) {
  Floats sums[Rows][kPairColumns] = {};
  for (size_t k = 0; k < length; k += kLanes) {
    prefetch(fetched + k / 4);
    Floats left[Rows];
    LOCALSGD_UNROLL
    for (int r = 0; r < Rows; ++r) left[r] = inRegister(load(rows + r * kStripPitch + k));
    LOCALSGD_UNROLL
    for (int c = 0; c < kPairColumns; ++c) {
      const Floats right = inRegister(load(columns + c * kStripPitch + k));
      LOCALSGD_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][c] += left[r] * right;
    }
  }
  LOCALSGD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Floats totals = sumEach<kPairColumns>(sums[r]);
    LOCALSGD_UNROLL
    for (int c = 0; c < kPairColumns; ++c) products[r * pitch + c] += totals[c];
  }
}

inline void addProductsOf(const PairBlock block, size_t begin, size_t end, float* strips) {
  const bool isDiagonal = block.rows == block.columns;
  float* const columns = isDiagonal ? strips : strips + kMostPairedRows * kStripPitch;
  for (size_t at = begin; at < end; at += kStripLength) {
    const size_t length = lesser(kStripLength, end - at);
    copyStrip(block.rows, block.rowCount, block.origin, at, length, strips);
    if (!isDiagonal) copyStrip(block.columns, block.columnCount, block.origin, at, length, columns);
    StripFetcher fetcher(block.rows, block.rowCount, at + kStripLength);
    for (size_t row = 0; row < block.rowCount; row += kPairRows) {
      const size_t columnEnd = lesser(block.columnCount, isDiagonal ? row + kPairRows : SIZE_MAX);
      withConstant<kPairRows>(lesser<size_t>(kPairRows, block.rowCount - row), [&](auto count) {
        for (size_t column = 0; column < columnEnd; column += kPairColumns) {
          addProductTile<decltype(count)::value>(
              strips + row * kStripPitch, columns + column * kStripPitch, length,
              fetcher.take(kStripLength / 4, strips), block.products + row * block.pitch + column,
              block.pitch);
        }
      });
    }
  }
}

constexpr int kMixedVectors = kRegisters == 32 ? 4 : 2, kMixedRows = 6;

template <int Rows, int Vectors>
LOCALSGD_INLINE void mixTile(const float* weights, size_t count, const float* strip,
                             float* const* targets, size_t at) {
  Floats sums[Rows][Vectors] = {};
  for (size_t j = 0; j < count; ++j) {
    Floats values[Vectors];
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v)
      values[v] = inRegister(load(strip + j * kStripPitch + v * kLanes));
    LOCALSGD_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Floats weight = splat(weights[r * count + j]);
      LOCALSGD_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] += weight * values[v];
    }
  }
  LOCALSGD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    LOCALSGD_UNROLL
    for (int v = 0; v < Vectors; ++v) store(targets[r] + at + v * kLanes, sums[r][v]);
  }
}

inline void mixUpdatesOf(float* const* updates, size_t count, const float* weights, size_t begin,
                         size_t end, float* strip) {
  constexpr size_t kTile = kMixedVectors * kLanes;
  for (size_t at = begin; at < end; at += kStripLength) {
    const size_t length = lesser(kStripLength, end - at);
    copyStrip(updates, count, nullptr, at, length, strip);
    for (size_t k = 0; k < length; k += k + kTile <= length ? kTile : kLanes) {
      for (size_t row = 0; row < count; row += kMixedRows) {
        withConstant<kMixedRows>(lesser<size_t>(kMixedRows, count - row), [&](auto rows) {
          constexpr int kRows = decltype(rows)::value;
          const auto tile = k + kTile <= length ? mixTile<kRows, kMixedVectors> : mixTile<kRows, 1>;
          tile(weights + row * count, count, strip + k, updates + row, at + k);
        });
      }
    }
  }
}

}  // namespace localsgd::LOCALSGD_ISA
