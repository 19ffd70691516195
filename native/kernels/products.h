// The two matrix products that dense layers need, tiled so that all running sums stay in registers.
// Operands are lists of pointers, so rows are read where they lie.
//
// While a block of rows is computed, the next one is prefetched: the first half of each row during
// the forward pass and the second half during the update, which keeps memory busy throughout.
#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kGroupSize = kRegisters == 32 ? 6 : 3;
constexpr int kTileWidth = 4;
constexpr int kTileVectors = kRegisters == 32 ? 4 : 3;
// Against a single vector, the other side alone has to fill the registers.
constexpr int kWideTile = greater(kLanes, 8);
// Independent sums that it takes to hide the latency of a multiply-add.
constexpr int kChains = 4;

template <class Cell>
struct VectorsOf {
  const Cell* const* items;
  int count;
};

using Vectors = VectorsOf<float>;

template <class Cell>
constexpr size_t kCellsInLine = 64 / sizeof(Cell);

// Tiles are kept out of line, each with the registers to itself.
template <int Across, int Down, class Cell>
__attribute__((noinline)) void dotTile(const Cell* const* across, const float* const* down,
                                       const Cell* const* upcoming, size_t length, float* out,
                                       size_t pitch) {
  constexpr int kSums = Across * Down;
  Floats sums[kSums] = {};
  size_t k = 0;
  do {
    if (upcoming && k % (2 * kCellsInLine<Cell>) == 0) {
      LOCALSGD_UNROLL
      for (int a = 0; a < Across; ++a) prefetch(upcoming[a] + k / 2);
    }
    LOCALSGD_UNROLL
    for (int d = 0; d < Down; ++d) {
      const Floats values = load(down[d] + k);
      LOCALSGD_UNROLL
      for (int a = 0; a < Across; ++a) sums[d * Across + a] += values * loadCells(across[a] + k);
    }
  } while ((k += kLanes) < length);

  constexpr int kWhole = kSums / kLanes * kLanes;
  float totals[kWhole + kLanes];
  // One line's totals are already in order; the spare lanes land on places yet to be computed.
  float* to = Down == 1 ? out : totals;
  LOCALSGD_UNROLL
  for (int i = 0; i < kWhole; i += kLanes) store(to + i, sumEach<kLanes>(sums + i));
  if constexpr (kSums > kWhole) store(to + kWhole, sumEach<kSums - kWhole>(sums + kWhole));
  if constexpr (Down > 1) {
    LOCALSGD_UNROLL
    for (int d = 0; d < Down; ++d) {
      __builtin_memcpy(out + d * pitch, totals + d * Across, sizeof(float) * Across);
    }
  }
}

// out[a] = across[a] · down[0]. Up to a vector past the end may be overwritten.
// `upcoming`, unless it is null, has a row to prefetch for each of `across`.
template <class Cell>
inline void dotEach(VectorsOf<Cell> across, Vectors down, const Cell* const* upcoming,
                    size_t length, float* out) {
  for (int a = 0; a < across.count; a += kWideTile) {
    withConstant<kWideTile>(
        lesser(across.count - a, kWideTile), [&](auto width) LOCALSGD_INLINE_LAMBDA {
          dotTile<decltype(width)::value, 1>(across.items + a, down.items,
                                             upcoming ? upcoming + a : nullptr, length, out + a, 0);
        });
  }
}

// out[d · pitch + a] = across[a] · down[d], likewise.
inline void dotProducts(Vectors across, Vectors down, const float* const* upcoming, size_t length,
                        float* out, size_t pitch) {
  if (down.count == 1) return dotEach(across, down, upcoming, length, out);
  const Groups<kGroupSize> groups(down.count);
  for (int a = 0; a < across.count; a += kTileWidth) {
    for (int group = 0; group < groups.count(); ++group) {
      const float* const* next = upcoming && group == 0 ? upcoming + a : nullptr;
      const size_t d = groups.first(group);
      withConstant<kTileWidth>(
          lesser(across.count - a, kTileWidth), [&](auto width) LOCALSGD_INLINE_LAMBDA {
            withConstant<kGroupSize, 2>(groups.size(group), [&](auto size) LOCALSGD_INLINE_LAMBDA {
              dotTile<decltype(width)::value, decltype(size)::value>(
                  across.items + a, down.items + d, next, length, out + d * pitch + a, pitch);
            });
          });
    }
  }
}

// Target t gains factor · Σ coefficients[t · perTarget + s · perSource] · sources[s].
template <class Cell>
struct Mixing {
  VectorsOf<Cell> sources;
  const Cell* const* upcoming;  // null, or a row to prefetch for each source
  size_t length;
  const float* coefficients;
  size_t perTarget;
  size_t perSource;
  float factor;
  float* targets;
  size_t targetPitch;
};

template <int Targets, int Width, class Cell>
__attribute__((noinline)) void mixTile(const Mixing<Cell>& mixing, size_t firstTarget, size_t k) {
  constexpr int kSums = Targets * Width;
  constexpr int kSplit = greater(kChains / kSums, 1);
  const Cell* const* sources = mixing.sources.items;
  const Cell* const* upcoming = firstTarget == 0 ? mixing.upcoming : nullptr;
  const int count = mixing.sources.count;
  const size_t perTarget = mixing.perTarget, perSource = mixing.perSource;
  const size_t prefetchAt = (mixing.length + k) / 2;
  const float* coefficients = mixing.coefficients + firstTarget * perTarget;
  Floats sums[kSplit][kSums] = {};
  const auto addSource = [&](int s, Floats* into) LOCALSGD_INLINE_LAMBDA {
    if (upcoming) {
      LOCALSGD_UNROLL
      for (size_t line = 0; 2 * line < Width * kLanes; line += kCellsInLine<Cell>) {
        prefetch(upcoming[s] + prefetchAt + line);
      }
    }
    LOCALSGD_UNROLL
    for (int t = 0; t < Targets; ++t) {
      const float coefficient = coefficients[t * perTarget + s * perSource];
      LOCALSGD_UNROLL
      for (int v = 0; v < Width; ++v) {
        into[t * Width + v] += coefficient * loadCells(sources[s] + k + v * kLanes);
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

  const size_t pitch = mixing.targetPitch;
  const float factor = mixing.factor;
  float* targets = mixing.targets + firstTarget * pitch + k;
  LOCALSGD_UNROLL
  for (int i = 0; i < kSums; ++i) {
    LOCALSGD_UNROLL
    for (int part = 1; part < kSplit; ++part) sums[0][i] += sums[part][i];
    float* at = targets + i / Width * pitch + i % Width * kLanes;
    store(at, load(at) + factor * sums[0][i]);
  }
}

// Strips go outermost, so that a strip of the sources stays in L1 for every group of targets.
template <class Cell, int MostTargets = kGroupSize>
inline void addMixtures(const Mixing<Cell>& mixing, int targetCount) {
  const Groups<kGroupSize> groups(targetCount);
  for (size_t k = 0; k < mixing.length; k += kTileVectors * kLanes) {
    const int vectors =
        static_cast<int>(lesser<size_t>((mixing.length - k) / kLanes, kTileVectors));
    for (int group = 0; group < groups.count(); ++group) {
      withConstant<MostTargets>(groups.size(group), [&](auto size) LOCALSGD_INLINE_LAMBDA {
        withConstant<kTileVectors>(vectors, [&](auto width) LOCALSGD_INLINE_LAMBDA {
          mixTile<decltype(size)::value, decltype(width)::value>(mixing, groups.first(group), k);
        });
      });
    }
  }
}

}  // namespace localsgd::LOCALSGD_ISA
