// The part of PlanReader that decodes the stages from `reserve` to `robust`. As in plan.cc,
// braced initializers read the fields in the plan's order.
#include "plan.h"
#include "require.h"

namespace localsgd {

ReserveStage PlanReader::reserve() { return {{}, count(), count()}; }

AssignStage PlanReader::assign() {
  const AssignStage stage{{}, count(), numberList()};
  require(rangeFits(stage.first, stage.values.size(), spec_.scalarCount), "no such scalar");
  return stage;
}

CalculateStage PlanReader::calculate() {
  const Cohort cohort = readCohortOrServer();
  const CalculateStage stage{cohort.count,
                             cohort.nodes,
                             function(),
                             scalarOperand(cohort),
                             {scalarOperand(cohort), scalarOperand(cohort), scalarOperand(cohort)}};
  require(stage.target.isPresent(), "no such scalar");
  for (int i = 0; i < kMostArguments; ++i) {
    require(stage.arguments[i].isPresent() == (i < arityOf(stage.function)),
            "a function has the wrong arguments");
  }
  return stage;
}

ReduceStage PlanReader::reduce() {
  const auto kind = static_cast<ReductionKind>(count());
  require(kind <= ReductionKind::max, "unknown reduction");
  reductions_.clear();
  for (uint32_t left = count(); left > 0; --left) {
    const auto sources = scalarList();
    reductions_.push_back({sources, numbers(sources.size()), count()});
    require(reductions_.back().target < spec_.scalarCount, "no such scalar");
  }
  return {{}, kind, reductions_};
}

MapStage PlanReader::map() {
  const Cohort cohort = readCohortOrServer();
  const MapStage stage{cohort.count,
                       cohort.nodes,
                       function(),
                       slotOperand(cohort),
                       {slotOperand(cohort), slotOperand(cohort), slotOperand(cohort)},
                       {scalarOperand(cohort), scalarOperand(cohort), scalarOperand(cohort)}};
  require(stage.target.isPresent(), "no such slot");
  for (int i = 0; i < kMostArguments; ++i) {
    const int given = stage.slots[i].isPresent() + stage.scalars[i].isPresent();
    require(given == (i < arityOf(stage.function) ? 1 : 0), "a function has the wrong arguments");
  }
  return stage;
}

DotStage PlanReader::dot() {
  const Cohort cohort = readCohortOrServer();
  const DotStage stage{cohort.count, cohort.nodes, slotOperand(cohort), slotOperand(cohort),
                       scalarOperand(cohort)};
  require(stage.first.isPresent() && stage.second.isPresent(), "no such slot");
  require(stage.target.isPresent(), "no such scalar");
  return stage;
}

FillStage PlanReader::fill() {
  const FillStage stage{{}, slot(), numberList()};
  require(stage.values.size() == store_.layout().tensors().size(),
          "expected a value for each tensor");
  return stage;
}

NoiseStage PlanReader::noise() {
  const Cohort cohort = readCohortOrServer();
  const NoiseStage stage{cohort.count,
                         cohort.nodes,
                         static_cast<Distribution>(count()),
                         {static_cast<uint32_t>(word()), static_cast<uint32_t>(word())},
                         slotOperand(cohort)};
  require(stage.distribution <= Distribution::uniform, "unknown distribution");
  require(stage.target.isPresent(), "no such slot");
  return stage;
}

LossStage PlanReader::loss() {
  const Cohort cohort = readCohort();
  const LossStage stage{cohort.count, cohort.nodes, slotOperand(cohort), scalarOperand(cohort)};
  require(stage.weights.isPresent(), "no such slot");
  require(stage.target.isPresent(), "no such scalar");
  return stage;
}

GradientStage PlanReader::gradient() {
  const Cohort cohort = readCohort();
  const GradientStage stage{cohort.count,        cohort.nodes,          slotOperand(cohort),
                            slotOperand(cohort), scalarOperand(cohort), count(),
                            word() != 0};
  require(stage.weights.isPresent() && stage.target.isPresent(), "no such slot");
  require(stage.batchSize > 0, "a batch has no rows");
  return stage;
}

SecretNoiseStage PlanReader::secretNoise() {
  SecretKey key;
  for (uint32_t& each : key.words) each = word();
  return {{}, key, slot()};
}

RobustStage PlanReader::robust() {
  RobustStage stage{static_cast<Aggregator>(count()),
                    number(),
                    static_cast<Premix>(count()),
                    count(),
                    slot(),
                    optionalSlot(),
                    slots(),
                    nullptr,
                    {},
                    {}};
  const size_t updates = stage.sources.size();
  stage.coefficients = numbers(updates);
  stage.absences = scalarList();
  stage.tallies = scalarList();
  require(stage.rule <= Aggregator::cclip && stage.amount >= 0, "unknown aggregator");
  require(stage.premix <= Premix::buckets &&
              (stage.premix != Premix::buckets || stage.premixAmount > 0),
          "unknown premix");
  for (const auto list : {stage.absences, stage.tallies})
    require(list.empty() || list.size() == updates, "expected a scalar for each update");
  const bool measuresPairs = stage.rule == Aggregator::krum ||
                             stage.rule == Aggregator::multikrum || stage.premix == Premix::nnm;
  require(!measuresPairs || updates <= kMostPairedUpdates, "a rule has too many updates");
  return stage;
}

std::span<const int32_t> PlanReader::scalarList() {
  const auto indices = words(count());
  // A negative index becomes a large one.
  for (const uint32_t index : indices) require(index < spec_.scalarCount, "no such scalar");
  return indices;
}

PlanReader::Cohort PlanReader::readCohortOrServer() {
  const bool isServer = words_.size() - nextWord_ >= 2 && words_[nextWord_] == 1 &&
                        words_[nextWord_ + 1] == Operand::kNone;
  if (!isServer) return readCohort();
  nextWord_ += 2;
  return {1, {}, 0, true};
}

Function PlanReader::function() {
  const auto read = static_cast<Function>(count());
  require(read <= kLastFunction, "unknown function");
  return read;
}

std::span<const double> PlanReader::numberList() {
  const size_t length = count();
  return {numbers(length), length};
}

}  // namespace localsgd
