// Where a model's tensors and rows lie in the memory of the cpu and cuda backends. Only this file,
// layout.cc, graph_layout.cc and the kernels know what a layer is. All other code goes by the
// placed tensors and by the sizes given here, and so does TypeScript, which asks the addon for
// them.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "../kernels/graph.h"

namespace localsgd {

constexpr size_t padded(size_t length) { return (length + kPadding - 1) / kPadding * kPadding; }

// A row of the parameter table in ts/model/parameters.ts.
struct TensorSpec {
  size_t length;
  ParameterGroup group;
};

// A dense layer, which names its tensors by their indices in the table.
struct LayerSpec {
  size_t inputs;
  size_t outputs;
  Activation activation;
  size_t weight;
  std::optional<size_t> bias;
};

struct ValueSpec {
  size_t channels, height, width;
  bool operator==(const ValueSpec&) const = default;
};

// An operation of a graph. Value 0 is the model's input, and value i + 1 is operation i's output.
struct OperationSpec {
  int kind;
  uint32_t site;
  Activation activation;
  float slope;
  std::vector<size_t> inputs;
  ValueSpec output;
  std::array<std::optional<size_t>, kTensorKinds> tensors;
  std::array<double, kMostSettings> settings;
};

// See Feed. Rows are stored as bytes if there are pixel values.
struct FeedSpec {
  ValueSpec image;
  bool channelsLast;
  size_t cropDown, cropAcross;
  bool flips;
  std::vector<float> blank, pixelValues;
};

// A model as JavaScript describes it: a stack of layers, or else a graph. Nothing has been checked.
struct ModelSpec {
  std::vector<TensorSpec> tensors;
  std::vector<LayerSpec> layers;
  std::vector<OperationSpec> operations{};
  ValueSpec input{};
  FeedSpec feed{};
  // Each backend lays a graph out as suits its own kernels.
  PlanOperation planOperation = nullptr;
};

// A tensor as a strided array within a slot: blocks of planes of rows. Read in that order, it gives
// the tensor's flat values. Floats of a slot that no tensor covers are padding, and stay zero.
struct PlacedTensor {
  size_t offset;
  size_t rows;
  size_t columns;
  size_t rowStride;
  size_t columnStride;
  ParameterGroup group;
  size_t planes = 1;
  size_t planeStride = 0;
  size_t blocks = 1;
  size_t blockStride = 0;

  // The rows of all planes and blocks, which is what `placeOf` counts.
  constexpr size_t allRows() const { return blocks * planes * rows; }
  constexpr size_t length() const { return allRows() * columns; }
  constexpr bool isFrozen() const { return group.rate == 0; }
  constexpr size_t placeOf(size_t row, size_t column) const {
    const size_t start = offset + column * columnStride;
    if (row < rows) return start + row * rowStride;
    const size_t plane = row / rows;
    return start + plane / planes * blockStride + plane % planes * planeStride +
           row % rows * rowStride;
  }
};

// How the kernels want a row of data.
struct RowLayout {
  size_t features;
  // Whether a constant 1 follows the features. Its weight is the bias.
  bool hasConstant;
  // The floats of a dense row, with its constant and its padding.
  size_t stride;
  // For sparse rows, the floats between one feature's weights and the next one's. Else 0.
  size_t weightPitch;
  // Whether the kernels can read dense rows as PixelRows, and gain by it.
  bool suitsPixels;
  // Whether rows come as bytes, and stay so. The stride then counts those.
  bool isBytes = false;
};

// The lengths of those arrays of a Scratch that depend on the model's depth and widths.
struct ScratchSizes {
  size_t hidden;
  size_t passed;
  size_t weightRows;
  size_t hiddenRows;
  size_t arenaPerRow;
  size_t prepared;
  size_t workspace;
};

class Layout {
 public:
  // Throws unless the table and the layers describe one model. It allocates nothing of the model's
  // size and accepts one that is too large to train, so that a caller can say how large that is.
  Layout(const ModelSpec& model, bool isSparse);
  // A copy would point into the original.
  Layout(Layout&&) = default;

  // Throws if the model is too large for the kernels' indices. Call it before the next two.
  void requireWithinLimits() const;
  // The model as the kernels take it. It points into this object and to `errorScales`.
  Model model(Loss loss, const double* errorScales) const;
  // See FrozenBits. It is empty if no tensor is frozen.
  std::vector<FrozenBits> frozenMask() const;
  // The floats of the tensors that are chosen.
  std::vector<FrozenBits> maskOf(bool (*isChosen)(const PlacedTensor&)) const;

  // These are in the order of the parameter table.
  const std::vector<PlacedTensor>& tensors() const { return tensors_; }
  size_t slotSize() const { return slotSize_; }
  // The floats of a slot that come before its buffers.
  size_t weightSize() const { return weightSize_; }
  const RowLayout& row() const { return row_; }
  size_t outputs() const { return outputs_; }
  const ScratchSizes& scratch() const { return scratch_; }
  // The most rows that pass through the model at once, with batches of that size.
  size_t blockRows(size_t batchSize) const;
  // The floats that one row needs for its values and their errors.
  size_t floatsPerRow() const {
    return 2 * (scratch_.hidden / kBlockRows + outputs_) + scratch_.arenaPerRow;
  }
  // The most threads that can share a step. A stack is cut between its layers' outputs.
  int mostParts() const {
    return operations_.empty() ? static_cast<int>(mostOutputs_ / kPadding) : INT32_MAX;
  }
  // The cost of one row's forward pass, in multiply-adds. `entries` counts only for sparse rows.
  double workPerRow(double entries) const;

 private:
  // Below this no size overflows, and JavaScript holds each one exactly.
  static constexpr double kMaxCountable = 0x1p53;

  void placeStack(const ModelSpec& model, bool isSparse);
  void placeDense(const ModelSpec& model, const LayerSpec& spec, size_t pitch);
  void placeTensor(const ModelSpec& model, size_t index, PlacedTensor placed);
  // These four are in graph_layout.cc.
  void placeGraph(const ModelSpec& model, bool isSparse);
  void placeTensors(const ModelSpec& model, std::initializer_list<TensorKind> kinds);
  void placeValues(const ModelSpec& model, std::vector<Value>& values);
  void placeFeed(const ModelSpec& model, bool isSparse);

  std::vector<Operation> operations_;
  std::vector<float> blank_, pixelValues_;
  Graph graph_{};
  double graphWork_ = 0;
  std::vector<Layer> layers_;
  std::vector<PlacedTensor> tensors_;
  size_t slotSize_ = 0;
  size_t weightSize_ = 0;
  size_t outputs_ = 0;
  size_t mostOutputs_ = 0;
  RowLayout row_{};
  ScratchSizes scratch_{};
};

}  // namespace localsgd
