// Element-wise stages on whole slots, 16 bytes to a thread.
#include <algorithm>

#include "host/device_executor.cuh"
#include "optimizer.cuh"

namespace localsgd::cuda {
namespace {

// What streaming one float costs, in multiply-adds.
constexpr double kWorkPerElement = 10;
constexpr size_t kMostStepBlocks = 1024;

// Sums are in double and rounded once, as on the CPU. `Lanes` threads share a quad's terms.
template <int Lanes>
__global__ void __launch_bounds__(kBlockThreads)
    combine(FaultGuard guard, Tables tables, Combinations stage, uint32_t quads) {
  const uint64_t task = (uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) / Lanes;
  if (task >= uint64_t{stage.count} * quads || guard.isStopped()) return;
  const Terms terms = tables.combinations[stage.first + task / quads];
  const size_t at = task % quads * 4;
  const uint32_t lane = threadIdx.x % Lanes;
  float* const* const slots = tables.slots + terms.firstSlot;
  double sums[4] = {};
  LOCALSGD_UNROLL_LOADS
  for (uint32_t s = lane; s < terms.sourceCount; s += Lanes) {
    const Quad source = loadQuad(slots[s] + at);
    const double coefficient = tables.numbers[terms.firstNumber + s];
    LOCALSGD_UNROLL
    for (int i = 0; i < 4; ++i) sums[i] = fma(coefficient, double{source.at[i]}, sums[i]);
  }
  Quad rounded;
  LOCALSGD_UNROLL
  for (int i = 0; i < 4; ++i) rounded.at[i] = static_cast<float>(sumOverLanes(sums[i], Lanes));
  // A target may be a source that another lane reads, and a shuffle does not order memory.
  if (Lanes > 1) __syncwarp();
  for (uint32_t t = lane; t < terms.targetCount; t += Lanes) {
    storeQuad(slots[terms.sourceCount + t] + at, rounded);
  }
}

// Of the segments it heeds only which are frozen.
__global__ void __launch_bounds__(kBlockThreads)
    stepSlot(FaultGuard guard, StoreView store, StepStage stage, StepRule rule) {
  if (guard.isStopped()) return;
  const Team team = lineTeam();
  const Learner learner{stage.weights, stage.firstMoment, stage.secondMoment, 0, nullptr, 0,
                        nullptr};
  const BiasCorrection bias = biasCorrection(stage.optimizer, *store.sharedStepsTaken + 1);
  bool isSound = true;
  for (int index = 0; index < store.model.layerCount; ++index) {
    Layer layer = store.model.layers[index];
    layer.weights = {layer.weights.rate == 0 ? 0.0f : 1.0f, -1};
    layer.biases = {layer.biases.rate == 0 ? 0.0f : 1.0f, -1};
    const uint32_t stride = layer.stride;
    for (uint32_t i = 4 * team.rank; i < layer.outputs * stride; i += 4 * team.size) {
      const size_t at = layer.offset + i;
      stepQuad(rule, bias, learner, layer, at, i % stride, loadQuad(stage.gradient + at));
      isSound &= isFiniteAt(learner, at);
    }
  }
  if (!isSound) guard.report(-1);
}

// A launch of its own, since every block of the step reads the count.
__global__ void countStep(FaultGuard guard, uint64_t* stepsTaken) {
  if (!guard.isStopped()) ++*stepsTaken;
}

}  // namespace

void DeviceExecutor::execute(const Combinations& stage) {
  const uint32_t quads = store_.slotSize() / 4;
  const size_t threads = size_t{stage.count} * quads * (stage.areCrowded ? kWarp : 1);
  const Grid grid{static_cast<unsigned>(piecesOf<size_t>(threads, kBlockThreads)), kBlockThreads};
  queue_.launch(stage.areCrowded ? combine<kWarp> : combine<1>, grid, guard_, program_.tables(),
                stage, quads);
  pace(1, 4 * kWorkPerElement * threads);
}

void DeviceExecutor::execute(const StepStage& stage) {
  const unsigned blocks =
      std::min(piecesOf<size_t>(store_.slotSize() / 4, kBlockThreads), kMostStepBlocks);
  queue_.launch(stepSlot, {blocks, kBlockThreads}, guard_, store_.view(), stage,
                StepRule(stage.optimizer));
  queue_.launch(countStep, {1, 1}, guard_, store_.view().sharedStepsTaken);
  pace(2, kWorkPerElement * store_.slotSize());
}

}  // namespace localsgd::cuda
