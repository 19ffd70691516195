#include "plan.h"

#include <algorithm>

#include "compressors.h"
#include "require.h"

namespace localsgd {
namespace {

// These match the table in ts/plan/stages.ts.
enum Opcode : int32_t {
  kRound,
  kClock,
  kTrain,
  kCombine,
  kScore,
  kSpread,
  kStep,
  kCompress,
  kReserve = 11,
  kAssign,
  kCalculate,
  kReduce,
  kMap,
  kDot,
  kFill,
  kNoise,
  kLoss,
  kGradient,
  kScoreRanges,
  kPredict,
  kSecretNoise,
  kRobust,
  kScorePieces = 64
};

void requireMoments(const Optimizer& optimizer, bool hasBoth) {
  require(optimizer.kind != OptimizerKind::adamw || hasBoth, "adamw needs both moments");
}

}  // namespace

PlanReader::PlanReader(const Plan& plan, const Storage& store, AliasCheck& aliases)
    : words_(plan.words),
      numbers_(plan.numbers),
      store_(store),
      spec_(store.spec()),
      aliases_(aliases),
      // Each slot in a list takes a word, so this holds those of any stage.
      slots_(new float*[words_.size()]) {}

Stage PlanReader::next() {
  const Stage stage = decode();
  aliases_.check(stage, store_);
  return stage;
}

Stage PlanReader::decode() {
  slotsUsed_ = 0;
  combinations_.clear();
  switch (word()) {
    case kRound:
      return RoundStage{};
    case kClock:
      return ClockStage{};
    case kTrain:
      return train();
    case kCombine:
      return combine();
    case kScore:
      return score(false);
    case kScorePieces:
      return score(true);
    case kScoreRanges:
      return scoreRanges();
    case kPredict:
      return predict();
    case kSpread:
      return spread();
    case kStep:
      return step();
    case kCompress:
      return compress();
    case kReserve:
      return reserve();
    case kAssign:
      return assign();
    case kCalculate:
      return calculate();
    case kReduce:
      return reduce();
    case kMap:
      return map();
    case kDot:
      return dot();
    case kFill:
      return fill();
    case kNoise:
      return noise();
    case kLoss:
      return loss();
    case kGradient:
      return gradient();
    case kSecretNoise:
      return secretNoise();
    case kRobust:
      return robust();
    default:
      throw std::invalid_argument("a plan has an unknown stage");
  }
}

// Braced initializers run left to right, so the fields below are read in the plan's order.
TrainStage PlanReader::train() {
  const Cohort cohort = readCohort();
  const TrainStage stage{cohort.count,
                         cohort.nodes,
                         operand(cohort, size_t{INT32_MAX} + 1),
                         slotOperand(cohort),
                         slotOperand(cohort),
                         slotOperand(cohort),
                         slotOperand(cohort),
                         slotOperand(cohort),
                         slotOperand(cohort),
                         scalarOperand(cohort),
                         scalarOperand(cohort),
                         count(),
                         word() != 0,
                         word() != 0,
                         static_cast<float>(number()),
                         optimizer()};
  require(stage.weights.isPresent() && stage.batchSize > 0, "a stage has nothing to train");
  requireMoments(stage.optimizer, stage.firstMoment.isPresent() && stage.secondMoment.isPresent());
  return stage;
}

StepStage PlanReader::step() {
  const StepStage stage{slot(), slot(), optionalSlot(), optionalSlot(), optimizer()};
  requireMoments(stage.optimizer, stage.firstMoment && stage.secondMoment);
  return stage;
}

CompressStage PlanReader::compress() {
  const Cohort cohort = readCohort();
  const CompressStage stage{cohort.count,
                            cohort.nodes,
                            slotOperand(cohort),
                            slotOperand(cohort),
                            {static_cast<CompressorKind>(count()), count(), count(), number()}};
  require(stage.sources.isPresent() && stage.targets.isPresent(), "no such slot");
  require(isValid(stage.compressor), "unknown compressor");
  return stage;
}

Optimizer PlanReader::optimizer() {
  const Optimizer read{static_cast<OptimizerKind>(count()),
                       word() != 0,
                       number(),
                       number(),
                       number(),
                       number(),
                       number(),
                       number()};
  require(read.kind <= OptimizerKind::adamw, "unknown optimizer");
  return read;
}

PlanReader::Cohort PlanReader::readCohort() {
  Cohort cohort{count(), {}, 0};
  cohort.nodes = operand(cohort, spec_.shards.size());
  require(cohort.nodes.mode == Operand::kByPosition || cohort.nodes.mode == Operand::kListed,
          "a stage must name its nodes");
  cohort.lastNode = largest(cohort.nodes, cohort);
  return cohort;
}

Operand PlanReader::operand(const Cohort& cohort, size_t limit, const char* problem) {
  Operand read{static_cast<Operand::Mode>(count()), 0, words_.data() + nextWord_};
  require(read.mode <= Operand::kListed, "a plan has an unknown operand");
  if (read.mode == Operand::kListed) {
    for (const int32_t value : words(cohort.count))
      require(value >= 0, "a plan has a negative count");
  } else if (read.isPresent()) {
    read.value = count();
  }
  require(!read.isPresent() || cohort.count == 0 || largest(read, cohort) < limit, problem);
  require(read.mode != Operand::kByNode || !cohort.isServer, "the server is no node");
  return read;
}

uint32_t PlanReader::largest(const Operand& operand, const Cohort& cohort) {
  if (cohort.count == 0) return 0;
  if (operand.mode != Operand::kListed) return operand.at(cohort.count - 1, cohort.lastNode);
  return *std::max_element(operand.list, operand.list + cohort.count);
}

CombineStage PlanReader::combine() {
  for (uint32_t left = count(); left > 0; --left) {
    const auto sources = slots();
    const auto targets = slots();
    combinations_.push_back(
        {sources.data(), numbers(sources.size()), sources.size(), targets.data(), targets.size()});
  }
  return {combinations_, slotsUsed_};
}

ScoreStage PlanReader::score(bool givesPieces) {
  const ScoreStage stage{count(), count(), slots(), givesPieces};
  requireRows(stage.firstRow, stage.rowCount);
  return stage;
}

ScoreRangesStage PlanReader::scoreRanges() {
  const auto scored = slots();
  const ScoreRangesStage stage{scored,
                               {Operand::kListed, 0, words(scored.size()).data()},
                               {Operand::kListed, 0, words(scored.size()).data()}};
  // A negative number becomes a large one.
  for (size_t i = 0; i < scored.size(); ++i)
    requireRows(stage.firstRows.at(i, 0), stage.rowCounts.at(i, 0));
  return stage;
}

PredictStage PlanReader::predict() {
  const PredictStage stage{count(), count(), slot()};
  require(count() == store_.layout().outputs(), "the model has another count of outputs");
  requireRows(stage.firstRow, stage.rowCount);
  return stage;
}

void PlanReader::requireRows(size_t firstRow, size_t rowCount) const {
  require(rowCount > 0 && rangeFits(firstRow, rowCount, spec_.rowCount), "no such rows");
}

SpreadStage PlanReader::spread() {
  const float* centre = slot();
  const auto others = slots();
  return {centre, others, numbers(others.size())};
}

int32_t PlanReader::word() {
  require(nextWord_ < words_.size(), "a plan is cut short");
  return words_[nextWord_++];
}

std::span<const int32_t> PlanReader::words(size_t length) {
  require(length <= words_.size() - nextWord_, "a plan is cut short");
  nextWord_ += length;
  return words_.subspan(nextWord_ - length, length);
}

uint32_t PlanReader::count() {
  const int32_t value = word();
  require(value >= 0, "a plan has a negative count");
  return value;
}

float* PlanReader::slot() {
  const size_t index = count();
  require(index < spec_.slotCount, "no such slot");
  return store_.slot(index);
}

float* PlanReader::optionalSlot() {
  if (nextWord_ == words_.size() || words_[nextWord_] >= 0) return slot();
  ++nextWord_;
  return nullptr;
}

std::span<float* const> PlanReader::slots() {
  const auto indices = words(count());
  float** const list = slots_.get() + slotsUsed_;
  slotsUsed_ += indices.size();
  for (size_t i = 0; i < indices.size(); ++i) {
    // A negative index becomes a large one.
    const uint32_t index = indices[i];
    require(index < spec_.slotCount, "no such slot");
    list[i] = store_.slot(index);
  }
  return {list, indices.size()};
}

const double* PlanReader::numbers(size_t length) {
  require(rangeFits(nextNumber_, length, numbers_.size()), "a plan is cut short");
  nextNumber_ += length;
  return numbers_.data() + nextNumber_ - length;
}

}  // namespace localsgd
