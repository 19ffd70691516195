// A plan, as ts/plan writes it, and the reader that decodes and checks its stages.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "alias_check.h"
#include "stages.h"
#include "storage.h"

namespace localsgd {

// This is a private copy, so that nothing can change it between its checks and its use.
struct Plan {
  std::vector<int32_t> words;
  std::vector<double> numbers;
  std::chrono::steady_clock::time_point madeAt;
};

// Decodes a plan as it runs: a round can be shorter than it would take to store its stages.
class PlanReader {
 public:
  PlanReader(const Plan& plan, const Storage& store, AliasCheck& aliases);

  bool done() const { return nextWord_ == words_.size(); }
  // Throws on a stage that would reach outside the store, or whose items would get in each other's
  // way. A stage is valid until the next call.
  Stage next();

 private:
  struct Cohort {
    uint32_t count;
    Operand nodes;
    uint32_t lastNode;
    bool isServer = false;
  };

  Stage decode();
  TrainStage train();
  StepStage step();
  CompressStage compress();
  CombineStage combine();
  ScoreStage score(bool givesPieces);
  ScoreRangesStage scoreRanges();
  PredictStage predict();
  SpreadStage spread();
  Optimizer optimizer();
  // These are in plan_scalars.cc.
  ReserveStage reserve();
  AssignStage assign();
  CalculateStage calculate();
  ReduceStage reduce();
  MapStage map();
  DotStage dot();
  FillStage fill();
  NoiseStage noise();
  LossStage loss();
  GradientStage gradient();
  SecretNoiseStage secretNoise();
  RobustStage robust();
  std::span<const int32_t> scalarList();
  Cohort readCohortOrServer();
  Function function();
  std::span<const double> numberList();

  Cohort readCohort();
  // Checks that every value it can take is below `limit`.
  Operand operand(const Cohort& cohort, size_t limit,
                  const char* problem = "a node or a slot is out of range");
  Operand slotOperand(const Cohort& cohort) { return operand(cohort, spec_.slotCount); }
  Operand scalarOperand(const Cohort& cohort) {
    return operand(cohort, spec_.scalarCount, "no such scalar");
  }
  static uint32_t largest(const Operand& operand, const Cohort& cohort);
  void requireRows(size_t firstRow, size_t rowCount) const;
  int32_t word();
  std::span<const int32_t> words(size_t length);
  uint32_t count();
  float* slot();
  float* optionalSlot();
  std::span<float* const> slots();
  const double* numbers(size_t length);
  double number() { return *numbers(1); }

  const std::span<const int32_t> words_;
  const std::span<const double> numbers_;
  const Storage& store_;
  // Its counts of slots and scalars grow as reserve stages run.
  const StoreSpec& spec_;
  AliasCheck& aliases_;
  size_t nextWord_ = 0;
  size_t nextNumber_ = 0;
  // The slot lists of the stage that was read last.
  const std::unique_ptr<float*[]> slots_;
  size_t slotsUsed_ = 0;
  std::vector<Combination> combinations_;
  std::vector<Reduction> reductions_;
};

}  // namespace localsgd
