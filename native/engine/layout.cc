#include "layout.h"

#include <algorithm>

#include "require.h"

namespace localsgd {
namespace {

// Class indices are stored as floats, which hold whole numbers exactly up to here.
constexpr size_t kMaxOutputs = 1 << 24;
constexpr size_t kMaxSlotSize = INT32_MAX;

// The sparse kernels have a case for each of these widths.
size_t pitchFor(size_t outputs) {
  return outputs == 1 ? 1 : outputs <= 4 ? 4 : outputs <= 8 ? 8 : padded(outputs);
}

}  // namespace

Layout::Layout(const ModelSpec& model, bool isSparse) : tensors_(model.tensors.size()) {
  require(model.layers.empty() != model.operations.empty(), "a model needs a layer");
  if (model.layers.empty()) {
    placeGraph(model, isSparse);
  } else {
    placeStack(model, isSparse);
  }
  for (const PlacedTensor& tensor : tensors_) {
    require(tensor.length() > 0, "a tensor belongs to no layer");
  }
}

void Layout::placeStack(const ModelSpec& model, bool isSparse) {
  const LayerSpec& first = model.layers.front();
  const size_t pitch = isSparse ? pitchFor(first.outputs) : 0;
  for (const LayerSpec& spec : model.layers) placeDense(model, spec, layers_.empty() ? pitch : 0);
  weightSize_ = slotSize_;

  const size_t stride = layers_.front().stride;
  row_ = {.features = first.inputs,
          .hasConstant = first.bias.has_value(),
          .stride = stride,
          .weightPitch = pitch,
          // A single output consumes rows faster than memory delivers them, unless they are so
          // short that they train in registers.
          .suitsPixels = !isSparse && layers_.size() == 1 && outputs_ == 1 &&
                         stride > kMostNarrowStride && stride <= kMostPixelStride};
}

// Appends a layer to the slot, in the form that Layer in kernels.h describes.
void Layout::placeDense(const ModelSpec& model, const LayerSpec& spec, size_t pitch) {
  const bool isFirst = layers_.empty();
  require(spec.inputs >= 1 && spec.outputs >= 1 && (isFirst || spec.inputs == outputs_),
          "bad layer sizes");
  require(spec.activation >= Activation::linear && spec.activation < kStackActivations,
          "unknown activation");
  require(
      slotSize_ + (spec.inputs + 1.0 * kPadding) * (spec.outputs + 1.0 * kPadding) <= kMaxCountable,
      "the model is too large");

  const size_t stride = padded(spec.inputs + spec.bias.has_value());
  const size_t perOutput = pitch ? 1 : stride, perInput = pitch ? pitch : 1;
  placeTensor(model, spec.weight, {slotSize_, spec.outputs, spec.inputs, perOutput, perInput, {}});
  if (spec.bias) {
    placeTensor(model, *spec.bias,
                {slotSize_ + spec.inputs * perInput, 1, spec.outputs, 0, perOutput, {}});
  }

  const size_t size = stride * (pitch ? pitch : spec.outputs);
  layers_.push_back({.inputs = static_cast<int>(spec.inputs),
                     .outputs = static_cast<int>(spec.outputs),
                     .bias = spec.bias.has_value(),
                     .activation = spec.activation,
                     .weights = tensors_[spec.weight].group,
                     .biases = spec.bias ? tensors_[*spec.bias].group : ParameterGroup{1, -1},
                     .stride = stride,
                     .offset = slotSize_,
                     .firstUnit = scratch_.weightRows,
                     .hiddenOffset = scratch_.hidden,
                     .pitch = static_cast<int>(pitch),
                     .size = size});
  slotSize_ += size;
  outputs_ = spec.outputs;
  mostOutputs_ = std::max(mostOutputs_, spec.outputs);
  scratch_.weightRows += spec.outputs;
  scratch_.hiddenRows += kBlockRows;
  if (isFirst) return;
  scratch_.hidden += kBlockRows * (stride + kPadding);
  if (spec.outputs > kBlockRows)
    scratch_.passed = std::max(scratch_.passed, (spec.outputs + kBlockRows) * (stride + kPadding));
}

// Checks row `index` of the table against the place that its layer has for it.
void Layout::placeTensor(const ModelSpec& model, size_t index, PlacedTensor placed) {
  require(index < tensors_.size(), "a layer names a tensor that is not in the table");
  require(tensors_[index].length() == 0, "a tensor is used twice");
  const auto& [length, group] = model.tensors[index];
  require(length == placed.length(), "a tensor's length does not fit its layer");
  require(group.rate >= 0 && (group.decay >= 0 || group.decay == -1), "bad rate or decay");
  placed.group = group;
  tensors_[index] = placed;
}

void Layout::requireWithinLimits() const {
  require(mostOutputs_ <= kMaxOutputs, "bad layer sizes");
  require(slotSize_ <= kMaxSlotSize, "the model is too large");
}

Model Layout::model(Loss loss, const double* errorScales) const {
  const int outputs = static_cast<int>(outputs_);
  return {.layers = layers_.data(),
          .layerCount = static_cast<int>(layers_.size()),
          .slotSize = slotSize_,
          .outputs = outputs,
          .targetsPerRow = loss == Loss::squared ? outputs : 1,
          .loss = loss,
          .errorScales = errorScales,
          .graph = operations_.empty() ? nullptr : &graph_};
}

std::vector<FrozenBits> Layout::frozenMask() const {
  const auto isFrozen = [](const PlacedTensor& tensor) { return tensor.isFrozen(); };
  return std::ranges::any_of(tensors_, isFrozen) ? maskOf(isFrozen) : std::vector<FrozenBits>();
}

std::vector<FrozenBits> Layout::maskOf(bool (*isChosen)(const PlacedTensor&)) const {
  std::vector<FrozenBits> mask(slotSize_ / kPadding);
  for (const PlacedTensor& tensor : tensors_) {
    if (!isChosen(tensor)) continue;
    for (size_t row = 0; row < tensor.allRows(); ++row) {
      for (size_t column = 0; column < tensor.columns; ++column) {
        const size_t at = tensor.placeOf(row, column);
        mask[at / kPadding] |= 1 << at % kPadding;
      }
    }
  }
  return mask;
}

size_t Layout::blockRows(size_t batchSize) const {
  if (operations_.empty()) return kBlockRows;
  return std::max<size_t>(graph_.blockRows, graph_.needsWholeBatch ? batchSize : 0);
}

double Layout::workPerRow(double entries) const {
  // What a row, and each entry of a sparse one, costs apart from its multiply-adds.
  constexpr double kRowOverhead = 100, kEntryOverhead = 25;
  if (!operations_.empty()) return graphWork_ + kRowOverhead;
  if (row_.weightPitch == 0) return slotSize_ + kRowOverhead;
  return slotSize_ - layers_.front().size + entries * (kEntryOverhead + 2 * row_.weightPitch) +
         kRowOverhead;
}

}  // namespace localsgd
