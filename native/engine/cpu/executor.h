#pragma once

#include <optional>
#include <vector>

#include "../backend.h"
#include "../machine/crews.h"
#include "../machine/thread_pool.h"
#include "worker.h"

namespace localsgd {

// The cpu backend: runs plans stage by stage on a pool of threads.
class Executor final : public Backend {
 public:
  Executor(StoreSpec spec, const Kernels& kernels, int threads);

  Storage& storage() override { return store_; }
  void prepare() override { store_.mapRows(&cancelled_); }
  Outcome run(const Plan& plan, const std::function<bool()>& shouldPause) override;
  void predict(size_t slot, std::span<float> outputs) override;
  uint64_t rowsTrained() const override;
  void cancel() override { __atomic_store_n(&cancelled_, true, __ATOMIC_RELAXED); }

 private:
  struct ScoredRange {
    const float* weights;
    size_t firstRow, rowCount;
  };

  bool cancelled() const { return __atomic_load_n(&cancelled_, __ATOMIC_RELAXED); }
  // This comes before the threads start on a stage, since they may not throw.
  void makeRoom(size_t batchSize);
  // The most rows in a batch of any of the nodes.
  size_t largestBatch(const Operand& nodes, uint32_t nodeCount, uint32_t batchSize) const;
  void execute(const RoundStage&, const Plan&, Outcome& outcome) { ++outcome.rounds; }
  void execute(const ClockStage&, const Plan& plan, Outcome& outcome);
  void execute(const TrainStage& stage, const Plan&, Outcome& outcome);
  void execute(const StepStage& stage, const Plan&, Outcome&);
  void execute(const CompressStage& stage, const Plan&, Outcome&);
  void execute(const CombineStage& stage, const Plan&, Outcome&);
  void execute(const ReserveStage& stage, const Plan&, Outcome&);
  // These three are in scalar_stages.cc.
  void execute(const AssignStage& stage, const Plan&, Outcome&);
  void execute(const CalculateStage& stage, const Plan&, Outcome&);
  void execute(const ReduceStage& stage, const Plan&, Outcome&);
  // These five are in vector_stages.cc.
  void execute(const MapStage& stage, const Plan&, Outcome&);
  void execute(const DotStage& stage, const Plan&, Outcome&);
  void execute(const FillStage& stage, const Plan&, Outcome&);
  void execute(const NoiseStage& stage, const Plan&, Outcome&);
  void execute(const SecretNoiseStage& stage, const Plan&, Outcome&);
  // This is in robust_stage.cc.
  void execute(const RobustStage& stage, const Plan&, Outcome&);
  // These two are in loss_stages.cc.
  void execute(const LossStage& stage, const Plan&, Outcome&);
  void execute(const GradientStage& stage, const Plan&, Outcome&);
  // The rest are in measure.cc.
  // Returns the sums over each range, which are those of a score stage on it.
  std::vector<Score> scoreEach(const Model& model, std::span<const ScoredRange> ranges);
  void execute(const ScoreStage& stage, const Plan&, Outcome& outcome);
  void execute(const ScoreRangesStage& stage, const Plan&, Outcome& outcome);
  void execute(const PredictStage& stage, const Plan&, Outcome& outcome);
  void execute(const SpreadStage& stage, const Plan&, Outcome& outcome);

  HostStore store_;
  const Kernels& kernels_;
  ThreadPool pool_;
  Crews crews_;
  std::vector<Worker> workers_;
  AliasCheck aliases_;
  std::optional<int32_t> faultyNode_;
  // This is no std::atomic, because the kernels read it and may call no shared inline code.
  bool cancelled_ = false;
};

}  // namespace localsgd
