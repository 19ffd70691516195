// The steps of one node on a stack of dense layers, which the threads of its crew may share.
#pragma once

#include "network.h"
#include "ops/loss.h"
#include "optimizer.h"

namespace localsgd::LOCALSGD_ISA {

// A panel is the weight rows that are updated together. It is small, so that its gradient stays in
// cache. But each panel reads the block's inputs again, so it is large if those do not fit there.
inline int panelRowsFor(const Layer& layer, const Block& block) {
  constexpr size_t kCachedFloats = 1 << 15;
  return (block.count * layer.stride <= kCachedFloats ? 2 : 18) * kTileTargets;
}

class Trainer {
 public:
  Trainer(const Model& model, const Rows& rows, const LocalPhase& phase, const Scratch& scratch)
      : model_(model),
        rows_(rows),
        phase_(phase),
        scratch_(scratch),
        network_(model, rows, phase.state.weights, scratch),
        checksTouched_(model.layerCount == 1 && touchesFew(phase.steps) &&
                       isPlainStep(*phase.optimizer, phase.state, model.layers[0])) {}

  void takeStep(BatchLoader& loader) {
    const OptimizerStep next(*phase_.optimizer, phase_.state,
                             phase_.state.stepsTaken + stepsDone_ + 1);
    const uint32_t batchSize = phase_.batchSize;
    for (uint32_t done = 0; done < batchSize && !isCancelled(); done += kBlockRows) {
      const Block block = loader.take(lesser<uint32_t>(batchSize - done, kBlockRows));
      learn(block, done + kBlockRows >= batchSize ? &next : nullptr);
    }
    ++stepsDone_;
  }

  bool isCancelled() const { return __atomic_load_n(phase_.cancelled, __ATOMIC_RELAXED); }
  bool stayedFinite() const {
    return checksTouched_ ? touchedAreFinite_ : isFinite(phase_.state, model_.slotSize);
  }

 private:
  // Whether that many steps on sparse rows touch so few weights that visiting only those is cheaper
  // than a pass over all.
  bool touchesFew(double steps) const {
    return network_.isSparse(0) &&
           kLanes * steps * phase_.batchSize * rows_.entriesPerRow < model_.layers[0].inputs;
  }

  void checkTouched(const Block& block) {
    if (!checksTouched_) return;
    touchedAreFinite_ &= touchedAreFinite(model_.layers[0], block, phase_.state.weights);
  }

  // Only a batch's last block moves the weights, since every block must see the same ones. `next`
  // is null for the others. A layer learns once its errors have passed down, in the next task.
  void learn(const Block& block, const OptimizerStep* next) {
    const int last = model_.layerCount - 1, rowCount = block.count;
    const bool learnsSparse = network_.isSparse(0) && learns(model_.layers[0]);
    if (learnsSparse) ++scratch_.chains->blocksLed;
    for (int index = 0; index < last; ++index) network_.forward(index, block);

    // While the leader does a small last layer, its helpers sort the entries for the first.
    const bool isSmall = network_.partsOf(last, rowCount) == 1;
    if (!isSmall) network_.forward(last, block);
    int passing = isSmall ? 1 : network_.passingParts(last, rowCount);
    share(scratch_, learnsSparse && isSmall ? network_.partsOf(0, rowCount) : 1,
          [&](const Part& part) {
            if (part.index > 0) return chain(block, part.own);
            const Part whole{0, 1, part.own};
            if (isSmall) network_.forward(last, block, whole);
            if (phase_.score) addScores(model_, block, scratch_.outputs, *phase_.score);
            outputsToErrors(model_, block, 1.0f / phase_.batchSize, scratch_.outputs);
            if (last > 0 && passing == 1) network_.passErrorsDown(last, rowCount, whole);
          });
    if (last > 0 && passing > 1)
      share(scratch_, passing,
            [&](const Part& part) { network_.passErrorsDown(last, rowCount, part); });

    for (int index = last - 1; index > 0; --index) {
      share(scratch_, passing, [&](const Part& part) {
        network_.gatherErrors(index + 1, rowCount, passing, outputsOf(index, part));
      });
      passing = network_.passingParts(index, rowCount);
      share(scratch_, greater(passing, network_.partsOf(index + 1, rowCount)),
            [&](const Part& part) {
              learnDense(index + 1, block, next, part);
              if (part.index < passing)
                network_.passErrorsDown(index, rowCount, {part.index, passing, part.own});
            });
    }
    const int parts =
        greater(network_.partsOf(0, rowCount), network_.partsOf(lesser(last, 1), rowCount));
    share(scratch_, parts, [&](const Part& part) {
      if (last > 0) {
        learnDense(1, block, next, part);
        network_.gatherErrors(1, rowCount, passing, outputsOf(0, part));
      }
      if (learnsSparse) learnSparse(block, part);
      if (!network_.isSparse(0)) learnDense(0, block, next, part);
    });
    if (learnsSparse) finishSparse(block, next);
  }

