// The matrix product that convolutions are made of. It finds its operands by offsets, so that an
// image is never unfolded (Dukhan, 2019).
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

// Evenly spaced offsets, or those of a table.
struct Offsets {
  const Offset* table;
  size_t step;

  LOCALSGD_INLINE size_t operator[](size_t i) const { return table ? table[i] : i * step; }
};

// Memory that will soon be needed. A product fetches a few of its lines before each tile, so that
// they arrive while it computes.
class Upcoming {
 public:
  Upcoming() = default;
  // `tiles` is about how many tiles will take their turn.
  Upcoming(const float* begin, const float* end, size_t tiles)
      : next_(begin), end_(end), step_(paddedTo((end - begin) / tiles + 1)) {}

  LOCALSGD_INLINE void fetchSome() {
    const float* const stop = next_ + lesser<size_t>(step_, end_ - next_);
    for (const float* line = next_; line < stop; line += kPadding) prefetch(line);
    next_ = stop;
  }

 private:
  const float *next_ = nullptr, *end_ = nullptr;
  size_t step_ = 0;
};

// For each target t, the vector at out + t · outTarget becomes
//
//   start + Σ_r Σ_k left[t · leftTarget + runs[r] + k · leftStep] · (the vector at
//   right + r · rightRun + k · rightStep)
struct IndirectProduct {
  size_t targets, runCount, runLength;
  const float* left;
  size_t leftTarget;
  Offsets runs;
  size_t leftStep;
  const float* right;
  size_t rightRun, rightStep;
  float* out;
  size_t outTarget;
  // If this is null, the start is what `out` holds. Targets may then overlap.
  const float* start;
  // The whole product is repeated, each time further along in all three.
  size_t repeats = 1, leftRepeat = 0, rightRepeat = 0, outRepeat = 0;
  // This is null, or points to two.
  Upcoming* upcoming = nullptr;
};

// A tile is up to this many vectors wide.
constexpr int kMostStripVectors = kRegisters == 32 ? 4 : 3;
constexpr int mostTargets(int vectors) {
  return lesser((kRegisters == 32 ? 24 : 12) / vectors, 12);
}

// Hides a value from the compiler, which would otherwise keep a pointer for each target and run out
// of registers.
template <class T>
LOCALSGD_INLINE T opaque(T value) {
  __asm__("" : "+r"(value));
  return value;
}

template <int Targets, int Width, int Lanes>
LOCALSGD_INLINE void multiplyTile(const IndirectProduct& product, const float* left,
                                  const float* right, float* out) {
  using Vector = typename VectorOf<Lanes>::Type;
  // One pointer serves four targets.
  constexpr int kPointers = (Targets + 3) / 4;
  const size_t leftStep = product.leftStep, rightStep = product.rightStep;
  const size_t once = sizeof(float) * product.leftTarget, thrice = opaque(3 * once);
  const float* const start = product.start;
  Vector sums[Targets][Width];
  LOCALSGD_UNROLL
  for (int v = 0; v < Width; ++v) {
    const Vector first = start ? load<Vector>(start + v * Lanes) : Vector{};
    LOCALSGD_UNROLL
    for (int t = 0; t < Targets; ++t) sums[t][v] = first;
  }
  size_t run = 0;
  // Each run is found a turn early, or the loads that need it would fill the processor's queues.
  const float* coming = left + product.runs[0];
  do {
    const float* lefts[kPointers];
    lefts[0] = coming;
    coming = materialized(left + product.runs[lesser(run + 1, product.runCount - 1)]);
    LOCALSGD_UNROLL
    for (int i = 1; i < kPointers; ++i) lefts[i] = lefts[i - 1] + once;
    const float* next = right + run * product.rightRun;
    size_t remaining = product.runLength;
    do {
      Vector cells[Width];
      LOCALSGD_UNROLL
      for (int v = 0; v < Width; ++v) cells[v] = inRegister(load<Vector>(next + v * Lanes));
      LOCALSGD_UNROLL
      for (int t = 0; t < Targets; ++t) {
        const char* four = reinterpret_cast<const char*>(lefts[t / 4]);
        const float factor = load<float>(four + (t % 4 == 3 ? thrice : t % 4 * once));
        LOCALSGD_UNROLL
        for (int v = 0; v < Width; ++v) sums[t][v] += factor * cells[v];
      }
      LOCALSGD_UNROLL
      for (int i = 0; i < kPointers; ++i) lefts[i] = opaque(lefts[i] + leftStep);
      next += rightStep;
    } while (--remaining > 0);
  } while (++run < product.runCount);

  const size_t outTarget = product.outTarget;
  const auto write = [&](bool adds) LOCALSGD_INLINE_LAMBDA {
    LOCALSGD_UNROLL
    for (int t = 0; t < Targets; ++t, out = opaque(out + outTarget)) {
      LOCALSGD_UNROLL
      for (int v = 0; v < Width; ++v)
        store(out + v * Lanes, adds ? sums[t][v] + load<Vector>(out + v * Lanes) : sums[t][v]);
    }
  };
  start ? write(false) : write(true);
}

