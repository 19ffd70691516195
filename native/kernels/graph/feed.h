// Turns a stored row into the model's input: it decodes bytes, puts the channels last, and crops
// and flips a training row.
#pragma once

#include "pass.h"
// After simd.h, whose macros it uses.
#include "../shared/shift.h"

namespace localsgd::LOCALSGD_ISA {

// valueAt(channel, place) reads the stored row.
template <class ValueAt>
LOCALSGD_INLINE void feedImage(const Graph& graph, Shift shift, float* input, ValueAt valueAt) {
  const Feed feed = graph.feed;
  const size_t pixels = size_t(feed.height) * feed.width;
  const size_t fromChannel = feed.channelsLast ? 1 : pixels;
  const size_t fromPixel = feed.channelsLast ? feed.channels : 1;
  const size_t toChannel = feed.isFlat ? fromChannel : 1;
  const size_t toPixel = feed.isFlat ? fromPixel : graph.input.pitch;
  const bool isMoved = shift.moves();
  for (int c = 0; c < feed.channels; ++c) {
    float* to = input + c * toChannel;
    const size_t from = c * fromChannel;
    if (!isMoved) {
      for (size_t i = 0; i < pixels; ++i) to[i * toPixel] = valueAt(c, from + i * fromPixel);
      continue;
    }
    for (int y = 0; y < feed.height; ++y) {
      const int line = y + shift.down;
      for (int x = 0; x < feed.width; ++x, to += toPixel) {
        const int column = (shift.flips ? feed.width - 1 - x : x) + shift.across;
        const bool isInside = line >= 0 && line < feed.height && column >= 0 && column < feed.width;
        *to = isInside ? valueAt(c, from + (size_t(line) * feed.width + column) * fromPixel)
                       : feed.blank[c];
      }
    }
  }
}

// Only the one of these that matches how the rows are stored can be read.
struct StoredRow {
  const float* features = nullptr;
  const uint8_t* bytes = nullptr;
  SparseRow sparse{};
};

// Fills row `row` of the input.
inline void feedRow(const Graph& graph, RowForm form, StoredRow stored, const Pass& pass,
                    size_t row) {
  float* input = pass.values(graph.input, row);
  const Shift shift = pass.training && isAugmented(graph.feed)
                          ? drawShift(graph.feed, pass.keyOf(0, row))
                          : Shift{};
  if (form == RowForm::bytes) {
    const uint8_t* bytes = stored.bytes;
    const float* values = graph.feed.pixelValues;
    feedImage(graph, shift, input, [=](size_t c, size_t at) LOCALSGD_INLINE_LAMBDA {
      return values[256 * c + bytes[at]];
    });
    return;
  }
  const float* features = stored.features;
  if (form == RowForm::sparse) {
    float* dense = pass.workspace;
    zero(dense, graph.feed.stride);
    const SparseRow sparse = stored.sparse;
    for (size_t i = 0; i < sparse.count; ++i)
      dense[sparse.entries[i].place] += sparse.entries[i].value;
    features = dense;
  }
  feedImage(graph, shift, input,
            [=](size_t, size_t at) LOCALSGD_INLINE_LAMBDA { return features[at]; });
}

inline void prefetchRow(const Graph& graph, const Rows& rows, size_t index) {
  if (rows.sparse) return;
  constexpr size_t kMostBytes = 4096;
  const size_t bytes = graph.feed.stride * (rows.bytes ? 1 : sizeof(float));
  const char* stored = rows.bytes ? reinterpret_cast<const char*>(rows.bytes)
                                  : reinterpret_cast<const char*>(rows.features);
  for (size_t at = 0; at < lesser(bytes, kMostBytes); at += 64)
    prefetch(stored + index * bytes + at);
}

inline void feedGathered(const Graph& graph, const Rows& rows, const Offset* indices,
                         const Pass& pass) {
  const Gatherer& gatherer = *rows.gatherer;
  uint32_t listed[kWindowRows];
  for (size_t first = 0; first < pass.rows; first += kWindowRows) {
    const size_t count = lesser<size_t>(pass.rows - first, kWindowRows);
    for (size_t i = 0; i < count; ++i) listed[i] = gatherer.listed[indices[first + i]];
    for (size_t i = 0; i < count; ++i) {
      StoredRow stored{reinterpret_cast<const float*>(pass.gathered)};
      gatherer.gather(gatherer, {listed + i, 1, count - i - 1, i == 0, pass.gathered,
                                 &stored.sparse, &stored.bytes});
      feedRow(graph, rows.form, stored, pass, first + i);
    }
  }
}

// Fills the input from the stored rows with these indices.
inline void feedRows(const Graph& graph, const Rows& rows, const Offset* indices,
                     const Pass& pass) {
  if (rows.gatherer) return feedGathered(graph, rows, indices, pass);
  for (size_t row = 0; row < pass.rows; ++row) {
    if (row + 1 < pass.rows) prefetchRow(graph, rows, indices[row + 1]);
    const size_t index = indices[row];
    StoredRow stored;
    if (rows.features) stored.features = rows.features + index * graph.feed.stride;
    if (rows.bytes) stored.bytes = rows.bytes + index * graph.feed.stride;
    if (rows.sparse) stored.sparse = rows.sparse[index];
    feedRow(graph, rows.form, stored, pass, row);
  }
}

}  // namespace localsgd::LOCALSGD_ISA
