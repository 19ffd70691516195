// A dense layer of a graph, with a row of weights for each output.
#pragma once

#include "../graph/pass.h"
#include "../skipping.h"

namespace localsgd::LOCALSGD_ISA {

struct Dense {
  static constexpr TakesWhole kTakesWhole = TakesWhole::always;

  static void plan(const Operation& op, Needs& needs) {
    const size_t inputs = op.inputs[0].channels, outputs = op.output.channels;
    const size_t stride = paddedTo(inputs);
    needs.tensors[kWeight] = {{1, 1, outputs, inputs}, {0, 0, stride, 1}, outputs * stride};
    needs.tensors[kBias] = vectorOf(outputs);
    needs.work = static_cast<double>(outputs) * stride;
    needs.stepsWeight = true;
  }

  static void forward(const Operation& op, const Pass& pass) {
    const int parts =
        partsFor(pass.scratch, op.needs.work * pass.rows, op.output.channels / kPadding);
    share(pass.scratch, parts, [&](const Part& part) { forward(op, pass, part); });
  }

  // Threads take columns of the weights, so each finds its own errors and steps its own weights.
  static void backward(const Operation& op, const Pass& pass) {
    const size_t stride = op.inputs[0].size, unit = columnUnit(1);
    share(pass.scratch, partsFor(pass.scratch, op.needs.work * pass.rows, stride / unit),
          [&](const Part& part) {
            addBiasGradient(op, pass, part);
            const Range columns = part.of(stride, unit);
            if (columns.size() > 0) backward(op, pass, columns);
          });
  }

 private:
  // Up to kBlockRows evenly spaced rows, as the products take them.
  class Lines {
   public:
    Lines(const float* first, size_t pitch, size_t most)
        : count_(lesser<size_t>(most, kBlockRows)) {
      for (int i = 0; i < count_; ++i) items_[i] = first + i * pitch;
    }
    Vectors all() const { return {items_, count_}; }

   private:
    const float* items_[kBlockRows];
    const int count_;
  };

  static void forward(const Operation& op, const Pass& pass, const Part& part) {
    const Value &input = op.inputs[0], &output = op.output;
    const Range outputs = part.of(output.channels, kPadding);
    for (size_t row = 0; row < pass.rows; row += kBlockRows) {
      const Lines inputs(pass.values(input, row), input.size, pass.rows - row);
      for (size_t first = outputs.begin; first < outputs.end; first += kBlockRows) {
        const Lines weights(pass.tensor(op, kWeight) + first * input.size, input.size,
                            outputs.end - first);
        dotProducts(weights.all(), inputs.all(), nullptr, input.size,
                    pass.values(output, row) + first, output.size);
      }
    }
    const float* bias = pass.tensor(op, kBias);
    const int end = part.of(output.channels, kPadding, output.pitch).end;
    for (size_t row = 0; row < pass.rows; ++row) {
      float* sums = pass.values(output, row);
      for (int c = outputs.begin; c < end; c += kLanes) {
        const Floats shift = bias ? load(bias + c) : Floats{};
        store(sums + c, firstLanes(load(sums + c) + shift, output.channels - c));
      }
    }
  }

  static auto productsFor(const Operation& op) {
    return op.activation == Activation::relu ? addProductsSkippingZeros : addProducts;
  }

  // The weights go a panel at a time, which passes its errors down and is then stepped while it is
  // in cache. So a large layer comes from memory once for both.
  static void backward(const Operation& op, const Pass& pass, Range columns) {
    constexpr size_t kPanelFloats = 1 << 16;
    const Value &input = op.inputs[0], &output = op.output;
    const size_t stride = input.size;
    const int panel = lesser<size_t>(greater<size_t>(kPanelFloats / stride / 12, 1) * 12, 60);
    for (int first = 0; first < output.channels; first += panel) {
      const int count = lesser(output.channels - first, panel);
      const Lines weights(pass.tensor(op, kWeight) + first * stride, stride, count);
      for (size_t row = 0; input.hasErrors && row < pass.rows; row += kBlockRows) {
        productsFor(op)({weights.all(), nullptr, columns.size(), pass.errors(output, row) + first,
                         output.size, 1, 1, pass.errors(input, row), stride, columns.begin},
                        lesser<size_t>(pass.rows - row, kBlockRows));
      }
      if (pass.gradient(op, kWeight)) learn(op, pass, first, count, columns);
    }
  }

  static void learn(const Operation& op, const Pass& pass, int first, int count, Range columns) {
    const Value &input = op.inputs[0], &output = op.output;
    const auto addGradient = [&](float factor, float* sums) {
      for (size_t row = 0; row < pass.rows; row += kBlockRows) {
        const Lines inputs(pass.values(input, row), input.size, pass.rows - row);
        productsFor(op)({inputs.all(), nullptr, columns.size(), pass.errors(output, row) + first, 1,
                         output.size, factor, sums, input.size, columns.begin},
                        count);
      }
    };
    const auto& [phase, step, position, isWholeBatch] = *pass.training;
    const Tensor& weight = op.tensors[kWeight];
    const size_t at = first * input.size;
    float* gradient = pass.gradient(op, kWeight);
    if (!isWholeBatch || !op.needs.stepsWeight) return addGradient(1, gradient + at);
    if (isPlainStep(*phase.optimizer, phase.state, weight.group)) {
      const float factor = static_cast<float>(-phase.optimizer->learningRate * weight.group.rate);
      return addGradient(factor, phase.state.weights + weight.offset + at);
    }
    addGradient(1, gradient);
    for (size_t k = columns.begin; k < count * input.size; k += input.size) {
      step.apply(weight.group, weight.offset + at + k, columns.size(), gradient + k);
      zero(gradient + k, columns.size());
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
