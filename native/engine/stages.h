// The stages of a plan, as the engine runs them. ts/plan/stages.ts has the same table.
//
// A stage consists of items that may run in any order or at once. Beside its fields, each stage
// declares the slots that an item reads and writes, and AliasCheck goes by that alone:
//
// - A stage whose items are nodes has `nodeCount`, `nodes` and `uses()`, which gives operands.
//   If it names scalars, it has `scalarUses()` too, to which the same rules apply.
// - Any other has `itemCount()` and `uses(item)`, which gives lists of slots.
#pragma once

#include <array>
#include <span>
#include <variant>

#include "../kernels/kernels.h"

namespace localsgd {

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

// A write may read the slot as well. An item may write a slot that it names more than once only if
// all those uses are in place.
enum class Access { read, write, readInPlace, writeInPlace };

// What an item does with the slots in one field.
struct OperandUse {
  Access access;
  const Operand& slots;
};

struct ListUse {
  Access access;
  // A null pointer stands for an optional slot that is absent.
  std::span<const float* const> slots;
};

// The start of a round: the only place where a plan can pause.
struct RoundStage {
  static size_t itemCount() { return 0; }
  static std::array<ListUse, 0> uses(size_t) { return {}; }
};

// Gives the seconds since the plan was made.
struct ClockStage {
  static size_t itemCount() { return 0; }
  static std::array<ListUse, 0> uses(size_t) { return {}; }
};

// Local steps of several nodes. With `undoesFaults` it gives the count of nodes that were put back.
struct TrainStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand steps;
  // The weights start as a copy of this slot, if there is one.
  Operand from;
  Operand weights;
  Operand firstMoment;
  Operand secondMoment;
  Operand correction;
  // The proximal term pulls towards this slot, if there is one, and else towards the starting
  // weights.
  Operand anchor;
  // This scalar, if there is one, gets the mean loss of the rows, each before its step.
  Operand loss;
  // This one, if there is one, gets 1 if the node was put back, and else 0.
  Operand undone;
  uint32_t batchSize;
  bool resetsState;
  bool undoesFaults;
  float proximal;
  Optimizer optimizer;

  std::array<OperandUse, 6> uses() const {
    return {{{Access::readInPlace, from},
             {Access::writeInPlace, weights},
             {Access::write, firstMoment},
             {Access::write, secondMoment},
             {Access::read, correction},
             {Access::read, anchor}}};
  }
  std::array<OperandUse, 2> scalarUses() const {
    return {{{Access::write, loss}, {Access::write, undone}}};
  }
};

// One optimizer step on a slot, with another as the gradient.
struct StepStage {
  float* weights;
  const float* gradient;
  float* firstMoment;
  float* secondMoment;
  Optimizer optimizer;

  static size_t itemCount() { return 1; }
  std::array<ListUse, 4> uses(size_t) const {
    return {{{Access::write, {&weights, 1}},
             {Access::read, {&gradient, 1}},
             {Access::write, {&firstMoment, 1}},
             {Access::write, {&secondMoment, 1}}}};
  }
};

enum class CompressorKind : int32_t { fp16, qsgd, topk };

struct Compressor {
  CompressorKind kind;
  // The number of levels for qsgd, and of values to keep for topk.
  uint32_t amount;
  uint32_t round;
  double divisor;
};

// Sets each node's target to what a receiver would decode of its source.
struct CompressStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand sources;
  Operand targets;
  Compressor compressor;

  std::array<OperandUse, 2> uses() const {
    return {{{Access::readInPlace, sources}, {Access::writeInPlace, targets}}};
  }
};

// Independent combinations.
struct CombineStage {
  std::span<const Combination> combinations;
  // The sources and targets of all combinations, as a measure of the stage's work.
  size_t vectors;

  size_t itemCount() const { return combinations.size(); }
  std::array<ListUse, 2> uses(size_t item) const {
    const Combination& each = combinations[item];
    return {{{Access::readInPlace, {each.sources, each.sourceCount}},
             {Access::writeInPlace, {each.targets, each.targetCount}}}};
  }
};

// Gives the mean loss and the accuracy of each slot.
struct ScoreStage {
  size_t firstRow;
  size_t rowCount;
  std::span<float* const> slots;
  // It gives each piece's sums instead, for a caller that adds them to those of other processes.
  bool givesPieces;

  static size_t itemCount() { return 1; }
  std::array<ListUse, 1> uses(size_t) const { return {{{Access::read, slots}}}; }
};

// Gives the mean loss and the accuracy of each slot on rows of its own.
struct ScoreRangesStage {
  std::span<float* const> slots;
  Operand firstRows;
  Operand rowCounts;

  static size_t itemCount() { return 1; }
  std::array<ListUse, 1> uses(size_t) const { return {{{Access::read, slots}}}; }
};

// Gives a slot's outputs on the rows, row after row.
struct PredictStage {
  size_t firstRow;
  size_t rowCount;
  const float* weights;

  static size_t itemCount() { return 1; }
  std::array<ListUse, 1> uses(size_t) const { return {{{Access::read, {&weights, 1}}}}; }
};

// Gives Σ coefficient · ‖slot − centre‖².
struct SpreadStage {
  const float* centre;
  std::span<float* const> slots;
  const double* coefficients;

  static size_t itemCount() { return 1; }
  std::array<ListUse, 2> uses(size_t) const {
    return {{{Access::read, {&centre, 1}}, {Access::read, slots}}};
  }
};

