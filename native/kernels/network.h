// Runs a stack of dense layers forward and backward over one block of rows. Hidden values lie row
// after row, which is how the next product reads them. The last layer's lie output after output,
// which is how the losses read them.
#pragma once

#include "ops/activation.h"
#include "ops/pixels.h"
#include "ops/sparse.h"
#include "skipping.h"

namespace localsgd::LOCALSGD_ISA {

class Network {
 public:
  Network(const Model& model, const Rows& rows, const float* weights, const Scratch& scratch)
      : model_(model), rows_(rows), weights_(weights), scratch_(scratch) {
    for (int index = 0; index < model.layerCount; ++index) {
      const Layer& layer = model.layers[index];
      for (int o = 0; !isSparse(index) && o < layer.outputs; ++o) {
        scratch.weightRows[layer.firstUnit + o] = weights + layer.offset + o * layer.stride;
      }
      for (int r = 0; index > 0 && r < kBlockRows; ++r) {
        scratch.hiddenRows[index * kBlockRows + r] =
            scratch.hidden + layer.hiddenOffset + r * pitchOf(layer);
      }
    }
  }

  // Leaves the model's outputs in Scratch::outputs.
  void forward(const Block& block) const {
    for (int index = 0; index < model_.layerCount; ++index) forward(index, block);
  }

  void forward(int index, const Block& block) const {
    share(scratch_, partsOf(index, block.count),
          [&](const Part& part) { forward(index, block, part); });
  }

  void forward(int index, const Block& block, const Part& part) const {
    const Layer& layer = model_.layers[index];
    const Range outputs = part.of(layer.outputs, kPadding);
    if (outputs.size() == 0) return;
    if (scratch_.crew && index > 0)
      fetchRows(scratch_.hidden + layer.hiddenOffset, block.count, pitchOf(layer),
                {0, layer.stride});
    const MatrixView sums = outputsOf(index, scratch_.hidden);
    const Vectors weights{weightsOf(layer).items + outputs.begin, int(outputs.size())};
    float* const first = &sums.at(outputs.begin, 0);
    const bool isLast = index + 1 == model_.layerCount;
    if (isSparse(index)) {
      sparseForward(layer, outputs, weights_, block, part.own, sums);
    } else if (rows_.pixels) {
      pixelForward(weights_, block, scratch_.decoded + layer.stride, first);
    } else if (isLast) {
      dotProducts(inputsOf(index, block), weights, upcomingOf(index, block), layer.stride, first,
                  sums.perOutput);
    } else {
      dotProducts(weights, inputsOf(index, block), nullptr, layer.stride, first, sums.perRow);
    }
    if (isLast) return;
    const Layer& next = model_.layers[index + 1];
    const size_t end = part.of(layer.outputs, kPadding, next.stride).end;
    for (int r = 0; r < block.count; ++r)
      activateRow(layer.activation, next, &sums.at(0, r), outputs.begin, end);
  }

  // How many threads a pass over a layer's outputs is worth.
  int partsOf(int index, int rowCount) const {
    const Layer& layer = model_.layers[index];
    if (!scratch_.crew || (isSparse(index) && layer.pitch < kWidePitch)) return 1;
    const double inputs = isSparse(index) ? rows_.entriesPerRow : layer.stride;
    return partsFor(scratch_, inputs * layer.outputs * rowCount, layer.outputs / kPadding);
  }

  // A layer's errors pass down as one sum for each block of its outputs. Threads take whole blocks,
  // so that its weights stay with the core that steps them.
  int passingParts(int index, int rowCount) const {
    return lesser(partsOf(index, rowCount), blocksOf(index).count());
  }

  // All parts must come before the layer's update. The first adds up its sums as it goes.
  void passErrorsDown(int index, int rowCount, const Part& part) const {
    const Layer& layer = model_.layers[index];
    const MatrixView errors = outputsOf(index, scratch_.errors);
    const size_t pitch = pitchOf(layer);
    const Groups<kBlockRows> blocks = blocksOf(index);
    const Range own = part.of(blocks.count());
    for (size_t block = own.begin; block < own.end; ++block) {
      float* sums = part.index == 0 ? scratch_.errors + layer.hiddenOffset
                                    : scratch_.passed + block * rowCount * pitch;
      if (part.index > 0 || block == 0) __builtin_memset(sums, 0, sizeof(float) * rowCount * pitch);
      const Product whole{weightsOf(layer), nullptr, layer.stride, errors.values, errors.perRow,
                          errors.perOutput, 1,       sums,         pitch};
      (hasZeroErrors(index) ? addProductsSkippingZeros : addProducts)(
          whole.withSources(blocks.first(block), blocks.size(block)), rowCount);
    }
  }

