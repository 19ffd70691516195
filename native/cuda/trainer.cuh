// A node's local phase, in the pieces that both kinds of training kernel are made of.
#pragma once

#include "../engine/plan.h"
#include "fault.cuh"
#include "ops/dense.cuh"
#include "ops/loss.cuh"
#include "optimizer.cuh"
#include "shuffle.cuh"

namespace localsgd::cuda {

// Some of a train stage's nodes, from `firstPosition` on.
struct Training {
  StoreView store;
  TrainStage stage;
  StepRule rule;
  RecordLayout layout;
  FaultGuard guard;
  // The stage's result; whole numbers, so the order of additions does not matter.
  unsigned long long* undone;
  uint32_t firstPosition;
  // A node's scratch holds copies of its state at the round's start, for the proximal term and for
  // undoing; a gradient, if a batch has several blocks; and a workspace, unless that is shared.
  float* scratch;
  size_t scratchPitch;
  int copies;
  size_t gradientAt;
  size_t workspaceAt;
};

// A workspace holds the step's bias correction in its first quad, and then the records.
constexpr size_t workspaceSize(const RecordLayout& layout, uint32_t batchSize) {
  return 4 + lesser<size_t>(batchSize, kBlockRows) * layout.pitch;
}

// The block of a step's batch that starts at its row `firstRow`.
struct Moment {
  uint32_t step;
  uint32_t firstRow;
};

class Trainee {
 public:
  LOCALSGD_INLINE Trainee(const Training& training, uint32_t index)
      : training_(training),
        position_(training.firstPosition + index),
        node_(training.stage.nodes.at(position_, 0)),
        steps_(training.stage.steps.at(position_, node_)),
        batchSize_(lesser(training.stage.batchSize, training.store.shards[node_].rowCount)),
        scratch_(training.scratch + index * training.scratchPitch) {}

  LOCALSGD_INLINE uint32_t steps() const { return steps_; }
  LOCALSGD_INLINE uint32_t batchSize() const { return batchSize_; }
  LOCALSGD_INLINE float* weights() const { return slot(training_.stage.weights); }
  LOCALSGD_INLINE float* ownWorkspace() const { return scratch_ + training_.workspaceAt; }

  // For a block. Leaves the starting weights in `weights`.
  LOCALSGD_INLINE void begin(float* weights) const {
    const TrainStage& stage = training_.stage;
    const size_t size = training_.store.model.slotSize;
    const float* const from = slot(stage.from.isPresent() ? stage.from : stage.weights);
    for (size_t at = 4 * threadIdx.x; at < size; at += 4 * blockDim.x) {
      const Quad start = loadQuad(from + at);
      storeQuad(weights + at, start);
      if (training_.copies > 0) storeQuad(scratch_ + at, start);
      LOCALSGD_UNROLL
      for (int i = 1; i <= 2; ++i) {
        float* const moment = slot(i == 1 ? stage.firstMoment : stage.secondMoment);
        if (!moment) continue;
        if (stage.resetsState) storeQuad(moment + at, {});
        if (training_.copies > i) storeQuad(scratch_ + i * size + at, loadQuad(moment + at));
      }
    }
    if (threadIdx.x == 0 && stage.resetsState) training_.store.stepsTaken[node_] = 0;
  }

  // For a block. Moves the trained `weights` to their slot, or reports or undoes a fault.
  LOCALSGD_INLINE void finish(float* weights) const {
    const Learner learner = learnerOf(weights);
    const size_t size = training_.store.model.slotSize;
    bool isSound = true;
    for (size_t at = 4 * threadIdx.x; at < size; at += 4 * blockDim.x) {
      isSound &= isFiniteAt(learner, at);
    }
    const bool isFaulty = __syncthreads_or(!isSound);
    const bool undoes = isFaulty && training_.stage.undoesFaults;
    float* const home = this->weights();
    for (size_t at = 4 * threadIdx.x; (undoes || home != weights) && at < size;
         at += 4 * blockDim.x) {
      storeQuad(home + at, loadQuad((undoes ? scratch_ : weights) + at));
      LOCALSGD_UNROLL
      for (int i = 1; i <= 2; ++i) {
        float* const moment = i == 1 ? learner.firstMoment : learner.secondMoment;
        if (undoes && moment) storeQuad(moment + at, loadQuad(scratch_ + i * size + at));
      }
    }
    if (threadIdx.x != 0) return;
    // The stream goes on even after an undo, or the node would meet the same rows for ever.
    training_.store.positions[node_] += uint64_t{steps_} * batchSize_;
    if (!isFaulty) {
      training_.store.stepsTaken[node_] += steps_;
    } else if (undoes) {
      atomicAdd(training_.undone, 1ull);
    } else {
      training_.guard.report(static_cast<int32_t>(node_));
    }
  }

