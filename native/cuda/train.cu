// The train stage, in one of two ways that give the same bits. A small model is resident: one
// thread block keeps it in shared memory for the node's whole phase. A wide one is tiled over a row
// of the grid, with a launch wherever the resident kernel has a barrier.
#include <algorithm>

#include "host/device_executor.cuh"
#include "trainer.cuh"

namespace localsgd::cuda {
namespace {

// Below this many multiply-adds in a block of rows, launches would cost more than tiles gain.
constexpr size_t kSmallPass = 1 << 19;
// Thread blocks are small, so that even a few nodes reach many multiprocessors.
constexpr size_t kTileThreads = 128;
constexpr size_t kMostTileBlocks = 1024;

LOCALSGD_INLINE void copySlot(float* to, const float* from, size_t size) {
  for (size_t at = 4 * threadIdx.x; at < size; at += 4 * blockDim.x) {
    storeFloat4(to + at, loadFloat4(from + at));
  }
}

// Each thread block takes steps [firstStep, endStep) of one node. Only a very long phase takes
// several launches.
__global__ void __launch_bounds__(kBlockThreads, 2)
    residentSteps(const __grid_constant__ TrainArguments args, uint32_t firstStep, uint32_t endStep,
                  bool finishes) {
  if (args.guard.isStopped()) return;
  const Trainer trainer(args, blockIdx.x);
  const Model& model = args.store.model;
  const ThreadGroup group = thisBlock();
  float* const weights = sharedMemory<float>();
  if (firstStep == 0) {
    trainer.begin(weights);
  } else {
    copySlot(weights, trainer.weights(), model.slotSize);
  }
  __syncthreads();
  for (BatchPosition now{firstStep, 0}; now.step < lesser(endStep, trainer.steps()); ++now.step) {
    for (now.firstRow = 0; now.firstRow < trainer.batchSize(); now.firstRow += kBlockRows) {
      const Pass pass = trainer.passAt(now, weights, weights + model.slotSize);
      trainer.drawRows(group, pass, now);
      __syncthreads();
      for (int index = 0; index < model.layerCount; ++index) {
        forward(group, pass, index);
        __syncthreads();
      }
      trainer.findErrors(group, pass);
      __syncthreads();
      for (int index = model.layerCount - 1; index > 0; --index) {
        passErrorsDown(group, pass, index);
        __syncthreads();
      }
      trainer.learn(group, pass, now, weights);
      __syncthreads();
    }
  }
  if (finishes) {
    trainer.finish(weights);
  } else {
    copySlot(trainer.weights(), weights, model.slotSize);
  }
}

__global__ void __launch_bounds__(kBlockThreads)
    beginOrFinish(const __grid_constant__ TrainArguments args, bool finishes) {
  if (args.guard.isStopped()) return;
  const Trainer trainer(args, blockIdx.x);
  if (finishes) {
    trainer.finish(trainer.weights());
  } else {
    trainer.begin(trainer.weights());
  }
}

enum class Part { drawRows, forward, findErrors, passErrorsDown, learn };

// Row y of the grid works on node y of the launch.
template <Part kPart>
__global__ void __launch_bounds__(kTileThreads)
    tiledPart(const __grid_constant__ TrainArguments args, BatchPosition now, int index) {
  if (args.guard.isStopped()) return;
  const Trainer trainer(args, blockIdx.y);
  if (now.step >= trainer.steps() || now.firstRow >= trainer.batchSize()) return;
  const ThreadGroup group = thisGridRow();
  const Pass pass = trainer.passAt(now, trainer.weights(), trainer.ownWorkspace());
  if (kPart == Part::drawRows) trainer.drawRows(group, pass, now);
  if (kPart == Part::forward) forward(group, pass, index);
  if (kPart == Part::findErrors) trainer.findErrors(group, pass);
  if (kPart == Part::passErrorsDown) passErrorsDown(group, pass, index);
  if (kPart == Part::learn) trainer.learn(group, pass, now, trainer.weights());
}

// Undone nodes are counted as an integer in their result's place. This converts that to a double.
__global__ void countToResult(double* result) {
  *result = static_cast<double>(__double_as_longlong(*result));
}

std::span<const Layer> layersOf(const Model& model) {
  return {model.layers, model.layers + model.layerCount};
}

size_t residentBytes(const TrainArguments& args, uint32_t batchSize) {
  return sizeof(float) * (args.store.model.slotSize + workspaceSize(args.layout, batchSize));
}

}  // namespace

void DeviceExecutor::execute(const TrainStage& stage) {
  if (stage.nodeCount == 0) return;
  uint32_t steps = 0, batchSize = 0;
  for (uint32_t position = 0; position < stage.nodeCount; ++position) {
    const uint32_t node = stage.nodes.at(position, 0);
    steps = std::max(steps, stage.steps.at(position, node));
    batchSize = std::max(batchSize, std::min(stage.batchSize, store_.spec().shards[node].rowCount));
  }
  const size_t size = store_.slotSize();
  const int copies = stage.undoesFaults ? 3 : stage.proximal != 0 ? 1 : 0;
  TrainArguments args{.store = store_.view(),
                      .stage = stage,
                      .rule = StepRule(stage.optimizer),
                      .layout = RecordLayout(store_.model()),
                      .guard = guard_,
                      .undone = reinterpret_cast<unsigned long long*>(results_),
                      .firstPosition = 0,
                      .scratch = nullptr,
                      .scratchPitch = 0,
                      .copies = copies,
                      .gradientAt = copies * size,
                      .workspaceAt = (copies + (batchSize > kBlockRows)) * size};
  TrainStage& sent = args.stage;
  for (Operand* operand : {&sent.nodes, &sent.steps, &sent.from, &sent.weights, &sent.firstMoment,
                           &sent.secondMoment, &sent.correction, &sent.anchor, &sent.loss}) {
    *operand = program_.onDevice(*operand);
  }

  const DeviceFacts& device = stream_.device();
  const bool fillsDevice = stage.nodeCount >= static_cast<uint32_t>(device.multiprocessors) / 2;
  const bool isResident =
      !onlyTiles_ && residentBytes(args, batchSize) <= device.sharedBytesPerBlock &&
      (fillsDevice || size * std::min<size_t>(batchSize, kBlockRows) <= kSmallPass);
  args.scratchPitch = args.workspaceAt + (isResident ? 0 : workspaceSize(args.layout, batchSize));
  const size_t bytesEach = sizeof(float) * args.scratchPitch;
  const uint32_t atOnce = std::clamp<size_t>(kScratchBytes / std::max<size_t>(bytesEach, 1), 1,
                                             std::min<size_t>(stage.nodeCount, kMostGridRows));
  args.scratch = static_cast<float*>(scratch(atOnce * bytesEach));
  // The stage's own fault does not end this loop, since a later node may be a lower one.
  for (; args.firstPosition < stage.nodeCount && !isAbandoned(); args.firstPosition += atOnce) {
    const uint32_t nodes = std::min(atOnce, stage.nodeCount - args.firstPosition);
    if (isResident) {
      trainResident(args, nodes, steps, batchSize);
    } else {
      trainInTiles(args, nodes, steps, batchSize);
    }
  }
  if (stage.undoesFaults) stream_.launch(countToResult, {1, 1}, results_);
}

void DeviceExecutor::trainResident(const TrainArguments& args, uint32_t nodes, uint32_t steps,
                                   uint32_t batchSize) {
  const DeviceFacts& device = stream_.device();
  if (!isResidentKernelReady_) {
    // It always asks for the device's limit, since other engines in the process share the setting.
    check(cudaFuncSetAttribute(residentSteps, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(device.sharedBytesPerBlock)));
    isResidentKernelReady_ = true;
  }
  const int rows = std::min<uint32_t>(batchSize, kBlockRows);
  size_t busy = 1;
  for (const Layer& layer : layersOf(store_.model())) {
    busy = std::max({busy, forwardThreads(layer, rows), gradientThreads(layer)});
  }
  const LaunchConfig grid{nodes, threadsFor(busy), residentBytes(args, batchSize)};

  // A pass through a layer waits on memory for about as long as a launch takes.
  const double waits = 1.0 * piecesOf<uint32_t>(batchSize, kBlockRows) * store_.model().layerCount;
  const double work = 3.0 * store_.slotSize() * batchSize;
  const double turns = piecesOf<uint32_t>(nodes, device.multiprocessors);
  const double stepSeconds = waits * kLaunchSeconds + turns * work * kMultiplyAddSeconds;
  const uint32_t perLaunch = static_cast<uint32_t>(kMostQueuedSeconds / stepSeconds) + 1;
  uint32_t first = 0;
  do {
    const uint32_t count = std::min(perLaunch, steps - first);
    stream_.launch(residentSteps, grid, args, first, first + count, first + count == steps);
    throttle(1 + count * waits, count * work * turns * device.multiprocessors);
    first += count;
  } while (first < steps && !isAbandoned());
}

void DeviceExecutor::trainInTiles(const TrainArguments& args, uint32_t nodes, uint32_t steps,
                                  uint32_t batchSize) {
  const std::span<const Layer> layers = layersOf(store_.model());
  const int layerCount = store_.model().layerCount;
  size_t stepThreads = 1;
  for (const Layer& layer : layers) stepThreads = std::max(stepThreads, gradientThreads(layer));

  const LaunchConfig whole{nodes, threadsFor(store_.slotSize() / 4)};
  stream_.launch(beginOrFinish, whole, args, false);
  for (BatchPosition now{0, 0}; now.step < steps; ++now.step) {
    for (now.firstRow = 0; now.firstRow < batchSize; now.firstRow += kBlockRows) {
      if (isAbandoned()) return;
      const int rows = std::min<uint32_t>(batchSize - now.firstRow, kBlockRows);
      const auto launch = [&](auto kernel, size_t threads, int index) {
        const unsigned blocks = std::min(piecesOf(threads, kTileThreads), kMostTileBlocks);
        stream_.launch(kernel, {dim3(blocks, nodes), threadsFor(threads, kTileThreads)}, args, now,
                       index);
      };
      launch(tiledPart<Part::drawRows>, rows, 0);
      for (int index = 0; index < layerCount; ++index) {
        launch(tiledPart<Part::forward>, forwardThreads(layers[index], rows), index);
      }
      launch(tiledPart<Part::findErrors>, rows, 0);
      for (int index = layerCount - 1; index > 0; --index) {
        launch(tiledPart<Part::passErrorsDown>, backwardThreads(layers[index], rows), index);
      }
      launch(tiledPart<Part::learn>, stepThreads, 0);
      throttle(2 * layerCount + 2, 3.0 * store_.slotSize() * rows * nodes);
    }
  }
  stream_.launch(beginOrFinish, whole, args, true);
}

}  // namespace localsgd::cuda