// A stage that runs in order on one thread, so that nothing in it can conflict.
struct SerialStage {
  static size_t itemCount() { return 0; }
  static std::array<ListUse, 0> uses(size_t) { return {}; }
};

// Grows the store to at least so many slots and scalars.
struct ReserveStage : SerialStage {
  size_t slots;
  size_t scalars;
};

// Writes constants into the scalars from `first` on.
struct AssignStage : SerialStage {
  size_t first;
  std::span<const double> values;
};

constexpr int arityOf(Function function) {
  return function < Function::add ? 1 : function < Function::select ? 2 : 3;
}

// Sets each item's scalar to a function of scalars. Here and in the stages `map`, `dot` and
// `noise`, `nodes` is absent if the one item is the server.
struct CalculateStage {
  uint32_t nodeCount;
  Operand nodes;
  Function function;
  Operand target;
  Operand arguments[kMostArguments];

  static std::array<OperandUse, 0> uses() { return {}; }
  std::array<OperandUse, 4> scalarUses() const {
    return {{{Access::writeInPlace, target},
             {Access::readInPlace, arguments[0]},
             {Access::readInPlace, arguments[1]},
             {Access::readInPlace, arguments[2]}}};
  }
};

enum class ReductionKind : int32_t { sum, min, max };

struct Reduction {
  std::span<const int32_t> sources;
  const double* coefficients;
  uint32_t target;
};

// Sets each target to the sum, the least or the greatest of coefficient · source, all scalars.
struct ReduceStage : SerialStage {
  ReductionKind kind;
  std::span<const Reduction> reductions;
};

// Sets every value of each item's slot to a function. An argument is either a slot or a scalar.
struct MapStage {
  uint32_t nodeCount;
  Operand nodes;
  Function function;
  Operand target;
  Operand slots[kMostArguments];
  Operand scalars[kMostArguments];

  std::array<OperandUse, 4> uses() const {
    return {{{Access::writeInPlace, target},
             {Access::readInPlace, slots[0]},
             {Access::readInPlace, slots[1]},
             {Access::readInPlace, slots[2]}}};
  }
  std::array<OperandUse, 3> scalarUses() const {
    return {{{Access::read, scalars[0]}, {Access::read, scalars[1]}, {Access::read, scalars[2]}}};
  }
};

// Sets each item's scalar to the inner product of two slots, without their buffers.
struct DotStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand first;
  Operand second;
  Operand target;

  std::array<OperandUse, 2> uses() const {
    return {{{Access::read, first}, {Access::read, second}}};
  }
  std::array<OperandUse, 1> scalarUses() const { return {{{Access::write, target}}}; }
};

// Sets each tensor of a slot to its constant.
struct FillStage : SerialStage {
  float* target;
  std::span<const double> values;
};

// Fills each item's slot with draws.
struct NoiseStage {
  uint32_t nodeCount;
  Operand nodes;
  Distribution distribution;
  RandomKey key;
  Operand target;

  std::array<OperandUse, 1> uses() const { return {{{Access::write, target}}}; }
};

// Fills a slot with normal draws of the cryptographic generator.
struct SecretNoiseStage : SerialStage {
  SecretKey key;
  float* target;
};

// These are in the order of AGGREGATORS and PREMIXES in ts/plan/plan.ts.
enum class Aggregator : int32_t { mean, median, trimmed, krum, multikrum, geomedian, cclip };
enum class Premix : int32_t { none, nnm, buckets };

// The rules that measure every pair of updates take at most this many.
constexpr size_t kMostPairedUpdates = 10'000;

// Sets the target to a robust aggregate of the sources, which a premix overwrites.
struct RobustStage {
  Aggregator rule;
  // K, or the radius of cclip.
  double amount;
  Premix premix;
  uint32_t premixAmount;
  float* target;
  // Where cclip starts. Null stands for 0.
  const float* start;
  std::span<float* const> sources;
  const double* coefficients;
  // Each is empty, or names a scalar for each source. A source is left out unless its absence is 0,
  // and its tally gains 1 if it is chosen.
  std::span<const int32_t> absences;
  std::span<const int32_t> tallies;

  static size_t itemCount() { return 1; }
  std::array<ListUse, 3> uses(size_t) const {
    return {{{Access::write, {&target, 1}}, {Access::read, {&start, 1}}, {Access::write, sources}}};
  }
};

// Sets each node's scalar to the mean loss on its shard.
struct LossStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand weights;
  Operand target;

  std::array<OperandUse, 1> uses() const { return {{{Access::read, weights}}}; }
  std::array<OperandUse, 1> scalarUses() const { return {{{Access::write, target}}}; }
};

// Sets each node's target to the gradient on its next batch, and perhaps a scalar to the loss.
struct GradientStage {
  uint32_t nodeCount;
  Operand nodes;
  Operand weights;
  Operand target;
  Operand loss;
  uint32_t batchSize;
  bool advances;

  std::array<OperandUse, 2> uses() const {
    return {{{Access::read, weights}, {Access::write, target}}};
  }
  std::array<OperandUse, 1> scalarUses() const { return {{{Access::write, loss}}}; }
};

using Stage =
    std::variant<RoundStage, ClockStage, TrainStage, StepStage, CompressStage, CombineStage,
                 ScoreStage, ScoreRangesStage, PredictStage, SpreadStage, ReserveStage, AssignStage,
                 CalculateStage, ReduceStage, MapStage, DotStage, FillStage, NoiseStage, LossStage,
                 GradientStage, SecretNoiseStage, RobustStage>;

}  // namespace localsgd
