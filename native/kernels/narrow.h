// Plain SGD on one output over a few dozen inputs. A step of such a model fits in the registers,
// and is one long chain of results, so the steps of several nodes take turns and overlap.
#pragma once

#include "ops/loss.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kNarrowStride = kLanes == 16 ? kMostNarrowStride : kMostNarrowStride / 2;

// What a step needs of the model. It is passed by value, so that it stays in registers.
struct Objective {
  Loss loss;
  const float* classWeights;
};

// Some rows of a batch. RowCount is a multiple of four.
template <int Width, int RowCount>
class NarrowRows {
 public:
  LOCALSGD_INLINE explicit NarrowRows(const float* const* rows) : rows_(rows) {
    LOCALSGD_UNROLL
    for (int r = 0; r < RowCount; ++r) {
      heads_[r] = load(rows[r]);
      if constexpr (kLanes == 16) heads_[r] = inRegister(heads_[r]);
    }
  }

  // Rows past `count` get an error of 0, and so add nothing.
  LOCALSGD_INLINE Floats errors(Objective objective, const Floats* weights, const float* targets,
                                int count, float scale) const {
    Floats products[RowCount];
    LOCALSGD_UNROLL
    for (int r = 0; r < RowCount; ++r) {
      products[r] = weights[0] * heads_[r];
      LOCALSGD_UNROLL
      for (int v = 1; v < Width; ++v) products[r] += weights[v] * load(rows_[r] + v * kLanes);
    }
    const Floats all = errorsOf(objective.loss, sumEach<RowCount>(products), load(targets), scale,
                                objective.classWeights);
    return laneIndices() < count ? all : Floats{};
  }

  // The errors are in memory, from where a multiply can broadcast one with no shuffle.
  template <bool IsFirst = false>
  LOCALSGD_INLINE void addGradient(const float* errors, Floats* total) const {
    LOCALSGD_UNROLL
    for (int v = 0; v < Width; ++v) {
      Floats sums[4];
      LOCALSGD_UNROLL
      for (int r = 0; r < RowCount; ++r) {
        const Floats product = errors[r] * (v == 0 ? heads_[r] : load(rows_[r] + v * kLanes));
        // The sum starts from +0, so that the spare rows cannot even decide the sign of a zero.
        sums[r % 4] = r == 0 ? product + 0.0f : r < 4 ? product : sums[r % 4] + product;
      }
      const Floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      total[v] = IsFirst ? sum : total[v] + sum;
    }
  }

 private:
  const float* const* const rows_;
  // Each row's start stays in a register, which costs less than finding it again.
  Floats heads_[RowCount];
};

// The progress of one node's phase.
struct NarrowRun {
  BatchLoader loader;
  float* weights;
  float scale;
  uint32_t batchSize;
  uint32_t stepsLeft;
};

// The most rows in the batch of a short step.
constexpr int kShortBatch = lesser(2 * kLanes, 16);

