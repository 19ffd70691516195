// The two matrix products that dense layers need, tiled so that all running sums stay in registers.
// Operands are lists of pointers, so rows are read where they lie.
//
// While a block of rows is computed, the next one is prefetched: the first half of each row during
// the forward pass and the second half during the update, which keeps memory busy throughout.
#pragma once

#include "crew.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kGroupSize = kRegisters == 32 ? 6 : 3;
constexpr int kTileWidth = 4;
constexpr int kTileTargets = kRegisters == 32 ? 6 : 4;
constexpr int kTileVectors = kRegisters == 32 ? 4 : 3;
// In a product with a single vector, the other operand alone has to fill the registers.
constexpr int kWideTile = greater(kLanes, 8);
// This many floats can be counted on to stay in L1 while as many again stream through.
constexpr int kNearFloats = 4800;
// With this many sources or more, a tile lasts long enough for what it prefetches to arrive.
constexpr int kManySources = 32;
// It takes this many independent sums to hide the latency of a multiply-add.
constexpr int kChains = 4;

struct Vectors {
  const float* const* items;
  int count;
};

// Tiles are not inlined, so that each has all the registers to itself. A long dot product is taken
// in ranges of elements, and each later range adds to the first one's sum.
template <int Across, int Down>
__attribute__((noinline)) void dotTile(const float* const* across, const float* const* down,
                                       const float* const* upcoming, Range range, float* out,
                                       size_t pitch) {
  constexpr int kSums = Across * Down;
  Floats sums[kSums] = {};
  size_t k = range.begin;
  do {
    if (__builtin_expect(upcoming != nullptr, Down == 1) && k % (2 * kPadding) == 0) {
      LOCALSGD_UNROLL
      for (int a = 0; a < Across; ++a) prefetch(upcoming[a] + k / 2);
    }
    Floats values[Down];
    LOCALSGD_UNROLL
    for (int d = 0; d < Down; ++d) values[d] = inRegister(load(down[d] + k));
    LOCALSGD_UNROLL
    for (int a = 0; a < Across; ++a) {
      Floats cells = load(across[a] + k);
      if constexpr (Down > 1) cells = inRegister(cells);
      LOCALSGD_UNROLL
      for (int d = 0; d < Down; ++d) sums[d * Across + a] += values[d] * cells;
    }
  } while ((k += kLanes) < range.end);

  constexpr int kWhole = kSums / kLanes * kLanes;
  float totals[kWhole + kLanes];
  // With one `down` vector the totals are already in order. The spare lanes land on places that are
  // yet to be computed.
  float* to = Down == 1 ? out : totals;
  LOCALSGD_UNROLL
  for (int i = 0; i < kWhole; i += kLanes) store(to + i, sumEach<kLanes>(sums + i));
  if constexpr (kSums > kWhole) store(to + kWhole, sumEach<kSums - kWhole>(sums + kWhole));
  if constexpr (Down > 1) {
    using Line = typename VectorOf<kTileWidth>::Type;
    LOCALSGD_UNROLL
    for (int d = 0; d < Down; ++d) {
      Line line{}, earlier{};
      __builtin_memcpy(&line, totals + d * Across, sizeof(float) * Across);
      if (range.begin > 0) __builtin_memcpy(&earlier, out + d * pitch, sizeof(float) * Across);
      line += earlier;
      __builtin_memcpy(out + d * pitch, &line, sizeof(float) * Across);
    }
  }
}

// out[a] = across[a] · down[0]. Up to a vector past the end may be overwritten.
// `upcoming`, unless it is null, has a row to prefetch for each of `across`.
inline void dotEach(Vectors across, Vectors down, const float* const* upcoming, size_t length,
                    float* out) {
  for (int a = 0; a < across.count; a += kWideTile) {
    withConstant<kWideTile>(lesser(across.count - a, kWideTile),
                            [&](auto width) LOCALSGD_INLINE_LAMBDA {
                              dotTile<decltype(width)::value, 1>(across.items + a, down.items,
                                                                 upcoming ? upcoming + a : nullptr,
                                                                 {0, length}, out + a, 0);
                            });
  }
}

// out[d · pitch + a] = across[a] · down[d], on the same terms as dotEach. A range of a group of
// `down` stays in L1 while a panel of `across` streams past it from L2.
inline void dotProducts(Vectors across, Vectors down, const float* const* upcoming, size_t length,
                        float* out, size_t pitch) {
  if (down.count == 1) return dotEach(across, down, upcoming, length, out);
  const Groups<kGroupSize> groups(down.count);
  const Groups<kNearFloats / kGroupSize / kPadding> ranges(length / kPadding);
  const int panel = down.count * length <= kNearFloats ? kTileWidth : kBlockRows;
  for (int index = 0; index < ranges.count(); ++index) {
    const size_t begin = ranges.first(index) * kPadding;
    const Range range{begin, begin + ranges.size(index) * kPadding};
    for (int first = 0; first < across.count; first += panel) {
      for (int group = 0; group < groups.count(); ++group) {
        const size_t d = groups.first(group);
        for (int a = first; a < lesser(first + panel, across.count); a += kTileWidth) {
          const float* const* next = upcoming && group == 0 ? upcoming + a : nullptr;
          withConstant<kTileWidth>(lesser(across.count - a, kTileWidth),
                                   [&](auto width) LOCALSGD_INLINE_LAMBDA {
                                     withConstant<kGroupSize, 2>(
                                         groups.size(group), [&](auto size) LOCALSGD_INLINE_LAMBDA {
                                           dotTile<decltype(width)::value, decltype(size)::value>(
                                               across.items + a, down.items + d, next, range,
                                               out + d * pitch + a, pitch);
                                         });
                                   });
        }
      }
    }
  }
}