// Tiles are not inlined, so that each has all the registers to itself.
template <int Targets, int Width, int Lanes>
__attribute__((noinline)) void indirectTiles(const IndirectProduct& product, size_t begin,
                                             size_t end, size_t repeat, size_t repeatEnd) {
  for (; repeat < repeatEnd; ++repeat) {
    for (size_t first = begin; first < end; first += Targets) {
      for (int i = 0; product.upcoming && i < 2; ++i) product.upcoming[i].fetchSome();
      multiplyTile<Targets, Width, Lanes>(
          product, product.left + repeat * product.leftRepeat + first * product.leftTarget,
          product.right + repeat * product.rightRepeat,
          product.out + repeat * product.outRepeat + first * product.outTarget);
    }
  }
}

// The targets are cut into tiles of two neighbouring sizes.
template <int Width, int Lanes>
inline void multiplyTiles(const IndirectProduct& product) {
  constexpr int kMost = mostTargets(Width);
  const size_t tiles = (product.targets + kMost - 1) / kMost, size = product.targets / tiles;
  const size_t split = product.targets % tiles * (size + 1);
  const auto run = [&](size_t targets, size_t first, size_t end, size_t repeat, size_t repeatEnd) {
    withConstant<kMost>(targets, [&](auto count) LOCALSGD_INLINE_LAMBDA {
      indirectTiles<decltype(count)::value, Width, Lanes>(product, first, end, repeat, repeatEnd);
    });
  };
  if (split == 0) return run(size, 0, product.targets, 0, product.repeats);
  // Both sizes meet a repeat's operands while those are in cache.
  for (size_t repeat = 0; repeat < product.repeats; ++repeat) {
    run(size + 1, 0, split, repeat, repeat + 1);
    run(size, split, product.targets, repeat, repeat + 1);
  }
}

// Calls visit(first, floats) for each strip of a vector that is `length` floats long. A strip is as
// wide as a tile, and is rounded up to whole vectors.
template <class Visit>
LOCALSGD_INLINE void forEachStrip(size_t length, Visit visit) {
  if (fitsHalfVector(length)) return visit(0, kLanes / 2);
  const Groups<kMostStripVectors> strips((length + kLanes - 1) / kLanes);
  for (int strip = 0; strip < strips.count(); ++strip)
    visit(strips.first(strip) * kLanes, strips.size(strip) * kLanes);
}

// Computes one strip of forEachStrip.
inline void multiply(const IndirectProduct& product, int floats) {
  if constexpr (kLanes == 16) {
    if (floats < kLanes) return multiplyTiles<1, kLanes / 2>(product);
  }
  withConstant<kMostStripVectors>(
      floats / kLanes, [&](auto width) { multiplyTiles<decltype(width)::value, kLanes>(product); });
}

}  // namespace localsgd::LOCALSGD_ISA