// Takes `steps` steps of each run. A batch has Whole rows and then up to Tail more, and all lie in
// one window.
template <int Width, int Whole, int Tail, int Runs>
__attribute__((noinline)) void takeShortSteps(Loss loss, NarrowRun* runs, int steps) {
  const int batchSize = runs[0].batchSize;
  const float scale = runs[0].scale;
  Block blocks[Runs];
  Floats weights[Runs][Width];
  LOCALSGD_UNROLL
  for (int n = 0; n < Runs; ++n) {
    blocks[n] = runs[n].loader.take(steps * batchSize);
    runs[n].stepsLeft -= steps;
    LOCALSGD_UNROLL
    for (int v = 0; v < Width; ++v) weights[n][v] = load(runs[n].weights + v * kLanes);
  }
  // With registers for a batch's rows, a run does both its passes at once. Else all runs find their
  // errors first, so that none is waited for.
  constexpr int kAtOnce = kLanes == 16 ? 1 : Runs;
  for (int at = 0; at < steps * batchSize; at += batchSize) {
    LOCALSGD_UNROLL
    for (int first = 0; first < Runs; first += kAtOnce) {
      alignas(64) float errors[kAtOnce][Whole + kLanes];
      const NarrowRows<Width, Tail> kept(blocks[first].rows + at + Whole);
      const auto tailOf = [&](int n) LOCALSGD_INLINE_LAMBDA {
        return kLanes == 16 ? kept : NarrowRows<Width, Tail>(blocks[n].rows + at + Whole);
      };
      LOCALSGD_UNROLL
      for (int n = first; n < first + kAtOnce; ++n) {
        const float* targets = blocks[n].targets + at;
        if constexpr (Whole > 0) {
          store(errors[n - first], NarrowRows<Width, Whole>(blocks[n].rows + at)
                                       .errors({loss, nullptr}, weights[n], targets, Whole, scale));
        }
        store(errors[n - first] + Whole,
              tailOf(n).errors({loss, nullptr}, weights[n], targets + Whole, batchSize - Whole,
                               scale));
      }
      // This keeps the errors in memory, and rows for which there are no registers too.
      if constexpr (kLanes == 16) {
        __asm__("" : "+m"(errors));
      } else {
        __asm__ volatile("" : "+m"(errors)::"memory");
      }
      LOCALSGD_UNROLL
      for (int n = first; n < first + kAtOnce; ++n) {
        Floats change[Width];
        if constexpr (Whole > 0)
          NarrowRows<Width, Whole>(blocks[n].rows + at)
              .template addGradient<true>(errors[n - first], change);
        tailOf(n).template addGradient<Whole == 0>(errors[n - first] + Whole, change);
        LOCALSGD_UNROLL
        for (int v = 0; v < Width; ++v) weights[n][v] += change[v];
      }
    }
  }
  LOCALSGD_UNROLL
  for (int n = 0; n < Runs; ++n) {
    LOCALSGD_UNROLL
    for (int v = 0; v < Width; ++v) store(runs[n].weights + v * kLanes, weights[n][v]);
  }
}

// Takes `steps` steps of each run, on batches of any size whose last vector has up to Tail rows. It
// finds the errors of all runs before any gradient, so that no result is waited for.
template <int Width, int Tail>
__attribute__((noinline)) void takeLongSteps(Objective objective, NarrowRun* runs, int runCount,
                                             uint32_t steps, const bool* cancelled) {
  const uint32_t batchSize = runs[0].batchSize;
  const float scale = runs[0].scale;
  alignas(64) float errors[kMostTogether][kBlockRows];
  const float* const* rows[kMostTogether];
  Floats earlier[kMostTogether][Width];
  for (int n = 0; n < runCount; ++n) runs[n].stepsLeft -= steps;
  for (; steps > 0 && !__atomic_load_n(cancelled, __ATOMIC_RELAXED); --steps) {
    for (uint32_t done = 0; done < batchSize; done += kBlockRows) {
      const int count = lesser<uint32_t>(batchSize - done, kBlockRows);
      const bool isLast = done + count == batchSize;
      const int whole = isLast ? (count - 1) / kLanes * kLanes : count;
      for (int n = 0; n < runCount; ++n) {
        const Block block = runs[n].loader.take(count);
        for (int r = 0; block.hasUpcoming && r < count; ++r) {
          for (int k = 0; k < Width * kLanes; k += kPadding) prefetch(block.rows[count + r] + k);
        }
        rows[n] = block.rows;
        Floats weights[Width];
        LOCALSGD_UNROLL
        for (int v = 0; v < Width; ++v) weights[v] = load(runs[n].weights + v * kLanes);
        for (int r = 0; r < whole; r += kLanes) {
          store(errors[n] + r, NarrowRows<Width, kLanes>(block.rows + r)
                                   .errors(objective, weights, block.targets + r, kLanes, scale));
        }
        if (!isLast) continue;
        store(errors[n] + whole,
              NarrowRows<Width, Tail>(block.rows + whole)
                  .errors(objective, weights, block.targets + whole, count - whole, scale));
      }
      for (int n = 0; n < runCount; ++n) {
        Floats change[Width];
        LOCALSGD_UNROLL
        for (int v = 0; v < Width; ++v) change[v] = done > 0 ? earlier[n][v] : Floats{};
        for (int r = 0; r < whole; r += kLanes)
          NarrowRows<Width, kLanes>(rows[n] + r).addGradient(errors[n] + r, change);
        if (!isLast) {
          LOCALSGD_UNROLL
          for (int v = 0; v < Width; ++v) earlier[n][v] = change[v];
          continue;
        }
        NarrowRows<Width, Tail>(rows[n] + whole).addGradient(errors[n] + whole, change);
        float* const weights = runs[n].weights;
        LOCALSGD_UNROLL
        for (int v = 0; v < Width; ++v)
          store(weights + v * kLanes, load(weights + v * kLanes) + change[v]);
      }
    }
  }
}

