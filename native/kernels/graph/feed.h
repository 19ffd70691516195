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

// Fills row `row` of the input from stored row `index`.
inline void feedRow(const Graph& graph, const Rows& rows, size_t index, const Pass& pass,
                    size_t row) {
  float* input = pass.values(graph.input, row);
  const Shift shift = pass.training && isAugmented(graph.feed)
                          ? drawShift(graph.feed, pass.keyOf(0, row))
                          : Shift{};
  if (rows.bytes) {
    const uint8_t* bytes = rows.bytes + index * graph.feed.stride;
    const float* values = graph.feed.pixelValues;
    feedImage(graph, shift, input, [=](size_t c, size_t at) LOCALSGD_INLINE_LAMBDA {
      return values[256 * c + bytes[at]];
    });
    return;
  }
  const float* features = rows.features ? rows.features + index * graph.feed.stride : nullptr;
  if (rows.sparse) {
    float* dense = pass.workspace;
    zero(dense, graph.feed.stride);
    const SparseRow sparse = rows.sparse[index];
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

}  // namespace localsgd::LOCALSGD_ISA
