// Plain SGD on one output over a few dozen inputs. A step of such a model is shorter than its trips
// through memory would be, so the weights stay in registers for the whole phase.
#pragma once

#include "loss.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kNarrowStride = kLanes == 16 ? kMostNarrowStride : kMostNarrowStride / 2;

// Rows come in fours; those past `count` get no error, and so add nothing.
template <int Width, int RowCount>
LOCALSGD_INLINE void narrowGradient(Loss loss, const Floats* weights, const float* const* rows,
                                    const float* targets, int count, float scale,
                                    Floats* gradient) {
  // Each row's start stays in a register, which costs less than finding it again.
  Floats heads[RowCount], products[RowCount];
  LOCALSGD_UNROLL
  for (int r = 0; r < RowCount; ++r) {
    heads[r] = load(rows[r]);
#if defined(__AVX512F__)
    __asm__("" : "+v"(heads[r]));
#endif
    products[r] = weights[0] * heads[r];
    LOCALSGD_UNROLL
    for (int v = 1; v < Width; ++v) products[r] += weights[v] * load(rows[r] + v * kLanes);
  }
  const Floats all = errorsOf(loss, sumEach<RowCount>(products), load(targets), scale);
  alignas(64) float errors[kLanes];
  store(errors, laneIndices() < count ? all : Floats{});
  // Keeps them in memory, from where a multiply takes one for every lane with no shuffle.
  __asm__("" : "+m"(errors));
  LOCALSGD_UNROLL
  for (int v = 0; v < Width; ++v) {
    Floats sums[4];
    LOCALSGD_UNROLL
    for (int r = 0; r < RowCount; ++r) {
      const Floats product = errors[r] * (v == 0 ? heads[r] : load(rows[r] + v * kLanes));
      sums[r % 4] = r < 4 ? product : sums[r % 4] + product;
    }
    gradient[v] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

template <int Width>
__attribute__((noinline)) void trainNarrow(Loss loss, const LocalPhase& phase, float scale,
                                           Feed& feed) {
  Floats weights[Width];
  LOCALSGD_UNROLL
  for (int v = 0; v < Width; ++v) weights[v] = load(phase.learner.weights + v * kLanes);
  const auto nextGradient = [&](uint32_t rowsLeft, Floats* gradient) LOCALSGD_INLINE_LAMBDA {
    const Block block = feed.take(lesser<uint32_t>(rowsLeft, kLanes));
    for (int r = 0; block.hasUpcoming && r < block.count; ++r) {
      for (int k = 0; k < Width * kLanes; k += kPadding) prefetch(block.rows[block.count + r] + k);
    }
    withConstant<kLanes / 4>((block.count + 3) / 4, [&](auto fours) LOCALSGD_INLINE_LAMBDA {
      narrowGradient<Width, 4 * decltype(fours)::value>(loss, weights, block.rows, block.targets,
                                                        block.count, scale, gradient);
    });
  };
  const uint32_t batchSize = phase.batchSize;
  for (uint32_t left = phase.steps; left > 0; --left) {
    if (__atomic_load_n(phase.cancelled, __ATOMIC_RELAXED)) return;
    Floats change[Width];
    nextGradient(batchSize, change);
    for (uint32_t done = kLanes; done < batchSize; done += kLanes) {
      Floats more[Width];
      nextGradient(batchSize - done, more);
      LOCALSGD_UNROLL
      for (int v = 0; v < Width; ++v) change[v] += more[v];
    }
    LOCALSGD_UNROLL
    for (int v = 0; v < Width; ++v) weights[v] += change[v];
  }
  LOCALSGD_UNROLL
  for (int v = 0; v < Width; ++v) store(phase.learner.weights + v * kLanes, weights[v]);
}

}  // namespace localsgd::LOCALSGD_ISA
