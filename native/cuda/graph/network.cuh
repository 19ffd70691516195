#pragma once

#include "feed.cuh"

namespace localsgd::cuda {

// Up to kChunkFloats of one tensor, which one thread block steps.
struct Chunk {
  size_t slotAt;
  // The operation's `saved` or `prepared` offset, to which the place of the slices is added.
  size_t area;
  Slices slices;
  ParameterGroup group;
  // If another operation has the tensor too, the chunk with that one's slices. Else 0.
  uint32_t next;
};

// A graph as the host launches it.
class Network {
 public:
  Network(const DeviceStore& store, CudaStream& stream);

  // The most rows that a task has. They depend on the model alone, since they order the sums.
  uint32_t trainedRows(uint32_t batchSize) const;
  uint32_t scoredRows(size_t rowCount) const { return lesser<size_t>(rowCount, blockRows_); }
  // The floats of a task's scratch, and where its arena starts in them.
  size_t scratchSize(uint32_t rows, bool isTraining) const;
  size_t arenaAt(bool isTraining) const;

  const DeviceFeed& feed() const { return feed_; }
  const DeviceOperation& last() const { return operations_.back(); }
  size_t operationCount() const { return operations_.size(); }

  // The tasks' rows must have been drawn.
  void forward(const Launcher& launcher, const StoreView& store) const;
  // From the errors of the last operation's sums, finds the gradient and takes it in.
  void backward(const Launcher& launcher) const;

 private:
  void linkActivators();
  void listChunks(CudaStream& stream);

  const ScratchSizes sizes_;
  const bool needsWholeBatch_;
  const uint32_t blockRows_;
  size_t largestValue_ = 0;
  std::vector<DeviceOperation> operations_;
  DeviceFeed feed_{};
  Buffer blank_, pixelValues_, chunks_;
  // The chunks of the weights that products can step themselves come last among the counted ones.
  // Those that are reached by `next` follow.
  uint32_t chunkCount_ = 0, chunksLeftByProducts_ = 0;
};

}  // namespace localsgd::cuda