  LOCALSGD_INLINE Pass passAt(Moment moment, const float* weights, float* workspace) const {
    return {training_.store, training_.layout, weights, workspace + 4,
            static_cast<int>(lesser<uint32_t>(batchSize_ - moment.firstRow, kBlockRows))};
  }

  LOCALSGD_INLINE void drawRows(Team team, const Pass& pass, Moment moment) const {
    const StoreView& store = training_.store;
    const Shard shard = store.shards[node_];
    const uint64_t first =
        store.positions[node_] + uint64_t{moment.step} * batchSize_ + moment.firstRow;
    for (uint32_t r = team.rank; r < static_cast<uint32_t>(pass.rows); r += team.size) {
      const uint32_t row = batchSize_ == shard.rowCount
                               ? static_cast<uint32_t>((first + r) % shard.rowCount)
                               : shuffledRow(store.shuffleKey, node_, shard.rowCount, first + r);
      pass.setRow(r, shard.firstRow + row);
    }
    if (team.rank != 0) return;
    const BiasCorrection bias =
        biasCorrection(training_.stage.optimizer, store.stepsTaken[node_] + moment.step + 1);
    pass.records[-4] = bias.first;
    pass.records[-3] = bias.second;
  }

  LOCALSGD_INLINE void findErrors(Team team, const Pass& pass) const {
    for (uint32_t r = team.rank; r < static_cast<uint32_t>(pass.rows); r += team.size) {
      outputsToErrors(training_.store.model, pass.targets(r), 1.0f / batchSize_, pass.outputs(r));
    }
  }

  // Only a batch's last block moves the weights, since every block must see the same ones.
  LOCALSGD_INLINE void learn(Team team, const Pass& pass, Moment moment, float* weights) const {
    const Learner learner = learnerOf(weights);
    const BiasCorrection bias{pass.records[-4], pass.records[-3]};
    float* const sofar = scratch_ + training_.gradientAt;
    for (int index = 0; index < training_.store.model.layerCount; ++index) {
      const Layer layer = training_.store.model.layers[index];
      if (layer.weights.rate == 0 && (!layer.bias || layer.biases.rate == 0)) continue;
      const auto use = [&](size_t at, uint32_t column, Quad gradient) {
        if (moment.firstRow > 0) {
          const Quad earlier = loadQuad(sofar + at);
          LOCALSGD_UNROLL
          for (int i = 0; i < 4; ++i) gradient.at[i] += earlier.at[i];
        }
        if (moment.firstRow + kBlockRows < batchSize_) {
          storeQuad(sofar + at, gradient);
        } else {
          stepQuad(training_.rule, bias, learner, layer, at, column, gradient);
        }
      };
      if (layer.outputs == 1) {
        gradientTiles<1>(team, pass, index, layer, use);
      } else {
        gradientTiles<kTile>(team, pass, index, layer, use);
      }
    }
  }

 private:
  LOCALSGD_INLINE float* slot(const Operand& operand) const {
    return operand.isPresent() ? training_.store.slot(operand.at(position_, node_)) : nullptr;
  }

  LOCALSGD_INLINE Learner learnerOf(float* weights) const {
    const TrainStage& stage = training_.stage;
    return {weights,
            slot(stage.firstMoment),
            slot(stage.secondMoment),
            0,
            stage.proximal != 0 ? scratch_ : nullptr,
            stage.proximal,
            slot(stage.correction)};
  }

  const Training& training_;
  const uint32_t position_;
  const uint32_t node_;
  const uint32_t steps_;
  const uint32_t batchSize_;
  float* const scratch_;
};

}  // namespace localsgd::cuda
