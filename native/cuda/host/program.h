#pragma once

#include <optional>

#include "../../engine/plan.h"
#include "device.h"

namespace localsgd::cuda {

// A list of slots with coefficients, given by where they start in a program's tables. The targets'
// slots follow the sources'.
struct Terms {
  uint32_t firstSlot;
  uint32_t sourceCount;
  uint32_t targetCount;
  uint32_t firstNumber;
};

// Rows for a slot to be run on.
struct Range {
  const float* weights;
  uint32_t firstRow;
  uint32_t rowCount;
  // For a loss stage, the scalar that gets the mean loss.
  uint32_t scalar;
};

// A Reduction, given by where its lists start in the plan.
struct ScalarTerms {
  uint32_t firstWord;
  uint32_t count;
  uint32_t firstNumber;
  uint32_t target;
};

// A program's tables, in device memory.
struct Tables {
  const int32_t* words;
  const double* numbers;
  float* const* slots;
  const Terms* combinations;
  const Range* ranges;
  const ScalarTerms* reductions;
  const uint32_t* orders;
};

// Where its nodes take different numbers of steps, they go longest first. Nodes that have finished
// are then the last of their wave, and drop out of its launches.
struct Training {
  TrainStage stage;
  // Where the nodes' positions are listed in that order, unless they go as they come.
  std::optional<size_t> firstOrder;
};

struct Combinations {
  uint32_t first;
  uint32_t count;
  // Whether each combination has so many short vectors that a whole warp shares out its terms.
  bool usesWarps;
};

// Reductions of which none reads or writes another's target.
struct Reductions {
  uint32_t first;
  uint32_t count;
  ReductionKind kind;
};

// What is wanted of a model's outputs on some rows.
enum class Measure { scores, trainingLoss, outputs };

struct Scoring {
  uint32_t firstRange;
  uint32_t count;
  uint32_t mostRows;
  Measure measure;
};

struct Spreading {
  const float* centre;
  Terms slots;
};

struct RobustAggregation {
  RobustStage stage;
  // The stage's own list lay in the reader.
  std::vector<float*> sources;
};

// A stage that no longer points into its reader.
struct Instruction {
  std::variant<RoundStage, ClockStage, Training, GradientStage, StepStage, CompressStage,
               Combinations, Scoring, Spreading, AssignStage, CalculateStage, Reductions, MapStage,
               DotStage, FillStage, NoiseStage, SecretNoiseStage, RobustAggregation>
      stage;
  // These count the results given and the rounds begun by the instructions before this one.
  size_t firstResult;
  uint32_t roundsBegun;
};

// A plan, checked and sent to the device at once, so that its rounds need only launches.
class Program {
 public:
  // Reads the plan to its end, or to a stage that grows the store. That moves the slots, so the
  // rest of the plan must be loaded afterwards. Nothing queued may be using the last program.
  void load(const Plan& plan, PlanReader& reader, const Storage& storage, CudaStream& stream);

  // The last instruction is not to be run. It only holds the totals of results and rounds.
  const std::vector<Instruction>& instructions() const { return instructions_; }
  // The stage at which loading stopped, if any.
  const std::optional<ReserveStage>& growth() const { return growth_; }
  const Tables& tables() const { return tables_; }
  const std::vector<uint32_t>& orders() const { return orders_; }

  // Points the operands at their lists in device memory.
  void relocate(std::initializer_list<Operand*> operands) const;
  // Returns where some of the plan's numbers are in device memory.
  const double* onDevice(std::span<const double> numbers) const {
    return tables_.numbers + indexOf(numbers.data());
  }

 private:
  template <class Plain>
  void add(const Plain& stage) {
    append(stage, 0);
  }
  void add(const RoundStage& stage);
  void add(const ClockStage& stage) { append(stage, 1); }
  void add(const TrainStage& stage);
  void add(const ReserveStage& stage);
  void add(const CombineStage& stage);
  void add(const ReduceStage& stage);
  void add(const ScoreStage& stage);
  void add(const ScoreRangesStage& stage);
  void add(const PredictStage& stage);
  void add(const LossStage& stage);
  void add(const SpreadStage& stage);
  void add(const RobustStage& stage) {
    append(RobustAggregation{stage, {stage.sources.begin(), stage.sources.end()}}, 0);
  }
  // Appends a Scoring of rangeAt(i) for each i below `count`.
  template <class RangeAt>
  void addScoring(Measure measure, size_t count, size_t results, RangeAt rangeAt);
  void append(const decltype(Instruction::stage)& stage, size_t results);
  Terms termsOf(const Combination& combination);
  uint32_t indexOf(const double* number) const { return number - plan_->numbers.data(); }
  uint32_t indexOf(const int32_t* word) const { return word - plan_->words.data(); }

  const Plan* plan_ = nullptr;
  const Storage* storage_ = nullptr;
  size_t results_ = 0;
  uint32_t rounds_ = 0;
  std::optional<ReserveStage> growth_;
  std::vector<Instruction> instructions_;
  std::vector<float*> slots_;
  std::vector<Terms> combinations_;
  std::vector<Range> ranges_;
  std::vector<ScalarTerms> reductions_;
  std::vector<uint32_t> orders_;
  Buffer wordBuffer_, numberBuffer_, slotBuffer_, combinationBuffer_, rangeBuffer_,
      reductionBuffer_, orderBuffer_;
  Tables tables_{};
};

}  // namespace localsgd::cuda
