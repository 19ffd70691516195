// A node's local phase, in the pieces that the kernels of stacks and of graphs share.
#pragma once

#include "../engine/plan.h"
#include "fault.cuh"
#include "host/device_store.h"
#include "ops/loss.cuh"
#include "optimizer.cuh"
#include "shuffle.cuh"
// After portable.cuh, whose macros it uses.
#include "../kernels/shared/shapes.h"

namespace localsgd::cuda {

// What a node's kernels keep between launches, at the start of its scratch.
struct alignas(256) PhaseRecord {
  // Row r of a block adds its loss to entry r % kBlockRows.
  double losses[kBlockRows];
  uint32_t faults;
};

// Where the rest of a node's scratch lies, in floats.
struct PhasePlaces {
  // Copies of the weights and the moments at the round's start, for the proximal term and for
  // undoing.
  static constexpr size_t kCopiesAt = sizeof(PhaseRecord) / sizeof(float);
  static constexpr int kMostCopies = 3;
  static constexpr size_t kAlignment = alignof(PhaseRecord) / sizeof(float);

  constexpr PhasePlaces(size_t slotSize, int copyCount, bool hasSeveralBlocks, size_t networkSize)
      : copies(copyCount),
        gradientAt(kCopiesAt + copies * slotSize),
        networkAt(paddedTo(gradientAt + hasSeveralBlocks * slotSize, kAlignment)),
        size(paddedTo(networkAt + networkSize, kAlignment)) {}

  int copies;
  size_t gradientAt, networkAt, size;
};

// What a training kernel is given: a train stage, of whose nodes it takes those from
// the `first` on. A gradient stage is one step of such a stage, whose gradient is kept.
struct TrainArguments {
  StoreView store;
  TrainStage stage;
  Operand keptGradient;
  bool advances;
  StepRule rule;
  FaultGuard guard;
  // It counts the nodes that were put back. It is an integer, so the order of additions does not
  // matter.
  unsigned long long* undone;
  // Unless it is null, it lists the positions in the order in which they are taken.
  const uint32_t* order;
  uint32_t first;
  float* scratch;
  PhasePlaces places;
};

// A point in a phase: the block of rows that starts at `firstRow` of the batch of `step`.
struct BatchPosition {
  uint32_t step;
  uint32_t firstRow;
};

class Phase {
 public:
  LOCALSGD_INLINE Phase(const TrainArguments& args, uint32_t index)
      : args_(args),
        position_(args.order ? args.order[args.first + index] : args.first + index),
        node_(args.stage.nodes.at(position_, 0)),
        steps_(args.stage.steps.at(position_, node_)),
        batchSize_(lesser(args.stage.batchSize, args.store.shards[node_].rowCount)),
        scratch_(args.scratch + index * args.places.size) {}

  LOCALSGD_INLINE uint32_t node() const { return node_; }
  LOCALSGD_INLINE uint32_t steps() const { return steps_; }
  LOCALSGD_INLINE uint32_t batchSize() const { return batchSize_; }
  LOCALSGD_INLINE float* weights() const { return slot(args_.stage.weights); }
  LOCALSGD_INLINE PhaseRecord& record() const { return *reinterpret_cast<PhaseRecord*>(scratch_); }

  // Leaves the starting weights in `weights`.
  LOCALSGD_INLINE void begin(ThreadGroup group, float* weights) const {
    const TrainStage& stage = args_.stage;
    const size_t size = args_.store.model.slotSize;
    const int copies = args_.places.copies;
    const float* const from = slot(stage.from.isPresent() ? stage.from : stage.weights);
    const bool hasWork = from != weights || copies > 0 || stage.resetsState;
    for (size_t at = 4 * group.rank; hasWork && at < size; at += 4 * group.size) {
      const Float4 start = loadFloat4(from + at);
      storeFloat4(weights + at, start);
      if (copies > 0) storeFloat4(copy(0) + at, start);
      LOCALSGD_UNROLL
      for (int i = 1; i <= 2; ++i) {
        float* const moment = slot(i == 1 ? stage.firstMoment : stage.secondMoment);
        if (!moment) continue;
        if (stage.resetsState) storeFloat4(moment + at, {});
        if (copies > i) storeFloat4(copy(i) + at, loadFloat4(moment + at));
      }
    }
    for (uint32_t i = group.rank; stage.loss.isPresent() && i < kBlockRows; i += group.size)
      record().losses[i] = 0;
    if (group.rank == 0 && stage.resetsState) args_.store.stepsTaken[node_] = 0;
  }

  // Returns the place in the node's stream of a block's first row.
  LOCALSGD_INLINE uint64_t positionAt(BatchPosition now) const {
    return args_.store.positions[node_] + uint64_t{now.step} * batchSize_ + now.firstRow;
  }