// Takes steps until one of the runs has none left.
template <int Width>
inline void takeSteps(Objective objective, bool distant, NarrowRun* runs, int runCount,
                      const bool* cancelled) {
  const uint32_t batchSize = runs[0].batchSize;
  while (!__atomic_load_n(cancelled, __ATOMIC_RELAXED)) {
    uint32_t left = runs[0].stepsLeft;
    for (int n = 1; n < runCount; ++n) left = lesser(left, runs[n].stepsLeft);
    if (left == 0) return;
    withConstant<kLanes / 4>(
        (batchSize - 1) % kLanes / 4 + 1, [&](auto fours) LOCALSGD_INLINE_LAMBDA {
          constexpr int kTail = 4 * decltype(fours)::value;
          // Short steps are so tight that even a test for class weights would slow them.
          if (distant || batchSize > kShortBatch || objective.classWeights)
            return takeLongSteps<Width, kTail>(objective, runs, runCount, left, cancelled);
          const int steps =
              uint64_t{left} * batchSize <= kWindowRows ? left : kWindowRows / batchSize;
          withConstant<kMostTogether>(runCount, [&](auto together) LOCALSGD_INLINE_LAMBDA {
            constexpr int kRuns = decltype(together)::value;
            if (batchSize <= kLanes)
              return takeShortSteps<Width, 0, kTail, kRuns>(objective.loss, runs, steps);
            takeShortSteps<Width, kShortBatch - kLanes, kTail, kRuns>(objective.loss, runs, steps);
          });
        });
  }
}

template <int Width>
__attribute__((noinline)) void trainNarrow(const Model& model, const Rows& rows,
                                           const LocalPhase* phases, int count,
                                           const Scratch& scratch) {
  if (count < 1) return;
  const double rate = phases[0].optimizer->learningRate * model.layers[0].weights.rate;
  NarrowRun runs[kMostTogether];
  const size_t blockBytes = rows.gatherer ? rows.gatherer->blockBytes : 0;
  for (int n = 0; n < count; ++n) {
    const LocalPhase& phase = phases[n];
    openSteps(runs[n].loader, model, rows, phase, 0, phase.steps,
              scratch.targets + n * kWindowPitch, scratch.gathered + n * blockBytes);
    runs[n].weights = phase.state.weights;
    runs[n].scale = static_cast<float>(-rate / phase.batchSize);
    runs[n].batchSize = phase.batchSize;
    runs[n].stepsLeft = phase.steps;
  }
  const Objective objective{model.loss, model.classWeights};
  const bool* cancelled = phases[0].cancelled;
  int alike = 1;
  while (alike < count && runs[alike].batchSize == runs[0].batchSize) ++alike;
  takeSteps<Width>(objective, rows.distant, runs, alike, cancelled);
  for (int n = 0; n < count; ++n) {
    if (runs[n].stepsLeft > 0) takeSteps<Width>(objective, rows.distant, runs + n, 1, cancelled);
  }
}

}  // namespace localsgd::LOCALSGD_ISA
