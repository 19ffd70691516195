#pragma once

#include "../engine/plan.h"
#include "device.h"

namespace localsgd::cuda {

// Slots with coefficients, by their places in a program's tables. Targets follow the sources.
struct Terms {
  uint32_t firstSlot;
  uint32_t sourceCount;
  uint32_t targetCount;
  uint32_t firstNumber;
};

// The tables, on the device.
struct Tables {
  float* const* slots;
  const double* numbers;
  const Terms* combinations;
};

struct Combinations {
  uint32_t first;
  uint32_t count;
  // Each has so many short vectors that a warp shares them out.
  bool areCrowded;
};

struct Scoring {
  size_t firstRow;
  size_t rowCount;
  Terms slots;
};

struct Spreading {
  const float* centre;
  Terms slots;
};

// A stage that no longer points into its reader.
struct Instruction {
  std::variant<RoundStage, ClockStage, TrainStage, StepStage, CompressStage, Combinations, Scoring,
               Spreading>
      stage;
  // Of the instructions before it.
  size_t firstResult;
  uint32_t roundsBegun;
};

// A whole plan, checked and sent to the device at once, so that its rounds need only launches.
class Program {
 public:
  // Nothing queued may be using the last plan. `plan` must last until the queue is idle.
  void load(const Plan& plan, const Storage& storage, Queue& queue);

  // They end with a round stage that is not to be run, which holds the totals.
  const std::vector<Instruction>& instructions() const { return instructions_; }
  const Tables& tables() const { return tables_; }
  // The same operand, with its list on the device.
  Operand onDevice(Operand operand) const;

 private:
  template <class Plain>
  void add(const Plain& stage) {
    append(stage, 0);
  }
  void add(const RoundStage& stage);
  void add(const ClockStage& stage) { append(stage, 1); }
  void add(const TrainStage& stage) { append(stage, stage.undoesFaults); }
  void add(const CombineStage& stage);
  void add(const ScoreStage& stage);
  void add(const SpreadStage& stage);
  void append(const decltype(Instruction::stage)& stage, size_t results);
  Terms termsOf(const Combination& combination);

  const Plan* plan_ = nullptr;
  size_t slotSize_ = 0;
  size_t results_ = 0;
  uint32_t rounds_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<float*> slots_;
  std::vector<Terms> combinations_;
  Buffer wordBuffer_, numberBuffer_, slotBuffer_, combinationBuffer_;
  Tables tables_{};
  AliasCheck aliases_;
};

}  // namespace localsgd::cuda
