// A plan, as ts/plan/plan.ts writes it, and its stages.
#pragma once

#include <chrono>
#include <span>
#include <variant>
#include <vector>

#include "storage.h"

namespace localsgd {

// The start of a round: the only place where a plan can pause.
struct RoundStage {};

// Gives the seconds since the plan was made.
struct ClockStage {};

// A value for each node of a stage, from its position in the stage and its index.
struct Operand {
  enum Mode : int32_t { kNone, kSame, kByPosition, kByNode, kListed };
  Mode mode;
  uint32_t value;
  const int32_t* list;

  constexpr bool isPresent() const { return mode != kNone; }
  constexpr uint32_t at(size_t position, uint32_t node) const {
    if (mode == kListed) return list[position];
    return value + (mode == kByPosition ? position : mode == kByNode ? node : 0);
  }
};

// Local steps of several nodes. With `undoesFaults` it gives the count of nodes that were put back.
struct TrainStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand steps;
  // Slots. The weights start as a copy of `from`, if there is one.
  Operand from;
  Operand weights;
  Operand firstMoment;
  Operand secondMoment;
  Operand correction;
  uint32_t batchSize;
  bool resetsState;
  bool undoesFaults;
  float proximal;
  Optimizer optimizer;
};

// One optimizer step on a slot, with another as the gradient.
struct StepStage {
  float* weights;
  const float* gradient;
  float* firstMoment;
  float* secondMoment;
  Optimizer optimizer;
};

enum class CompressorKind : int32_t { fp16, qsgd, topk };

struct Compressor {
  CompressorKind kind;
  // Levels for qsgd; values to keep for topk.
  uint32_t amount;
  uint32_t round;
  double divisor;
};

struct CompressStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand sources;
  Operand targets;
  Compressor compressor;
};

// Independent combinations.
struct CombineStage {
  std::span<const Combination> combinations;
  size_t vectors;
};

// Gives the mean loss and the accuracy of each slot.
struct ScoreStage {
  size_t firstRow;
  size_t rowCount;
  std::span<float* const> slots;
  // In their place, each piece's sums, for a caller that adds them to those of other processes.
  bool givesPieces;
};

// Gives Σ coefficient · ‖slot − centre‖².
struct SpreadStage {
  const float* centre;
  std::span<float* const> slots;
  const double* coefficients;
};

using Stage = std::variant<RoundStage, ClockStage, TrainStage, StepStage, CompressStage,
                           CombineStage, ScoreStage, SpreadStage>;

// A private copy, so that nothing can change it between its checks and its use.
struct Plan {
  std::vector<int32_t> words;
  std::vector<double> numbers;
  std::chrono::steady_clock::time_point madeAt;
};

// Decodes a plan as it runs: a round can be shorter than it would take to store its stages.
class PlanReader {
 public:
  PlanReader(const Plan& plan, const Storage& store);

  bool done() const { return nextWord_ == words_.size(); }
  // Throws on anything that would reach outside the store. A stage lasts until the next call.
  Stage next();

 private:
  struct Cohort {
    uint32_t count;
    Operand nodes;
    uint32_t lastNode;
  };

  TrainStage train();
  StepStage step();
  CompressStage compress();
  CombineStage combine();
  ScoreStage score(bool givesPieces);
  SpreadStage spread();
  Optimizer optimizer();
  Cohort readCohort();
  // Checks that every value it can take is below `limit`.
  Operand operand(const Cohort& cohort, size_t limit);
  static uint32_t largest(const Operand& operand, const Cohort& cohort);
  int32_t word();
  uint32_t count();
  float* slot();
  float* optionalSlot();
  std::span<float* const> slots();
  const double* numbers(size_t length);
  double number() { return *numbers(1); }

  const std::span<const int32_t> words_;
  const std::span<const double> numbers_;
  const Storage& store_;
  const StoreSpec& spec_;
  size_t nextWord_ = 0;
  size_t nextNumber_ = 0;
  std::vector<float*> slots_;
  std::vector<Combination> combinations_;
};

}  // namespace localsgd
