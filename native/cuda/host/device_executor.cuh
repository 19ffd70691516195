#pragma once

#include <atomic>

#include "../../engine/backend.h"
#include "../fault.cuh"
#include "device_store.h"
#include "program.h"

namespace localsgd::cuda {

struct TrainArguments;

// The cuda backend: turns each stage of a plan into launches.
class DeviceExecutor final : public Backend {
 public:
  DeviceExecutor(StoreSpec spec, bool onlyTiles);
  ~DeviceExecutor() override { stream_.drain(); }

  Storage& storage() override { return store_; }
  Outcome run(const Plan& plan, const std::function<bool()>& shouldPause) override;
  void cancel() override { cancelled_ = true; }

 private:
  // How far the host runs ahead of the device, which is how long a pause or a cancel can take.
  static constexpr double kMostQueuedSeconds = 0.02;
  // A stage that would need more scratch takes its nodes or slots a few at a time.
  static constexpr size_t kScratchBytes = 256 << 20;

  void runInto(Outcome& outcome, const Plan& plan, const std::function<bool()>& shouldPause);
  // Launches instructions until one that must not run, whose index it returns.
  size_t launchAll(const std::function<bool()>& shouldPause);
  void execute(const RoundStage&) {}
  void execute(const ClockStage&);
  // In train.cu.
  void execute(const TrainStage& stage);
  void trainResident(const TrainArguments& args, uint32_t nodes, uint32_t steps,
                     uint32_t batchSize);
  void trainInTiles(const TrainArguments& args, uint32_t nodes, uint32_t steps, uint32_t batchSize);
  // In vectors.cu.
  void execute(const StepStage& stage);
  void execute(const Combinations& stage);
  // In compress.cu.
  void execute(const CompressStage& stage);
  // In measure.cu.
  void execute(const Scoring& stage);
  void execute(const Spreading& stage);

  // Memory for the current stage, with undefined contents.
  void* scratch(size_t bytes);
  // Accounts for launches by a rough guess at their time, which affects no result.
  void throttle(double launches, double multiplyAdds);
  void waitAndReadFault();
  // Whether the current instruction is of no more use.
  bool isAbandoned() const { return cancelled_ || FaultGuard::stageOf(fault_) < guard_.stage; }

  CudaStream stream_;
  DeviceStore store_;
  Program program_;
  Buffer scratch_, resultBuffer_, faultBuffer_;
  const bool onlyTiles_;
  bool isResidentKernelReady_ = false;
  // Of the current instruction.
  FaultGuard guard_{};
  double* results_ = nullptr;
  // The results that are clock readings; mark i + 1 is that of the i-th.
  std::vector<size_t> clockResults_;
  double queuedSeconds_ = 0;
  // As of the last waitAndReadFault().
  FaultGuard::Word fault_ = FaultGuard::kNone;
  std::atomic<bool> cancelled_ = false;
};

// Guesses, for pacing alone.
constexpr double kLaunchSeconds = 4e-6;
constexpr double kMultiplyAddSeconds = 2e-11;  // on one multiprocessor

}  // namespace localsgd::cuda
