// A product whose coefficients are errors behind a ReLU, of which most are zero. It visits only the
// others, and adds them in the order that productTile does, so both give the same bits.
#pragma once

#include "by_length.h"
#include "products.h"
#include "strip.h"

namespace localsgd::LOCALSGD_ISA {

// Bit s of a target's mask is set unless its coefficient for source s is zero.
using SourceMask = uint64_t;
static_assert(8 * sizeof(SourceMask) >= kBlockRows);

// It reads up to a vector past the last coefficient, along the axis on which they are adjacent.
inline void findMasks(const Product& product, int targets, SourceMask* masks) {
  const int sources = product.sources.count;
  if (product.perSource == 1) {
    for (int t = 0; t < targets; ++t) {
      const float* own = product.coefficients + t * product.perTarget;
      SourceMask mask = 0;
      for (int s = 0; s < sources; s += kLanes) mask |= SourceMask{maskOf(load(own + s) != 0)} << s;
      masks[t] = mask & ~SourceMask{} >> (64 - sources);
    }
    return;
  }
  for (int t = 0; t < targets; t += kLanes) {
    Words halves[2] = {};
    for (int half = 0; 32 * half < sources; ++half) {
      Words bits{};
      for (int s = lesser(sources, 32 * half + 32) - 1; s >= 32 * half; --s)
        bits += bits - (Words)(load(product.coefficients + s * product.perSource + t) != 0);
      halves[half] = bits;
    }
    for (int lane = 0; lane < kLanes; ++lane)
      masks[t + lane] = SourceMask{halves[1][lane]} << 32 | halves[0][lane];
  }
}

// The targets that have any coefficient, with one more at the end to prefetch.
struct LiveTargets {
  int count;
  SourceMask masks[kBlockRows];
  uint8_t indices[kBlockRows + 1];
};

// Does `strips` adjacent strips of each target, from float `first` on.
template <int Length>
__attribute__((noinline)) void skippingStrips(const Product& product, const LiveTargets& live,
                                              size_t first, int strips) {
  const float* const* const sources = product.sources.items;
  const size_t perSource = product.perSource, end = first + strips * Length;
  const float factor = product.factor;
  for (int i = 0; i < live.count; ++i) {
    const float* coefficients = product.coefficients + live.indices[i] * product.perTarget;
    float* target = product.targets + live.indices[i] * product.targetPitch;
    const float* next = product.targets + live.indices[i + 1] * product.targetPitch;
    const SourceMask mask = live.masks[i];
    const size_t head = __builtin_ctzll(mask);
    // Each source is found a turn early, or the loads that need it would fill the processor's
    // queues. The last turn finds its own again.
    const SourceMask top = SourceMask{1} << (63 - __builtin_clzll(mask));
    const float* const headSource = sources[head];
    for (size_t k = first; k < end; k += Length) {
      Strip<Length>::fetch(materialized(next + k));
      Strip<Length> sums{};
      const float *source = headSource + k, *coefficient = coefficients + head * perSource;
      SourceMask left = mask;
      do {
        const float* const from = source;
        const float value = *coefficient;
        left &= left - 1;
        const size_t s = __builtin_ctzll(left | top);
        source = materialized(sources[s] + k);
        coefficient = coefficients + s * perSource;
        sums.gain(value, from);
      } while (left != 0);
      sums.addTo(materialized(target + k), factor);
    }
  }
}

// Does what addProducts does, for up to kBlockRows targets.
inline void addProductsSkippingZeros(const Product& whole, int targetCount) {
  if (splitsSums(targetCount)) return addProducts(whole, targetCount);
  // With more, a strip of a whole block of sources would not stay in L1.
  constexpr int kMostParts = lesser(kMostStripParts, 128 / kLanes);
  const Groups<kMostParts> strips(whole.length / kLanes);
  const Groups<kBlockRows> blocks(whole.sources.count);
  for (int block = 0; block < blocks.count(); ++block) {
    const Product product = whole.withSources(blocks.first(block), blocks.size(block));
    SourceMask masks[kBlockRows + kLanes];
    findMasks(product, targetCount, masks);
    LiveTargets live;
    live.count = sortByLength(
        targetCount, [&](int t) { return __builtin_popcountll(masks[t]); },
        [&](int t, int rank) {
          live.indices[rank] = static_cast<uint8_t>(t);
          live.masks[rank] = masks[t];
        });
    live.indices[live.count] = 0;
    // A target's strips follow each other for as long as those of all sources stay in L1.
    const int most = greater(kNearFloats / (product.sources.count * strips.size(0) * kLanes), 1);
    for (int strip = 0, count; strip < strips.count(); strip += count) {
      count = lesser(strips.count() - strip, most);
      while (strips.size(strip + count - 1) != strips.size(strip)) --count;
      withConstant<kMostParts>(strips.size(strip), [&](auto parts) LOCALSGD_INLINE_LAMBDA {
        skippingStrips<decltype(parts)::value * kLanes>(
            product, live, whole.begin + strips.first(strip) * kLanes, count);
      });
    }
  }
}

}  // namespace localsgd::LOCALSGD_ISA