  // From what `parts` parts have passed down, finds the errors of some outputs of the layer below.
  void gatherErrors(int index, int rowCount, int parts, Range outputs) const {
    const Layer& layer = model_.layers[index];
    const size_t pitch = pitchOf(layer), blocks = blocksOf(index).count();
    const size_t apart = Part{0, parts, scratch_}.of(blocks).end;
    float* below = scratch_.errors + layer.hiddenOffset;
    const float* inputs = scratch_.hidden + layer.hiddenOffset;
    const Activation activation = model_.layers[index - 1].activation;
    if (parts > 1) {
      fetchRows(below, rowCount, pitch, outputs);
      fetchRows(scratch_.passed + apart * rowCount * pitch, (blocks - apart) * rowCount, pitch,
                outputs);
    }
    for (int r = 0; r < rowCount; ++r) {
      for (size_t at = r * pitch + outputs.begin; at < r * pitch + outputs.end; at += kLanes) {
        Floats sum = load(below + at);
        for (size_t block = apart; block < blocks; ++block)
          sum += load(scratch_.passed + block * rowCount * pitch + at);
        store(below + at, throughActivation(activation, load(inputs + at), sum));
      }
    }
  }

  // Adds `factor` times the gradient of some weight rows of a dense layer to `sums`, which points
  // at the first of those rows.
  void addGradient(int index, const Block& block, int firstRow, int rowCount, float factor,
                   float* sums) const {
    const Layer& layer = model_.layers[index];
    const MatrixView errors = outputsOf(index, scratch_.errors);
    if (rows_.pixels) {
      return addPixelProducts(layer, block, errors.values, factor, scratch_.decoded + layer.stride,
                              scratch_.decoded, sums);
    }
    (hasZeroErrors(index) ? addProductsSkippingZeros : addProducts)(
        {inputsOf(index, block), firstRow == 0 ? upcomingOf(index, block) : nullptr, layer.stride,
         &errors.at(firstRow, 0), errors.perOutput, errors.perRow, factor, sums, layer.stride},
        rowCount);
  }

  // The same for some outputs of a layer on sparse rows; see addSparseProducts.
  void addSparseGradient(const Block& block, Range outputs, float factor, const Scratch& own,
                         float* sums) const {
    addSparseProducts(model_.layers[0], outputs, block, outputsOf(0, scratch_.errors), factor, own,
                      sums);
  }

  bool hasZeroErrors(int index) const {
    return index + 1 < model_.layerCount && model_.layers[index].activation == Activation::relu;
  }

  bool isSparse(int index) const { return index == 0 && rows_.form == RowForm::sparse; }

 private:
  // Asks at once for lines that another core has just written, which else would come one by one.
  static void fetchRows(const float* first, size_t rowCount, size_t pitch, Range columns) {
    constexpr size_t kMostFloats = 1 << 12;
    for (size_t r = 0; r < rowCount && r * columns.size() < kMostFloats; ++r) {
      for (size_t k = columns.begin; k < columns.end; k += kPadding)
        __builtin_prefetch(first + r * pitch + k);
    }
  }

  Groups<kBlockRows> blocksOf(int index) const {
    return Groups<kBlockRows>(model_.layers[index].outputs);
  }

  static size_t pitchOf(const Layer& layer) { return layer.stride + kPadding; }

  Vectors weightsOf(const Layer& layer) const {
    return {scratch_.weightRows + layer.firstUnit, layer.outputs};
  }

  Vectors inputsOf(int index, const Block& block) const {
    return {index == 0 ? block.rows : scratch_.hiddenRows + index * kBlockRows, block.count};
  }

  static const float* const* upcomingOf(int index, const Block& block) {
    return index == 0 ? block.upcoming() : nullptr;
  }

  // Finds a layer's outputs or their errors, by which scratch array `hidden` is. The last layer's
  // errors overwrite its outputs, so both are in one place.
  MatrixView outputsOf(int index, float* hidden) const {
    if (index + 1 == model_.layerCount) return {scratch_.outputs, kBlockPitch, 1};
    const Layer& next = model_.layers[index + 1];
    return {hidden + next.hiddenOffset, 1, pitchOf(next)};
  }

  const Model& model_;
  const Rows& rows_;
  const float* const weights_;
  const Scratch& scratch_;
};

}  // namespace localsgd::LOCALSGD_ISA
