#pragma once

#include <atomic>

#include "../../engine/backend.h"
#include "../fault.cuh"
#include "../graph/network.cuh"
#include "device_store.h"
#include "program.h"
#include "scratch.h"

namespace localsgd::cuda {

struct TrainArguments;

// Some ranges of a Scoring, each cut into the same number of pieces.
struct Pieces {
  const Range* ranges;
  uint32_t rangeCount;
  uint32_t perRange;
  // Exactly one of these two is set. A piece past the end of its range has a score of zero.
  Score* scores;
  double* outputs;
};

// What the robust stage sends to the device, and its distances or its copy of the updates.
struct RobustBuffers {
  Buffer slots, weights, values;
};

// The cuda backend: turns each stage of a plan into launches.
class DeviceExecutor final : public Backend {
 public:
  DeviceExecutor(StoreSpec spec, int localRank, Precision precision);
  ~DeviceExecutor() override { stream_.drain(); }

  Storage& storage() override { return store_; }
  Outcome run(const Plan& plan, const std::function<bool()>& shouldPause) override;
  void cancel() override { cancelled_ = true; }

 private:
  // The host runs at most this far ahead of the device, which bounds how long a pause or a cancel
  // takes.
  static constexpr double kMostQueuedSeconds = 0.02;

  // Makes room for the least that training and scoring need, so that a lack shows before either.
  void claimScratch();
  // Runs the program that is loaded, and returns whether it got to its end.
  bool runProgram(Outcome& outcome, const Plan& plan, const std::function<bool()>& shouldPause);
  // Launches instructions until one that must not run, whose index it returns.
  size_t launchAll(const std::function<bool()>& shouldPause);
  void execute(const RoundStage&) {}
  void execute(const ClockStage&);
  // In train.cu.
  void execute(const Training& training);
  void execute(const GradientStage& stage);
  void runPhases(const Training& training, Operand keptGradient, bool advances);
  // In stack/runner.cu. Here and for graphs, `steps` are those of a wave's nodes, from the most
  // down, and `batchSize` is the largest of the stage.
  void allowResidentKernels();
  void trainResident(const TrainArguments& args, std::span<const uint32_t> steps,
                     uint32_t batchSize);
  void scoreStack(const StoreView& store, const Pieces& pieces);
  // In graph/runner.cu.
  void trainGraph(const TrainArguments& args, std::span<const uint32_t> steps, uint32_t batchSize);
  void scoreGraph(const StoreView& store, const Pieces& pieces, uint32_t mostRows);
  // In vectors.cu.
  void execute(const StepStage& stage);
  void execute(const Combinations& stage);
  // In compress.cu.
  void execute(CompressStage stage);
  // In measure.cu.
  void execute(const Scoring& stage);
  void execute(const Spreading& stage);
  void execute(DotStage stage);
  // In scalar_stages.cu.
  void execute(const AssignStage& stage);
  void execute(CalculateStage stage);
  void execute(const Reductions& stage);
  // In vector_stages.cu.
  void execute(const MapStage& stage) { map(stage, store_.tensors().valueMask); }
  void execute(const FillStage& stage);
  void execute(NoiseStage stage);
  void execute(const SecretNoiseStage& stage);
  void map(MapStage stage, const FrozenBits* kept);
  // In robust.cu.
  void execute(const RobustAggregation& aggregation);

  // Returns device memory for the current stage's partial sums, with undefined contents.
  template <class Sum>
  Sum* partialSums(size_t count) {
    if (sizeof(Sum) * count > partialSums_.bytes()) stream_.synchronize();
    partialSums_.reserve(sizeof(Sum) * count);
    return partialSums_.as<Sum>();
  }
  // Adds a rough guess at the time of some launches, and waits for the device if too much is
  // queued. The guess affects no result.
  void throttle(double launches, double multiplyAdds);
  void waitAndReadFault();
  // Whether the plan was cancelled, or an earlier instruction met a fault.
  bool isAbandoned() const { return cancelled_ || FaultGuard::stageOf(fault_) < guard_.stage; }

  CudaStream stream_;
  DeviceStore store_;
  // A stack has none.
  std::optional<Network> network_;
  const Precision precision_;
  AliasCheck aliases_;
  Program program_;
  ScratchMemory scratch_;
  Buffer partialSums_, resultBuffer_, faultBuffer_;
  RobustBuffers robustBuffers_;
  // These two belong to the instruction that is being launched.
  FaultGuard guard_{};
  double* results_ = nullptr;
  // The indices of the results that are clock readings. The i-th is timed by event i + 1.
  std::vector<size_t> clockResults_;
  double queuedSeconds_ = 0;
  // The device's fault word, as waitAndReadFault() last saw it.
  FaultGuard::Word fault_ = FaultGuard::kNone;
  std::atomic<bool> cancelled_ = false;
};

// These are guesses at the time of a launch, and of a multiply-add on one multiprocessor. They
// decide only how often the host waits.
constexpr double kLaunchSeconds = 4e-6;
constexpr double kMultiplyAddSeconds = 2e-11;
// Streaming one float costs as much as this many multiply-adds.
constexpr double kWorkPerElement = 10;

}  // namespace localsgd::cuda