  // A narrow layer on sparse rows is not cut.
  Range outputsOf(int index, const Part& part) const {
    const Layer& layer = model_.layers[index];
    return part.of(layer.outputs,
                   network_.isSparse(index) && layer.pitch < kWidePitch ? kWidePitch : kPadding);
  }

  // Sorting again costs less than reading another core's chains.
  void chain(const Block& block, const Scratch& own) const {
    InputChains& chains = *own.chains;
    const uint64_t number = scratch_.chains->blocksLed;
    if (chains.leader == scratch_.chains && chains.block == number) return;
    chainByInput(model_.layers[0], block, chains);
    chains.leader = scratch_.chains;
    chains.block = number;
  }

  static bool learns(const Layer& layer) {
    return layer.weights.rate != 0 || (layer.bias && layer.biases.rate != 0);
  }

  // A plain step on a single block goes straight from the registers into the weights, and any other
  // goes through Scratch::gradient.
  bool isDirect(const Layer& layer) const {
    return phase_.batchSize <= kBlockRows && isPlainStep(*phase_.optimizer, phase_.state, layer);
  }

  float plainFactor(const Layer& layer) const {
    return static_cast<float>(-phase_.optimizer->learningRate * layer.weights.rate);
  }

  // The panels go in the reverse of the forward pass's order, so each pass starts with the weights
  // that are still in cache.
  void learnDense(int index, const Block& block, const OptimizerStep* next,
                  const Part& part) const {
    const Layer& layer = model_.layers[index];
    if (!learns(layer)) return;
    const Range own = outputsOf(index, part);
    const int begin = own.begin, panelRows = panelRowsFor(layer, block);
    const bool goesDirect = isDirect(layer), skips = network_.hasZeroErrors(index);
    float* weights = phase_.state.weights + layer.offset;
    float* gradient = scratch_.gradient + layer.offset;
    for (int end = own.end, first; end > begin; end = first) {
      first = (end - 1) / panelRows * panelRows;
      // Skipping takes from 17 to 64 rows, but a last panel of a few keeps its own order of sums.
      if (skips && !splitsSums(end - first) && (goesDirect || end - first > kBlockRows))
        first = greater(end - 17, 0) / 48 * 48;
      first = greater(first, begin);
      const int count = end - first;
      if (goesDirect) {
        network_.addGradient(index, block, first, count, plainFactor(layer),
                             weights + first * layer.stride);
        continue;
      }
      float* panel = gradient + (phase_.batchSize <= kBlockRows ? begin : first) * layer.stride;
      network_.addGradient(index, block, first, count, 1, panel);
      if (next) applyAndClear(*next, layer, first, count, panel);
    }
  }

  void learnSparse(const Block& block, const Part& part) const {
    const Layer& layer = model_.layers[0];
    const Range outputs = outputsOf(0, part);
    if (outputs.size() == 0) return;
    chain(block, part.own);
    const bool goesDirect = isDirect(layer);
    network_.addSparseGradient(block, outputs, goesDirect ? plainFactor(layer) : 1, part.own,
                               goesDirect ? phase_.state.weights : scratch_.gradient);
  }

  // Does what is left of the first layer's step, once all parts have added their sums.
  void finishSparse(const Block& block, const OptimizerStep* next) {
    const Layer& layer = model_.layers[0];
    if (isDirect(layer)) return checkTouched(block);
    if (!next) return;
    if (isPlainStep(*phase_.optimizer, phase_.state, layer) && touchesFew(1))
      return moveBatchGradient(plainFactor(layer), scratch_.gradient, phase_.state.weights);
    share(scratch_, partsFor(scratch_, kElementWork * layer.size, layer.stride),
          [&](const Part& part) {
            const Range floats = part.of(layer.size, kPadding);
            applyAndClear(*next, asOneRow(layer, floats.begin, floats.end), 0, 1,
                          scratch_.gradient + floats.begin);
          });
  }

  // Reads the batch's rows again, to visit only the weights that they touched.
  void moveBatchGradient(float factor, float* gradient, float* weights) {
    const uint32_t batchSize = phase_.batchSize;
    BatchLoader again;
    openSteps(again, model_, rows_, phase_, stepsDone_, 1, nullptr, scratch_.gathered);
    for (uint32_t done = 0; done < batchSize; done += kBlockRows) {
      const Block block = again.take(lesser<uint32_t>(batchSize - done, kBlockRows));
      moveSparseGradient(model_.layers[0], block, factor, gradient, weights);
      checkTouched(block);
    }
  }

  static void applyAndClear(const OptimizerStep& next, const Layer& layer, int first, int count,
                            float* gradient) {
    next.apply(layer, first, count, gradient);
    __builtin_memset(gradient, 0, sizeof(float) * count * layer.stride);
  }

  const Model& model_;
  const Rows& rows_;
  const LocalPhase& phase_;
  const Scratch& scratch_;
  const Network network_;
  const bool checksTouched_;
  uint64_t stepsDone_ = 0;
  bool touchedAreFinite_ = true;
};

}  // namespace localsgd::LOCALSGD_ISA