// Target t gains factor · Σ coefficients[t · perTarget + s · perSource] · sources[s].
struct Product {
  Vectors sources;
  // Unless it is null, this has a row to prefetch for each source.
  const float* const* upcoming;
  size_t length;
  const float* coefficients;
  size_t perTarget;
  size_t perSource;
  float factor;
  float* targets;
  size_t targetPitch;
  // The `length` floats of each source and each target start here.
  size_t begin = 0;

  Product withSources(size_t first, int count) const {
    Product part = *this;
    part.sources = {sources.items + first, count};
    part.coefficients += first * perSource;
    return part;
  }
};

// A tile of so few sums splits each into several chains, and so adds in another order. Whether a
// product of that many targets has such a tile, if its length ends in a narrow one.
inline bool splitsSums(int targetCount) {
  const Groups<kTileTargets> groups(targetCount);
  return kChains / groups.size(groups.count() - 1) > 1;
}

// A product may be cut at multiples of this many floats, with no change to any sum.
inline size_t columnUnit(int targetCount) {
  return splitsSums(targetCount) ? kTileVectors * kPadding : kPadding;
}

template <int Targets, int Width>
__attribute__((noinline)) void productTile(const Product& product, size_t firstTarget, size_t k) {
  constexpr int kSums = Targets * Width;
  constexpr int kSplit = greater(kChains / kSums, 1);
  const float* const* sources = product.sources.items;
  const float* const* upcoming = firstTarget == 0 ? product.upcoming : nullptr;
  const int count = product.sources.count;
  const size_t perTarget = product.perTarget, perSource = product.perSource;
  const size_t prefetchAt = (product.length + k) / 2;
  const float* coefficients = product.coefficients + firstTarget * perTarget;
  const size_t pitch = product.targetPitch;
  float* const targets = product.targets + firstTarget * pitch + k;
  for (int t = 0; count >= kManySources && t < Targets; ++t) {
    const float* line = materialized(targets + t * pitch);
    LOCALSGD_UNROLL
    for (int at = 0; at < Width * kLanes; at += kPadding) prefetch(line + at);
  }
  Floats sums[kSplit][kSums] = {};
  const auto addSource = [&](int s, Floats* into) LOCALSGD_INLINE_LAMBDA {
    if (__builtin_expect(upcoming != nullptr, Targets == 1)) {
      LOCALSGD_UNROLL
      for (size_t line = 0; 2 * line < Width * kLanes; line += kPadding) {
        prefetch(upcoming[s] + prefetchAt + line);
      }
    }
    const float* source = materialized(sources[s] + k);
    Floats cells[Width];
    LOCALSGD_UNROLL
    for (int v = 0; v < Width; ++v) {
      cells[v] = load(source + v * kLanes);
      if constexpr (Targets > 1) cells[v] = inRegister(cells[v]);
    }
    LOCALSGD_UNROLL
    for (int t = 0; t < Targets; ++t) {
      const float coefficient = coefficients[t * perTarget + s * perSource];
      LOCALSGD_UNROLL
      for (int v = 0; v < Width; ++v) {
        into[t * Width + v] += coefficient * cells[v];
      }
    }
  };
  int s = 0;
  for (; s + kSplit <= count; s += kSplit) {
    LOCALSGD_UNROLL
    for (int part = 0; part < kSplit; ++part) addSource(s + part, sums[part]);
  }
  if constexpr (kSplit > 1) {
    for (; s < count; ++s) addSource(s, sums[0]);
  }

  const float factor = product.factor;
  float* line = targets;
  LOCALSGD_UNROLL
  for (int t = 0; t < Targets; ++t, line += pitch) {
    line = materialized(line);
    LOCALSGD_UNROLL
    for (int v = 0; v < Width; ++v) {
      Floats sum = sums[0][t * Width + v];
      LOCALSGD_UNROLL
      for (int part = 1; part < kSplit; ++part) sum += sums[part][t * Width + v];
      store(line + v * kLanes, load(line + v * kLanes) + factor * sum);
    }
  }
}

// The loop over strips is outside that over targets, so that a strip of a block of sources stays in
// L1 for all targets.
inline void addProducts(const Product& whole, int targetCount) {
  constexpr size_t kStrip = kTileVectors * kLanes;
  const Groups<kTileTargets> groups(targetCount);
  const Groups<kBlockRows> blocks(whole.sources.count);
  for (int block = 0; block < blocks.count(); ++block) {
    const Product product = whole.withSources(blocks.first(block), blocks.size(block));
    for (size_t k = product.begin, end = k + product.length; k < end; k += kStrip) {
      const int vectors = static_cast<int>(lesser(end - k, kStrip) / kLanes);
      for (int group = 0, fetched = 0; group < groups.count(); ++group) {
        // The next strip is prefetched a little at a time.
        for (; groups.count() > 2 && product.sources.count >= kManySources &&
               fetched * groups.count() < (group + 1) * product.sources.count;
             ++fetched) {
          LOCALSGD_UNROLL
          for (size_t at = 0; at < kStrip; at += kPadding)
            prefetch(product.sources.items[fetched] + k + kStrip + at);
        }
        withConstant<kTileTargets>(groups.size(group), [&](auto size) LOCALSGD_INLINE_LAMBDA {
          withConstant<kTileVectors>(vectors, [&](auto width) LOCALSGD_INLINE_LAMBDA {
            productTile<decltype(size)::value, decltype(width)::value>(product, groups.first(group),
                                                                       k);
          });
        });
      }
    }
  }
}

}  // namespace localsgd::LOCALSGD_ISA
