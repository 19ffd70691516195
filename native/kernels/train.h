// A node's local steps, and the scoring of one weight vector on a range of rows.
#pragma once

#include "narrow.h"
#include "stack_trainer.h"

namespace localsgd::LOCALSGD_ISA {

__attribute__((noinline)) inline bool trainAlone(const Model& model, const Rows& rows,
                                                 const LocalPhase& phase, const Scratch& scratch) {
  BatchLoader loader;
  openSteps(loader, model, rows, phase, 0, phase.steps, scratch.targets, scratch.gathered);
  Trainer trainer(model, rows, phase, scratch);
  for (uint32_t left = phase.steps; left > 0 && !trainer.isCancelled(); --left)
    trainer.takeStep(loader);
  return trainer.stayedFinite();
}

// Adds the scores of the loader's next `rowCount` rows to `total`. If there is room for `outputs`,
// it writes those instead, row after row.
__attribute__((noinline)) inline void scoreNext(const Model& model, const Network& network,
                                                BatchLoader& loader, size_t rowCount,
                                                const Scratch& scratch, Score& total,
                                                float* outputs = nullptr) {
  for (size_t done = 0; done < rowCount; done += kBlockRows) {
    const Block block = loader.take(static_cast<int>(lesser<size_t>(rowCount - done, kBlockRows)));
    network.forward(block);
    if (!outputs) addScores(model, block, scratch.outputs, total);
    for (int r = 0; outputs && r < block.count; ++r) {
      for (int o = 0; o < model.outputs; ++o) *outputs++ = scratch.outputs[o * kBlockPitch + r];
    }
  }
}

LOCALSGD_INLINE void trainAnyNarrow(const Model& model, const Rows& rows, const LocalPhase* phases,
                                    int count, const Scratch& scratch) {
  withConstant<kNarrowStride / kPadding>(model.layers[0].stride / kPadding, [&](auto lines) {
    trainNarrow<decltype(lines)::value * kPadding / kLanes>(model, rows, phases, count, scratch);
  });
}

// The narrow kernel keeps no outputs. So each batch is scored by itself, and then stepped on by
// that kernel, which leaves the weights with the same bits as when no score is asked for.
__attribute__((noinline)) inline void scoreAndTrainNarrow(const Model& model, const Rows& rows,
                                                          const LocalPhase& phase,
                                                          const Scratch& scratch) {
  BatchLoader loader;
  // The step's own loader has the first row of targets.
  openSteps(loader, model, rows, phase, 0, phase.steps, scratch.targets + kWindowPitch,
            scratch.gathered);
  const Network network(model, rows, phase.state.weights, scratch);
  LocalPhase one = phase;
  one.steps = 1;
  for (uint32_t left = phase.steps; left > 0 && !__atomic_load_n(phase.cancelled, __ATOMIC_RELAXED);
       --left) {
    scoreNext(model, network, loader, phase.batchSize, scratch, *phase.score);
    trainAnyNarrow(model, rows, &one, 1, scratch);
    one.stream.position += phase.batchSize;
  }
}

inline void train(const Model& model, const Rows& rows, const LocalPhase* phases, int count,
                  const Scratch& scratch, bool* areFinite) {
  const Layer& first = model.layers[0];
  const bool isNarrow = model.layerCount == 1 && rows.form == RowForm::floats &&
                        model.outputs == 1 && first.stride <= kNarrowStride &&
                        isPlainStep(*phases[0].optimizer, phases[0].state, first);
  if (isNarrow && phases[0].score) {
    for (int i = 0; i < count; ++i) scoreAndTrainNarrow(model, rows, phases[i], scratch);
  } else if (isNarrow) {
    trainAnyNarrow(model, rows, phases, count, scratch);
  }
  for (int i = 0; i < count; ++i) {
    areFinite[i] = isNarrow ? isFinite(phases[i].state, model.slotSize)
                            : trainAlone(model, rows, phases[i], scratch);
  }
}

inline Score runInOrder(const Model& model, const Rows& rows, const float* weights, size_t firstRow,
                        size_t rowCount, const Scratch& scratch, float* outputs) {
  const Stream range{{}, 0, static_cast<uint32_t>(firstRow), static_cast<uint32_t>(rowCount), 0};
  // The hardware prefetches rows that are read in order.
  Rows inOrder = rows;
  inOrder.distant = false;
  BatchLoader loader;
  loader.open(model, inOrder, range, rowCount, false, scratch.targets);
  const Network network(model, inOrder, weights, scratch);
  Score total{};
  scoreNext(model, network, loader, rowCount, scratch, total, outputs);
  return total;
}

inline Score score(const Model& model, const Rows& rows, const float* weights, size_t firstRow,
                   size_t rowCount, const Scratch& scratch) {
  return runInOrder(model, rows, weights, firstRow, rowCount, scratch, nullptr);
}

inline void predict(const Model& model, const Rows& rows, const float* weights, size_t firstRow,
                    size_t rowCount, const Scratch& scratch, float* outputs) {
  runInOrder(model, rows, weights, firstRow, rowCount, scratch, outputs);
}

}  // namespace localsgd::LOCALSGD_ISA
