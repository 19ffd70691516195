#pragma once

#include "../plan.h"
#include "compression.h"

namespace localsgd {

// As in ts/plan/stages.ts, where ranks rely on it.
constexpr size_t kScoreRows = 256;

// The nodes whose weights did not stay finite.
struct Faults {
  uint32_t count = 0;
  uint32_t lowestNode = UINT32_MAX;
};

// One thread's working memory, and the operations that need it. Pages that a run never uses are
// never touched, so they cost nothing.
class alignas(64) Worker {
 public:
  Worker(HostStore& store, const Kernels& kernels, const bool* cancelled);

  // Call it before the next four. Only a graph's memory depends on the batch.
  void makeRoom(size_t batchSize);
  // Trains the stage's nodes at [begin, end), unless it is cancelled. `crew` may be null.
  Faults train(const TrainStage& stage, size_t begin, size_t end, Crew* crew);
  // Does the stage's work for the node at `position`. `trainable` is HostStore::trainableMask().
  void findGradient(const GradientStage& stage, size_t position, const FrozenBits* trainable);
  // For a stack, these two take at most kScoreRows rows.
  Score score(const Model& model, const float* weights, size_t firstRow, size_t rowCount);
  void predict(const float* weights, size_t firstRow, size_t rowCount, float* outputs);
  // Any thread may call this.
  uint64_t rowsTrained() const;
  Compression& compression() { return compression_; }

  Scratch scratch(Crew* crew = nullptr);

 private:
  // The next steps of a node, with no optimizer and no state yet.
  LocalPhase nextSteps(uint32_t node, uint32_t steps, uint32_t batchSize);
  void runPhases(const LocalPhase* phases, size_t count, Crew* crew, bool* areFinite);
  // Moves the node on in its stream, past the phase's rows.
  void advance(const LocalPhase& phase);
  // Sets the node's scalar to the mean of the phase's losses, if those were summed.
  void reportLoss(const Operand& scalars, size_t position, const LocalPhase& phase);
  // `start` has room for three slots; see `start_`.
  LocalPhase beginPhase(const TrainStage& stage, size_t position, float* start, Score& score);
  void endPhase(const TrainStage& stage, const LocalPhase& phase, const float* start,
                bool isFinite);
  // The store's rows or, if a stack's are gathered, just these. `firstRow` becomes their start.
  Rows rowsToScore(size_t& firstRow, size_t rowCount);

  HostStore& store_;
  const Kernels& kernels_;
  const bool* cancelled_;
  // How many nodes are handed to the kernel at once.
  const size_t together_;
  FloatBuffer outputs_, targets_, gradient_, hidden_, errors_, passed_, strip_, chains_, decoded_;
  // Each of those nodes' weights and both moments, as they were at the round's start. They serve as
  // the proximal anchor, and to undo a fault.
  FloatBuffer start_;
  FloatBuffer arena_, prepared_, workspace_;
  size_t arenaRows_ = 0;
  FloatBuffer gathered_;
  // The rows that were last gathered to be scored, which the next slot is often scored on too.
  struct Piece {
    FloatBuffer buffer;
    std::vector<SparseRow> sparse;
    size_t firstRow = 0, rowCount = 0;
  } piece_;
  // The rows of the phases that have ended, and of the one under way.
  uint64_t rowsBefore_ = 0, rowsDone_ = 0;
  std::vector<const float*> weightRows_, hiddenRows_;
  Compression compression_;
};

}  // namespace localsgd