  // Returns the stored row that the node's stream has at `position`.
  LOCALSGD_INLINE uint32_t rowAt(uint64_t position) const {
    const Shard shard = args_.store.shards[node_];
    // A batch of the whole shard keeps the shard's order.
    return shard.firstRow +
           (batchSize_ == shard.rowCount
                ? static_cast<uint32_t>(position % shard.rowCount)
                : shuffledRow(args_.store.shuffleKey, node_, shard.rowCount, position));
  }

  LOCALSGD_INLINE BiasCorrection biasAt(BatchPosition now) const {
    return biasCorrection(args_.stage.optimizer, args_.store.stepsTaken[node_] + now.step + 1);
  }

  LOCALSGD_INLINE Lesson lessonAt(BatchPosition now, uint32_t rows, float* weights,
                                  BiasCorrection bias) const {
    return {stateOf(weights), bias, scratch_ + args_.places.gradientAt, now.firstRow == 0,
            now.firstRow + rows == batchSize_};
  }

  // Replaces the outputs of a block's row `r`, which is stored row `row`, by their errors. Rows
  // that are kBlockRows apart must go to one thread.
  LOCALSGD_INLINE void findErrors(uint32_t r, size_t row, float* outputs) const {
    const Model& model = args_.store.model;
    const float* const targets = args_.store.targetsOf(row);
    if (args_.stage.loss.isPresent())
      record().losses[r % kBlockRows] += scoreRow(model, targets, outputs).loss;
    outputsToErrors(model, targets, 1.0f / batchSize_, outputs);
  }

  // Whether this thread's share of the trained state is not finite.
  LOCALSGD_INLINE bool seesFault(ThreadGroup group, float* weights) const {
    if (args_.keptGradient.isPresent()) return false;
    const TrainState state = stateOf(weights);
    bool stayedFinite = true;
    for (size_t at = 4 * group.rank; at < args_.store.model.slotSize; at += 4 * group.size)
      stayedFinite &= isFiniteAt(state, at);
    return !stayedFinite;
  }

  // Moves the trained `weights` to their slot, or reports or undoes a fault.
  LOCALSGD_INLINE void finish(ThreadGroup group, float* weights, bool isFaulty) const {
    const TrainState state = stateOf(weights);
    const bool undoes = isFaulty && args_.stage.undoesFaults;
    float* const own = this->weights();
    const bool writes = !state.keptGradient && (undoes || own != weights);
    for (size_t at = 4 * group.rank; writes && at < args_.store.model.slotSize;
         at += 4 * group.size) {
      storeFloat4(own + at, loadFloat4((undoes ? copy(0) : weights) + at));
      LOCALSGD_UNROLL
      for (int i = 1; i <= 2; ++i) {
        float* const moment = i == 1 ? state.firstMoment : state.secondMoment;
        if (undoes && moment) storeFloat4(moment + at, loadFloat4(copy(i) + at));
      }
    }
    if (group.rank != 0) return;
    const uint64_t rows = uint64_t{steps_} * batchSize_;
    if (args_.stage.loss.isPresent()) {
      double total = 0;
      LOCALSGD_UNROLL_LOADS
      for (int i = 0; i < kBlockRows; ++i) total += record().losses[i];
      args_.store.scalars[args_.stage.loss.at(position_, node_)] =
          total / greater<uint64_t>(rows, 1);
    }
    if (args_.stage.undone.isPresent())
      args_.store.scalars[args_.stage.undone.at(position_, node_)] = undoes;
    // The node's position advances even after an undo, or it would meet the same rows for ever.
    if (args_.advances) args_.store.positions[node_] += rows;
    if (undoes) {
      atomicAdd(args_.undone, 1ull);
    } else if (isFaulty) {
      args_.guard.report(static_cast<int32_t>(node_));
    } else if (!state.keptGradient) {
      args_.store.stepsTaken[node_] += steps_;
    }
  }

 private:
  LOCALSGD_INLINE float* slot(const Operand& operand) const {
    return operand.isPresent() ? args_.store.slot(operand.at(position_, node_)) : nullptr;
  }

  LOCALSGD_INLINE float* copy(int index) const {
    return scratch_ + PhasePlaces::kCopiesAt + index * args_.store.model.slotSize;
  }

  LOCALSGD_INLINE TrainState stateOf(float* weights) const {
    const TrainStage& stage = args_.stage;
    const float* const anchor = stage.anchor.isPresent() ? slot(stage.anchor) : copy(0);
    return {weights,
            slot(stage.firstMoment),
            slot(stage.secondMoment),
            0,
            stage.proximal != 0 ? anchor : nullptr,
            stage.proximal,
            slot(stage.correction),
            slot(args_.keptGradient)};
  }

  const TrainArguments& args_;
  const uint32_t position_;
  const uint32_t node_;
  const uint32_t steps_;
  const uint32_t batchSize_;
  float* const scratch_;
};

}  // namespace localsgd::cuda
