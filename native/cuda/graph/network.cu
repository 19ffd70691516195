#include "network.cuh"

#include <algorithm>
#include <map>

#include "../../engine/require.h"
#include "operations.cuh"
// After portable.cuh, whose macros it uses.
#include "../../kernels/shared/operation_check.h"

namespace localsgd::cuda {
namespace {

// A larger batch is several blocks, which bounds the memory of one task.
constexpr size_t kMostTaskRows = 256, kMostArenaFloats = 1 << 26;
// Places within a block's value are counted in 32 bits.
constexpr double kMostValueFloats = 0x7fff0000;
constexpr uint32_t kChunkThreads = 128, kChunkFloats = 4 * kChunkThreads;

__global__ void __launch_bounds__(kChunkThreads)
    learnChunks(const __grid_constant__ Wave wave, const Chunk* chunks) {
  const Pass pass(wave);
  const Chunk chunk = chunks[blockIdx.x];
  const int at = 4 * threadIdx.x, left = static_cast<int>(chunk.slices.length) - at;
  if (pass.rows == 0 || left <= 0) return;
  Float4 gradient{};
  for (Chunk use = chunk;; use = chunks[use.next]) {
    const Slices& slices = use.slices;
    const bool isPerRow = slices.count == 0;
    const float* from = (isPerRow ? pass.area(use.area) : pass.slices(use.area)) + slices.at + at;
    LOCALSGD_UNROLL_LOADS
    for (uint32_t i = isPerRow ? pass.rows : slices.count; i > 0; --i, from += slices.pitch)
      gradient = gradient + (left >= 4 ? loadFloat4(from) : loadSome(from, left));
    if (use.next == 0) break;
  }
  const Lesson lesson = pass.task.lesson;
  learnFloat4(wave.rule, lesson, chunk.slotAt + at, gradient, [&](int) { return chunk.group; });
}

}  // namespace

const char* planOperation(const Operation& op, Needs& needs) {
  if (const char* problem = problemOf(op)) return problem;
  if (static_cast<OperationKind>(op.kind) == OperationKind::conv) {
    if (hasFusedPool(op)) return "the GPU fuses no pooling";
    const Value& input = op.inputs[0];
    if (input.height + 2 * op.settings[2] >= kMostPlaces ||
        (input.width + 2 * op.settings[6]) * input.pitch >= kMostPlaces)
      return "the model is too large";
  }
  kernelsOf(op).plan(op, needs);
  needs.work += kWarp * op.output.size;
  return nullptr;
}

Network::Network(const DeviceStore& store, CudaStream& stream)
    : sizes_(store.layout().scratch()),
      needsWholeBatch_(store.model().graph->needsWholeBatch),
      blockRows_(std::clamp<size_t>(kMostArenaFloats / sizes_.arenaPerRow, 1, kMostTaskRows)) {
  const Graph& graph = *store.model().graph;
  largestValue_ = graph.input.size;
  for (const Operation& op : std::span(graph.operations, graph.operationCount)) {
    const size_t keptOffset = op.activation == Activation::gelu ? op.sumsOffset : op.output.offset;
    operations_.push_back({op, {op.activation, op.slope, keptOffset}, {}});
    largestValue_ = std::max(largestValue_, op.output.size);
  }
  linkActivators();
  listChunks(stream);
  feed_ = {graph.feed, graph.input, graph.indicesOffset};
  feed_.blank = stream.upload(blank_, store.spec().model.feed.blank);
  feed_.pixelValues = stream.upload(pixelValues_, store.spec().model.feed.pixelValues);
}

// A value's first reader is the last to add to its errors. Values are told apart by their offsets.
void Network::linkActivators() {
  std::map<size_t, Activator> unread;
  for (DeviceOperation& op : operations_) {
    for (int i = op.inputCount - 1; i >= 0; --i) {
      if (const auto found = unread.extract(op.inputs[i].offset))
        op.inputActivators[i] = found.mapped();
    }
    unread[op.output.offset] = op.activator;
  }
}

void Network::listChunks(CudaStream& stream) {
  std::vector<Chunk> chunks;
  std::map<size_t, size_t> latestAt;
  const auto list = [&](auto isWanted) {
    for (const Operation& op : operations_) {
      for (const TensorKind kind : {kWeight, kBias}) {
        if (!trains(op, kind) ||
            !isWanted(op.repeatsTensor[kind], kind == kWeight && stepsInProduct(op)))
          continue;
        const auto [at, pitch, count, length] = kernelsOf(op).slicesOf(op, kind);
        for (size_t done = 0; done < length; done += kChunkFloats) {
          const size_t slotAt = op.tensors[kind].offset + done;
          if (op.repeatsTensor[kind]) chunks[latestAt[slotAt]].next = chunks.size();
          latestAt[slotAt] = chunks.size();
          chunks.push_back({slotAt,
                            count == 0 ? op.savedOffset : op.preparedOffset,
                            {at + done, pitch, count, lesser<size_t>(length - done, kChunkFloats)},
                            op.tensors[kind].group,
                            0});
        }
      }
    }
    return static_cast<uint32_t>(chunks.size());
  };
  chunksLeftByProducts_ = list([](bool repeats, bool inProduct) { return !repeats && !inProduct; });
  chunkCount_ = list([](bool, bool inProduct) { return inProduct; });
  list([](bool repeats, bool) { return repeats; });
  stream.upload(chunks_, chunks);
}

uint32_t Network::trainedRows(uint32_t batchSize) const {
  if (!needsWholeBatch_) return scoredRows(batchSize);
  require(
      1.0 * batchSize * largestValue_ <= kMostValueFloats,
      "with batch norm, a batch can have at most 2^31 values in one layer. Use a smaller batch, "
      "or group norm");
  return batchSize;
}

size_t Network::arenaAt(bool isTraining) const {
  return Wave::kSlicesAt + (isTraining ? paddedTo(sizes_.prepared, Wave::kSlicesAt) : 0);
}

size_t Network::scratchSize(uint32_t rows, bool isTraining) const {
  return arenaAt(isTraining) + paddedTo(rows * sizes_.arenaPerRow, Wave::kSlicesAt);
}

void Network::forward(const Launcher& launcher, const StoreView& store) const {
  const Quads quads(feed_.input);
  launcher.launch(feedRows, quads.gridFor(launcher.rows), store, feed_, quads);
  for (const DeviceOperation& op : operations_) kernelsOf(op).forward(launcher, op);
}

void Network::backward(const Launcher& launcher) const {
  for (auto op = operations_.rbegin(); op != operations_.rend(); ++op) {
    if (op->output.hasErrors) kernelsOf(*op).backward(launcher, *op);
  }
  const uint32_t count = launcher.wave.takesPlainSteps ? chunksLeftByProducts_ : chunkCount_;
  if (count > 0) launcher.launch(learnChunks, {count, kChunkThreads}, chunks_.as<Chunk>());
}

}  // namespace localsgd::cuda
