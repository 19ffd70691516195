// The train and gradient stages. All nodes of a wave run at once, and a wave is as many as the
// scratch memory holds.
#include <algorithm>

#include "host/device_executor.cuh"
#include "phase.cuh"

namespace localsgd::cuda {
namespace {

// Undone nodes are counted as an integer in their result's place. This converts that to a double.
__global__ void countToResult(double* result) {
  *result = static_cast<double>(__double_as_longlong(*result));
}

PhasePlaces placesOf(const std::optional<Network>& network, size_t slotSize, int copies,
                     uint32_t batchSize) {
  if (!network) return {slotSize, copies, batchSize > kBlockRows, 0};
  const uint32_t rows = network->trainedRows(batchSize);
  return {slotSize, copies, batchSize > rows, network->scratchSize(rows, true)};
}

}  // namespace

void DeviceExecutor::claimScratch() {
  const StoreSpec& spec = store_.spec();
  if (spec.rowCount == 0) return;
  size_t size =
      placesOf(network_, store_.slotSize(), PhasePlaces::kMostCopies, spec.batchSize).size;
  if (network_)
    size = std::max(size, network_->scratchSize(network_->scoredRows(spec.rowCount), false));
  scratch_.fit(sizeof(float) * size, 1);
}

void DeviceExecutor::execute(const Training& training) {
  runPhases(training, {}, true);
  if (training.stage.undoesFaults) stream_.launch(countToResult, {1, 1}, results_);
}

void DeviceExecutor::execute(const GradientStage& stage) {
  TrainStage step{};
  step.nodeCount = stage.nodeCount;
  step.nodes = stage.nodes;
  step.steps = {Operand::kSame, 1, nullptr};
  step.weights = stage.weights;
  step.loss = stage.loss;
  step.batchSize = stage.batchSize;
  runPhases({step, {}}, stage.target, stage.advances);
  map({stage.nodeCount, stage.nodes, Function::copy, stage.target, {stage.target}, {}},
      store_.tensors().trainableMask);
}

void DeviceExecutor::runPhases(const Training& training, Operand keptGradient, bool advances) {
  const auto& [stage, firstOrder] = training;
  if (stage.nodeCount == 0) return;
  std::vector<uint32_t> steps(stage.nodeCount);
  uint32_t batchSize = 0;
  for (uint32_t i = 0; i < stage.nodeCount; ++i) {
    const uint32_t position = firstOrder ? program_.orders()[*firstOrder + i] : i;
    const uint32_t node = stage.nodes.at(position, 0);
    steps[i] = stage.steps.at(position, node);
    batchSize = std::max(batchSize, std::min(stage.batchSize, store_.spec().shards[node].rowCount));
  }
  const bool pullsToStart = stage.proximal != 0 && !stage.anchor.isPresent();
  const PhasePlaces places =
      placesOf(network_, store_.slotSize(),
               stage.undoesFaults ? PhasePlaces::kMostCopies : pullsToStart, batchSize);
  const uint32_t atOnce = scratch_.fit(sizeof(float) * places.size, stage.nodeCount);
  TrainArguments args{.store = store_.trainedView(),
                      .stage = stage,
                      .keptGradient = keptGradient,
                      .advances = advances,
                      .rule = StepRule(stage.optimizer),
                      .guard = guard_,
                      .undone = reinterpret_cast<unsigned long long*>(results_),
                      .order = firstOrder ? program_.tables().orders + *firstOrder : nullptr,
                      .first = 0,
                      .scratch = scratch_.as<float>(),
                      .places = places};
  TrainStage& sent = args.stage;
  program_.relocate({&sent.nodes, &sent.steps, &sent.from, &sent.weights, &sent.firstMoment,
                     &sent.secondMoment, &sent.correction, &sent.anchor, &sent.loss, &sent.undone,
                     &args.keptGradient});
  // The stage's own fault does not end this loop, since a later node may be a lower one.
  for (; args.first < stage.nodeCount && !isAbandoned(); args.first += atOnce) {
    const auto wave =
        std::span(steps).subspan(args.first, std::min(atOnce, stage.nodeCount - args.first));
    if (network_) {
      trainGraph(args, wave, batchSize);
    } else {
      trainResident(args, wave, batchSize);
    }
  }
}

}  // namespace localsgd::cuda
