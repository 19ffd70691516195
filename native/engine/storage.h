#pragma once

#include <span>
#include <vector>

#include "layout.h"
#include "source_spec.h"

namespace localsgd {

struct Shard {
  uint32_t firstRow;
  uint32_t rowCount;
};

struct StoreSpec {
  ModelSpec model;
  Loss loss;
  std::vector<double> errorScales;
  size_t rowCount;
  // Whether rows are kept as their non-zeros, however they are written.
  bool isSparse;
  size_t slotCount;
  std::vector<Shard> shards;
  RandomKey shuffleKey;
  RandomKey compressionKey;
  RandomKey noiseKey{};
  size_t scalarCount = 0;
  // Training multiplies a row's loss by the weight of its class, unless this is empty.
  std::vector<float> classWeights{};
  // The most rows in a batch. It only serves to refuse at once what would not fit later.
  uint32_t batchSize = 1;
  // If there are any, the rows are listed and not written. Only the host's store takes them.
  std::vector<SourceSpec> sources{};
};

// The rows, the shards and the slots, in the host's memory or a device's. Only the counts of slots
// and scalars can change, and only grow. All that enters is checked here, so the kernels check
// nothing.
class Storage {
 public:
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  const StoreSpec& spec() const { return spec_; }
  const Layout& layout() const { return layout_; }
  const Model& model() const { return model_; }
  size_t slotSize() const { return model_.slotSize; }
  // The counters are each node's position in its stream, then each node's count of optimizer steps,
  // and last the count of step stages.
  size_t counterCount() const { return 2 * spec_.shards.size() + 1; }
  // The memory that JavaScript's garbage collector should be told of.
  virtual size_t bytes() const = 0;

  // The address is for the kernels. On a device, the host cannot read it.
  float* slot(size_t index) const { return memory_.slots + index * slotSize(); }

  // Writes rows that have their constant and their padding.
  virtual void writeRows(size_t firstRow, std::span<const float> features,
                         std::span<const float> targets);
  void writeUnpadded(size_t firstRow, std::span<const float> features,
                     std::span<const float> targets);
  // Writes unpadded rows of bytes, each of which stands for one of 256 `values`.
  void writeImages(size_t firstRow, std::span<const uint8_t> pixels, std::span<const float> values,
                   std::span<const float> targets);
  // Writes unpadded rows to a store that keeps bytes; see RowLayout::isBytes.
  virtual void writeBytes(size_t firstRow, std::span<const uint8_t> bytes,
                          std::span<const float> targets) = 0;
  // Row r has the entries from starts[r] up to starts[r + 1]. Write each row once.
  virtual void writeSparseRows(size_t firstRow, std::span<const int32_t> starts,
                               std::span<const int32_t> indices, std::span<const float> values,
                               std::span<const float> targets);
  // Each row becomes the one with that number in the sources. List each row once.
  virtual void listRows(size_t firstRow, std::span<const int32_t> rows,
                        std::span<const float> targets);
  // These copy whole slots, starting at slot `first`.
  void readSlots(size_t first, std::span<float> into);
  void writeSlots(size_t first, std::span<const float> from);
  virtual void readScalars(size_t first, std::span<double> into) = 0;
  void readCounters(std::span<double> into);
  void writeCounters(std::span<const double> from);

 protected:
  struct Memory {
    float* features;
    float* targets;
    float* slots;
    uint64_t* counters;
  };

  explicit Storage(StoreSpec spec);
  // Checks that `features` holds whole rows, writes their targets, and returns how many there are.
  size_t writeDenseTargets(size_t firstRow, std::span<const float> features,
                           std::span<const float> targets);
  void writeByteTargets(size_t firstRow, std::span<const uint8_t> bytes,
                        std::span<const float> targets);
  void writeTargets(size_t firstRow, size_t rowCount, std::span<const float> targets);

  StoreSpec spec_;
  const Layout layout_;
  const Model model_;
  // The subclass owns this memory, and sets these pointers.
  Memory memory_{};

 private:
  // Copies between that memory and the host's, in either direction. The copy is complete on return.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  template <class Cell, class ToFloat>
  void padAndWrite(size_t firstRow, std::span<const Cell> cells, std::span<const float> targets,
                   ToFloat toFloat);
  float* checkedSlots(size_t first, size_t length) const;
};

}  // namespace localsgd
