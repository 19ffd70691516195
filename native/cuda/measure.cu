// The stages that measure slots. Blocks leave partial sums, which a second launch adds in a fixed
// order; the pieces depend on the model and the rows alone.
#include <algorithm>

#include "host/device_executor.cuh"
#include "ops/dense.cuh"
#include "ops/loss.cuh"

namespace localsgd::cuda {
namespace {

constexpr size_t kMostScorePieces = 256;
constexpr uint32_t kSpreadPiece = 16384;

// Row y of the grid scores slot y. In `partial`, the slot's partial losses are followed by its
// partial counts of right answers.
__global__ void __launch_bounds__(kBlockThreads, 2)
    score(FaultGuard guard, const __grid_constant__ StoreView store,
          const __grid_constant__ RecordLayout layout, Scoring stage, float* const* slots,
          float* workspaces, double* partial) {
  if (guard.isStopped()) return;
  const size_t block = size_t{blockIdx.y} * gridDim.x + blockIdx.x;
  const int r = threadIdx.x;
  Score total{};
  for (size_t first = blockIdx.x * kBlockRows; first < stage.rowCount;
       first += gridDim.x * kBlockRows) {
    const Pass pass{store, layout, slots[blockIdx.y],
                    workspaces + block * kBlockRows * layout.pitch,
                    static_cast<int>(lesser<size_t>(stage.rowCount - first, kBlockRows))};
    if (r < pass.rows) pass.setRow(r, stage.firstRow + first + r);
    __syncthreads();
    for (int index = 0; index < store.model.layerCount; ++index) {
      forward(thisBlock(), pass, index);
      __syncthreads();
    }
    if (r < pass.rows) {
      const Score own = scoreRow(store.model, pass.targets(r), pass.outputs(r));
      total = {total.loss + own.loss, total.correct + own.correct};
    }
  }
  total = {sumOverBlock(total.loss), sumOverBlock(total.correct)};
  if (r != 0) return;
  partial[2 * blockIdx.y * gridDim.x + blockIdx.x] = total.loss;
  partial[(2 * blockIdx.y + 1) * gridDim.x + blockIdx.x] = total.correct;
}

// Each thread block takes one of the `pieces` of one slot.
__global__ void __launch_bounds__(kBlockThreads)
    spread(FaultGuard guard, Tables tables, Spreading stage, uint32_t size, uint32_t pieces,
           double* partial) {
  if (guard.isStopped()) return;
  const uint32_t term = blockIdx.x / pieces, first = blockIdx.x % pieces * kSpreadPiece;
  const float* const slot = tables.slots[stage.slots.firstSlot + term];
  double squares = 0;
  for (uint32_t at = first + 4 * threadIdx.x; at < lesser(first + kSpreadPiece, size);
       at += 4 * blockDim.x) {
    const Float4 own = loadFloat4(slot + at), centre = loadFloat4(stage.centre + at);
    LOCALSGD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const double difference = double{own.at[i]} - centre.at[i];
      squares = fma(difference, difference, squares);
    }
  }
  squares = sumOverBlock(squares);
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = tables.numbers[stage.slots.firstNumber + term] * squares;
  }
}

// Result x is the sum of the x-th run of `count` partial sums, over `divisor`.
__global__ void __launch_bounds__(kBlockThreads)
    addUp(FaultGuard guard, const double* partial, size_t count, double divisor, double* results) {
  if (guard.isStopped()) return;
  double total = 0;
  for (size_t i = threadIdx.x; i < count; i += blockDim.x) total += partial[blockIdx.x * count + i];
  total = sumOverBlock(total);
  if (threadIdx.x == 0) results[blockIdx.x] = total / divisor;
}

LaunchConfig summingConfig(size_t blocks, size_t termsEach) {
  return {static_cast<unsigned>(blocks), threadsFor(termsEach), kBlockSumBytes};
}

}  // namespace

void DeviceExecutor::execute(const Scoring& stage) {
  const size_t slots = stage.slots.sourceCount;
  if (slots == 0) return;
  const RecordLayout layout(store_.model());
  const size_t bytesEach = sizeof(Score) + sizeof(float) * kBlockRows * layout.pitch;
  const size_t mostBlocks = std::max<size_t>(kScratchBytes / bytesEach, 1);
  const size_t pieces =
      std::min({piecesOf<size_t>(stage.rowCount, kBlockRows), kMostScorePieces, mostBlocks});
  const size_t atOnce = std::min({mostBlocks / pieces, slots, kMostGridRows});
  double* const partial = static_cast<double*>(scratch(atOnce * pieces * bytesEach));
  float* const workspaces = reinterpret_cast<float*>(partial + 2 * atOnce * pieces);
  for (size_t first = 0; first < slots && !isAbandoned(); first += atOnce) {
    const size_t count = std::min(atOnce, slots - first);
    stream_.launch(score, {dim3(pieces, count), kBlockThreads, kBlockSumBytes}, guard_,
                   store_.view(), layout, stage,
                   program_.tables().slots + stage.slots.firstSlot + first, workspaces, partial);
    stream_.launch(addUp, summingConfig(2 * count, pieces), guard_, partial, pieces,
                   static_cast<double>(stage.rowCount), results_ + 2 * first);
    throttle(2, 1.0 * count * stage.rowCount * store_.slotSize());
  }
}

void DeviceExecutor::execute(const Spreading& stage) {
  if (stage.slots.sourceCount == 0) return;
  const uint32_t size = store_.slotSize(), pieces = piecesOf(size, kSpreadPiece);
  const size_t blocks = size_t{stage.slots.sourceCount} * pieces;
  double* const partial = static_cast<double*>(scratch(sizeof(double) * blocks));
  stream_.launch(spread, summingConfig(blocks, size / 4), guard_, program_.tables(), stage, size,
                 pieces, partial);
  stream_.launch(addUp, summingConfig(1, blocks), guard_, partial, blocks, 1.0, results_);
  throttle(2, 1.0 * stage.slots.sourceCount * size);
}

}  // namespace localsgd::cuda
