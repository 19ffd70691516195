#include "device_store.h"

#include "../../engine/require.h"

namespace localsgd::cuda {

template <class T>
T* DeviceStore::zeros(Buffer& buffer, size_t count) {
  buffer.reserve(sizeof(T) * count);
  queue_.fill(buffer.as<T>(), 0, sizeof(T) * count);
  queue_.wait();
  return buffer.as<T>();
}

DeviceStore::DeviceStore(StoreSpec spec, Queue& queue) : Storage(std::move(spec)), queue_(queue) {
  require(!spec_.isSparse, "expected dense rows");
  memory_ = {zeros<float>(features_, spec_.rowCount * spec_.layers[0].stride),
             zeros<float>(targets_, spec_.rowCount * model_.targetsPerRow),
             zeros<float>(slots_, spec_.slotCount * slotSize()),
             zeros<uint64_t>(counters_, counterCount())};
  const size_t nodes = spec_.shards.size();
  view_ = {.model = model_,
           .features = memory_.features,
           .targets = memory_.targets,
           .shards = queue_.upload(shards_, spec_.shards),
           .slots = memory_.slots,
           .positions = memory_.counters,
           .stepsTaken = memory_.counters + nodes,
           .sharedStepsTaken = memory_.counters + 2 * nodes,
           .shuffleKey = spec_.shuffleKey,
           .compressionKey = spec_.compressionKey};
  view_.model.layers = queue_.upload(layers_, spec_.layers);
  view_.model.errorScales = queue_.upload(errorScales_, spec_.errorScales);
  queue_.wait();
}

void DeviceStore::copy(void* to, const void* from, size_t bytes) {
  queue_.copy(to, from, bytes);
  queue_.wait();
}

}  // namespace localsgd::cuda
