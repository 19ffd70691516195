#include "executor.h"

#include <algorithm>
#include <chrono>

#include "../machine/float_mode.h"
#include "averaging.h"

namespace localsgd {
namespace {

// The costs of a step, of a combination and of compressing one value, counted in multiply-adds.
constexpr double kStepOverhead = 1000;
constexpr double kCombinationOverhead = 100;
constexpr double kCompressionWork = 100;

void lowerTo(std::atomic<uint32_t>& lowest, uint32_t value) {
  uint32_t seen = lowest;
  while (value < seen && !lowest.compare_exchange_weak(seen, value)) {
  }
}

}  // namespace

Executor::Executor(StoreSpec spec, const Kernels& kernels, int threads)
    : store_(std::move(spec), kernels), kernels_(kernels), pool_(threads), crews_(threads) {
  workers_.reserve(threads);
  for (int worker = 0; worker < threads; ++worker)
    workers_.emplace_back(store_, kernels, &cancelled_);
}

Outcome Executor::run(const Plan& plan, const std::function<bool()>& shouldPause) {
  Outcome outcome;
  for (PlanReader reader(plan, store_, aliases_); !reader.done() && !faultyNode_ && !cancelled();) {
    const Stage stage = reader.next();
    if (std::holds_alternative<RoundStage>(stage) && shouldPause()) break;
    std::visit([&](const auto& each) { execute(each, plan, outcome); }, stage);
  }
  if (store_.gathered()) store_.gathered()->requireIntact();
  outcome.faultyNode = faultyNode_;
  if (faultyNode_ && outcome.rounds > 0) --outcome.rounds;
  return outcome;
}

uint64_t Executor::rowsTrained() const {
  uint64_t total = 0;
  for (const Worker& worker : workers_) total += worker.rowsTrained();
  return total;
}

void Executor::makeRoom(size_t batchSize) {
  for (Worker& worker : workers_) worker.makeRoom(batchSize);
}

size_t Executor::largestBatch(const Operand& nodes, uint32_t nodeCount, uint32_t batchSize) const {
  uint32_t mostRows = 1;
  for (uint32_t i = 0; i < nodeCount; ++i)
    mostRows = std::max(mostRows, store_.spec().shards[nodes.at(i, 0)].rowCount);
  return std::min(batchSize, mostRows);
}

void Executor::execute(const ReserveStage& stage, const Plan&, Outcome&) {
  store_.reserve(stage.slots, stage.scalars);
}

void Executor::execute(const ClockStage&, const Plan& plan, Outcome& outcome) {
  const auto elapsed = std::chrono::steady_clock::now() - plan.madeAt;
  outcome.results.push_back(std::chrono::duration<double>(elapsed).count());
}

void Executor::execute(const TrainStage& stage, const Plan&, Outcome& outcome) {
  double workPerNode = kStepOverhead, workPerBlock = 0;
  if (stage.nodeCount > 0) {
    // The first node stands for all; a poor guess only costs speed.
    const uint32_t node = stage.nodes.at(0, 0);
    const double batch = std::min(stage.batchSize, store_.spec().shards[node].rowCount);
    workPerNode += stage.steps.at(0, node) * (2 * batch * store_.workPerRow() + kStepOverhead);
    workPerBlock = std::min<double>(batch, store_.layout().blockRows(batch)) * store_.workPerRow();
    if (stage.from.isPresent()) workPerNode += kWorkPerElement * store_.slotSize();
  }
  if (store_.model().graph) makeRoom(largestBatch(stage.nodes, stage.nodeCount, stage.batchSize));
  std::atomic<uint32_t> firstFaulty = UINT32_MAX, faults = 0;
  const auto train = [&](size_t begin, size_t end, int worker, Crew* crew) {
    const Faults met = workers_[worker].train(stage, begin, end, crew);
    if (met.count == 0) return;
    faults += met.count;
    lowerTo(firstFaulty, met.lowestNode);
  };
  const int seats = static_cast<int>(std::min<double>(
      workPerBlock / kPartWork, std::min(pool_.threads(), store_.layout().mostParts())));
  if (seats < 2) {
    pool_.forRanges(stage.nodeCount, workPerNode, [&](size_t begin, size_t end, int worker) {
      const FlushSubnormals flush;
      train(begin, end, worker, nullptr);
    });
  } else {
    // A thread trains whole nodes while any are left, and then helps with the steps of others.
    const size_t threads = std::min<size_t>(pool_.threads(), size_t{stage.nodeCount} * seats);
    const double workEach = workPerNode * stage.nodeCount / threads;
    std::atomic<size_t> next = 0;
    pool_.forRanges(threads, workEach, [&](size_t, size_t, int worker) {
      const FlushSubnormals flush;
      Crew& crew = crews_.open(worker, seats);
      for (size_t i; !cancelled() && (i = next++) < stage.nodeCount;)
        train(i, i + 1, worker, &crew);
      crews_.close(worker);
      crews_.help(workers_[worker].scratch());
    });
  }
  if (stage.undoesFaults) {
    outcome.results.push_back(faults);
  } else if (faults > 0) {
    faultyNode_ = firstFaulty.load();
  }
}

void Executor::execute(const StepStage& stage, const Plan&, Outcome&) {
  const FlushSubnormals flush;
  const TrainState state{
      stage.weights, stage.firstMoment, stage.secondMoment, store_.sharedStepsTaken()++, nullptr, 0,
      nullptr};
  const size_t weightSize = store_.layout().weightSize();
  if (!kernels_.step(stage.optimizer, state, stage.gradient, store_.frozenMask(), weightSize))
    faultyNode_ = -1;
  // No optimizer touches a buffer. It moves by the whole gradient, which takes it to the nodes'
  // mean.
  for (size_t at = weightSize; at < store_.slotSize(); ++at)
    stage.weights[at] -= stage.gradient[at];
}

void Executor::execute(const CompressStage& stage, const Plan&, Outcome&) {
  const double workEach = kCompressionWork * store_.slotSize();
  pool_.forRanges(stage.nodeCount, workEach, [&](size_t begin, size_t end, int worker) {
    for (size_t i = begin; i < end && !cancelled(); ++i) {
      const uint32_t node = stage.nodes.at(i, 0);
      workers_[worker].compression().apply(stage.compressor, node,
                                           store_.slot(stage.sources.at(i, node)),
                                           store_.slot(stage.targets.at(i, node)));
    }
  });
}

void Executor::execute(const CombineStage& stage, const Plan&, Outcome&) {
  const auto combinations = stage.combinations;
  const size_t length = store_.slotSize();
  if (combinations.size() < static_cast<size_t>(pool_.threads())) {
    for (size_t i = 0; i < combinations.size(); ++i) {
      combineByRange(kernels_, pool_, combinations[i], length);
    }
    return;
  }
  const double workEach =
      kWorkPerElement * length * stage.vectors / combinations.size() + kCombinationOverhead;
  pool_.forRanges(combinations.size(), workEach, [&](size_t begin, size_t end, int) {
    for (size_t i = begin; i < end && !cancelled(); ++i)
      kernels_.combine(combinations[i], 0, length);
  });
}

}  // namespace localsgd
