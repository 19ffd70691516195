// Where a model's tensors and rows lie in the memory of the cpu and cuda backends. Only this file,
// its .cc and the kernels know what a layer is. All other code goes by the placed tensors and by
// the sizes given here, and so does TypeScript, which asks the addon for them.
#pragma once

#include <optional>
#include <vector>

#include "../kernels/kernels.h"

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

// A model as JavaScript describes it. Nothing in it has been checked.
struct ModelSpec {
  std::vector<TensorSpec> tensors;
  std::vector<LayerSpec> layers;
};

// A tensor as a strided matrix within a slot. Read row after row, it gives the tensor's values in
// their flat order. Floats of a slot that no tensor covers are padding, and stay zero.
struct PlacedTensor {
  size_t offset;
  size_t rows;
  size_t columns;
  size_t rowStride;
  size_t columnStride;
  ParameterGroup group;

  constexpr size_t length() const { return rows * columns; }
  constexpr bool isFrozen() const { return group.rate == 0; }
  constexpr size_t placeOf(size_t row, size_t column) const {
    return offset + row * rowStride + column * columnStride;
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
  // Whether the kernels can read dense rows as Pixels, and gain by it.
  bool suitsPixels;
};

// The lengths of those arrays of a Scratch that depend on the model's depth and widths.
struct ScratchSizes {
  size_t hidden;
  size_t weightRows;
  size_t hiddenRows;
};

class Layout {
 public:
  // Throws unless the table and the layers describe one model. It allocates nothing of the model's
  // size and accepts one that is too large to train, so that a caller can say how large that is.
  Layout(const ModelSpec& model, bool isSparse);

  // Throws if the model is too large for the kernels' indices. Call it before the next two.
  void requireWithinLimits() const;
  // The model as the kernels take it. It points into this object and to `errorScales`.
  Model model(Loss loss, const double* errorScales) const;
  // See FrozenBits. It is empty if no tensor is frozen.
  std::vector<FrozenBits> frozenMask() const;

  // These are in the order of the parameter table.
  const std::vector<PlacedTensor>& tensors() const { return tensors_; }
  size_t slotSize() const { return slotSize_; }
  const RowLayout& row() const { return row_; }
  size_t outputs() const { return outputs_; }
  const ScratchSizes& scratch() const { return scratch_; }
  // The floats that one row needs for its hidden values and outputs during a forward pass.
  size_t activationsPerRow() const { return scratch_.hidden / kBlockRows + outputs_; }
  // The cost of one row's forward pass, in multiply-adds. `entries` counts only for sparse rows.
  double workPerRow(double entries) const;

 private:
  void placeDense(const ModelSpec& model, const LayerSpec& spec, size_t pitch);
  void placeTensor(const ModelSpec& model, size_t index, PlacedTensor placed);

  std::vector<Layer> layers_;
  std::vector<PlacedTensor> tensors_;
  size_t slotSize_ = 0;
  size_t outputs_ = 0;
  size_t mostOutputs_ = 0;
  RowLayout row_{};
  ScratchSizes scratch_{};
};

}  // namespace localsgd
