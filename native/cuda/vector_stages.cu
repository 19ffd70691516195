// The stages that set a slot value by value. Row y of a grid takes every gridDim.y-th item.
#include <algorithm>

#include "functions.cuh"
#include "host/device_executor.cuh"
// After portable.cuh, whose macros it uses.
#include "../kernels/shared/chacha.h"
#include "../kernels/shared/threefry.h"

namespace localsgd::cuda {
namespace {

// The cost of a normal draw, in multiply-adds.
constexpr double kDrawWork = 300;

// The floats that are not in the mask `kept` become zero.
__global__ void __launch_bounds__(kBlockThreads)
    mapValues(FaultGuard guard, StoreView store, MapStage stage, const FrozenBits* kept) {
  if (guard.isStopped()) return;
  const ThreadGroup group = thisGridRow();
  for (uint32_t item = blockIdx.y; item < stage.nodeCount; item += gridDim.y) {
    const uint32_t node = stage.nodes.at(item, 0);
    const float* vectors[kMostArguments];
    double scalars[kMostArguments];
    LOCALSGD_UNROLL
    for (int i = 0; i < kMostArguments; ++i) {
      const Operand slot = stage.slots[i], scalar = stage.scalars[i];
      vectors[i] = slot.isPresent() ? store.slot(slot.at(item, node)) : nullptr;
      scalars[i] = scalar.isPresent() ? store.scalars[scalar.at(item, node)] : 0;
    }
    float* const target = store.slot(stage.target.at(item, node));
    for (size_t at = group.rank; at < store.model.slotSize; at += group.size) {
      const auto argument = [&](int i) { return vectors[i] ? double{vectors[i][at]} : scalars[i]; };
      const double value = applyFunction(stage.function, argument(0), argument(1), argument(2));
      target[at] = kept[at / kPadding] >> at % kPadding & 1 ? static_cast<float>(value) : 0;
    }
  }
}

// Sets each value to valueOf(its tensor, its index in the flat vector). It clears the padding too,
// which an overflow in the slot may have made NaN.
template <class ValueOf>
LOCALSGD_INLINE void setValues(const TensorsView& table, size_t slotSize, float* slot,
                               ValueOf valueOf) {
  const ThreadGroup group = thisGridRow();
  for (size_t at = group.rank; at < slotSize; at += group.size) {
    if (!(table.valueMask[at / kPadding] >> at % kPadding & 1)) slot[at] = 0;
  }
  uint32_t first = 0;
  for (uint32_t index = 0; index < table.count; ++index) {
    const PlacedTensor tensor = table.tensors[index];
    const uint32_t length = tensor.length(), columns = tensor.columns;
    for (uint32_t i = group.rank; i < length; i += group.size)
      slot[tensor.placeOf(i / columns, i % columns)] = valueOf(index, first + i);
    first += length;
  }
}

__global__ void __launch_bounds__(kBlockThreads)
    fill(FaultGuard guard, TensorsView table, size_t slotSize, float* slot, const double* values) {
  if (guard.isStopped()) return;
  setValues(table, slotSize, slot,
            [&](uint32_t tensor, uint32_t) { return static_cast<float>(values[tensor]); });
}

// One value of the Box–Muller transform of two fractions.
LOCALSGD_INLINE float normalOf(double ofRadius, double ofAngle, bool isSecond) {
  // Unlike sin and cos, these two need no local memory.
  const double wave = isSecond ? sinpi(2 * ofAngle) : cospi(2 * ofAngle);
  return static_cast<float>(sqrt(-2 * log(ofRadius)) * wave);
}

// As in ts/random/noise.ts, values 2k and 2k + 1 of a stream come from its k-th block.
LOCALSGD_INLINE float draw(const NoiseStage& stage, uint32_t stream, uint32_t index) {
  const auto [low, high] = threefry(stage.key, stream, index / 2);
  if (stage.distribution == Distribution::uniform)
    return ((index % 2 ? high : low) >> 8) * 0x1p-24f;
  return normalOf((high + 0.5) * 0x1p-32, low * 0x1p-32, index % 2);
}

__global__ void __launch_bounds__(kBlockThreads)
    noise(FaultGuard guard, StoreView store, TensorsView table, NoiseStage stage) {
  if (guard.isStopped()) return;
  for (uint32_t item = blockIdx.y; item < stage.nodeCount; item += gridDim.y) {
    const uint32_t node = stage.nodes.at(item, 0);
    const uint32_t stream = stage.nodes.isPresent() ? node : UINT32_MAX;
    setValues(table, store.model.slotSize, store.slot(stage.target.at(item, node)),
              [&](uint32_t, uint32_t index) { return draw(stage, stream, index); });
  }
}

LOCALSGD_INLINE float drawSecretly(const SecretKey& key, uint32_t index) {
  const auto block = chacha(key, index / kDrawsPerBlock);
  double ofRadius = 0, ofAngle = 0;
  // An index that is not constant would put the block in local memory.
  LOCALSGD_UNROLL
  for (uint32_t at = 0; at < 16; at += 4) {
    if (at / 4 != index % kDrawsPerBlock / 2) continue;
    ofRadius = fractionOf(block.words[at], block.words[at + 1]);
    ofAngle = fractionOf(block.words[at + 2], block.words[at + 3]);
  }
  return normalOf(ofRadius, ofAngle, index % 2);
}

__global__ void __launch_bounds__(kBlockThreads)
    secretNoise(FaultGuard guard, TensorsView table, size_t slotSize, SecretKey key, float* slot) {
  if (guard.isStopped()) return;
  setValues(table, slotSize, slot,
            [&](uint32_t, uint32_t index) { return drawSecretly(key, index); });
}

LaunchConfig rowForEach(size_t items, size_t slotSize) {
  return {dim3(blocksFor(slotSize), std::min(items, kMostGridRows)), threadsFor(slotSize)};
}

}  // namespace

void DeviceExecutor::map(MapStage stage, const FrozenBits* kept) {
  if (stage.nodeCount == 0) return;
  program_.relocate({&stage.nodes, &stage.target});
  for (int i = 0; i < kMostArguments; ++i) program_.relocate({&stage.slots[i], &stage.scalars[i]});
  stream_.launch(mapValues, rowForEach(stage.nodeCount, store_.slotSize()), guard_, store_.view(),
                 stage, kept);
  throttle(1, 3 * kWorkPerElement * stage.nodeCount * store_.slotSize());
}

void DeviceExecutor::execute(const FillStage& stage) {
  stream_.launch(fill, rowForEach(1, store_.slotSize()), guard_, store_.tensors(),
                 store_.slotSize(), stage.target, program_.onDevice(stage.values));
  throttle(1, kWorkPerElement * store_.slotSize());
}

void DeviceExecutor::execute(NoiseStage stage) {
  if (stage.nodeCount == 0) return;
  program_.relocate({&stage.nodes, &stage.target});
  stream_.launch(noise, rowForEach(stage.nodeCount, store_.slotSize()), guard_, store_.view(),
                 store_.tensors(), stage);
  throttle(1, kDrawWork * stage.nodeCount * store_.slotSize());
}

void DeviceExecutor::execute(const SecretNoiseStage& stage) {
  stream_.launch(secretNoise, rowForEach(1, store_.slotSize()), guard_, store_.tensors(),
                 store_.slotSize(), stage.key, stage.target);
  throttle(1, 3 * kDrawWork * store_.slotSize());
}

}  // namespace localsgd::cuda
