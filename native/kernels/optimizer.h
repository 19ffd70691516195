// SGD and AdamW, as PyTorch defines them, on rows of a layer.
#pragma once

#include "vectors.h"

namespace localsgd::LOCALSGD_ISA {

inline bool isFinite(const Model& model, const TrainState& state) {
  return allFinite(state.weights, model.slotSize) &&
         (!state.secondMoment || allFinite(state.secondMoment, model.slotSize));
}

// Whether a step only adds a multiple of the gradient, so that the products can add it themselves.
inline bool isPlainStep(const Optimizer& optimizer, const TrainState& state, const Layer& layer) {
  const auto decays = [&](ParameterGroup group) {
    return (group.decay < 0 ? optimizer.weightDecay : group.decay) != 0;
  };
  return !state.firstMoment && !state.anchor && !state.correction && !decays(layer.weights) &&
         (!layer.bias || (!decays(layer.biases) && layer.biases.rate == layer.weights.rate));
}

// To an optimizer, a layer that lies input after input is one row: all weights, then all biases.
inline Layer asRows(Layer layer) {
  if (layer.pitch == 0) return layer;
  layer.inputs *= layer.pitch;
  layer.outputs = 1;
  layer.stride = layer.size;
  return layer;
}

class OptimizerStep {
 public:
  // Step `number`, counted from 1.
  OptimizerStep(const Optimizer& optimizer, const TrainState& state, uint64_t number)
      : optimizer_(optimizer), state_(state) {
    if (optimizer.kind != OptimizerKind::adamw) return;
    const double count = static_cast<double>(number);
    firstCorrection_ = static_cast<float>(1 / (1 - __builtin_pow(optimizer.beta1, count)));
    secondCorrection_ =
        static_cast<float>(1 / __builtin_sqrt(1 - __builtin_pow(optimizer.beta2, count)));
  }

  // `gradient` starts at the first of the rows.
  void apply(const Layer& layer, size_t firstRow, size_t rowCount, const float* gradient) const {
    const TrainState state = state_;
    const bool isAdam = optimizer_.kind == OptimizerKind::adamw, nesterov = optimizer_.nesterov;
    const float momentum = static_cast<float>(isAdam ? optimizer_.beta1 : optimizer_.momentum);
    const float firstGain = static_cast<float>(1 - optimizer_.beta1);
    const float secondGain = static_cast<float>(1 - optimizer_.beta2);
    const float epsilon = static_cast<float>(optimizer_.epsilon);
    const float firstCorrection = firstCorrection_, secondCorrection = secondCorrection_;
    const auto rateOf = [&](ParameterGroup group) {
      return splat(static_cast<float>(optimizer_.learningRate * group.rate));
    };
    const auto decayOf = [&](ParameterGroup group) {
      return splat(group.decay < 0 ? static_cast<float>(optimizer_.weightDecay) : group.decay);
    };
    const Floats weightRate = rateOf(layer.weights), weightDecay = decayOf(layer.weights);
    const Floats biasRate = rateOf(layer.biases), biasDecay = decayOf(layer.biases);
    const size_t stride = layer.stride;
    const int inputs = layer.inputs;

    size_t at = layer.offset + firstRow * stride;
    for (size_t row = 0; row < rowCount; ++row) {
      for (size_t k = 0; k < stride; k += kLanes, at += kLanes, gradient += kLanes) {
        const Ints isWeight = laneIndices() + static_cast<int32_t>(k) < inputs;
        const Floats weight = load(state.weights + at);
        const Floats decay = (isWeight ? weightDecay : biasDecay) * weight;
        Floats change = load(gradient);
        if (state.anchor) change += state.proximal * (weight - load(state.anchor + at));
        if (state.correction) change += load(state.correction + at);
        if (isAdam) {
          const Floats first = momentum * load(state.firstMoment + at) + firstGain * change;
          // In this form, since beta2 as a float would be off by more than 1 − beta2 can bear.
          Floats second = load(state.secondMoment + at);
          second += secondGain * (change * change - second);
          store(state.firstMoment + at, first);
          store(state.secondMoment + at, second);
          change =
              decay + first * firstCorrection / (squareRoot(second) * secondCorrection + epsilon);
        } else {
          change += decay;
          if (state.firstMoment) {
            const Floats velocity = momentum * load(state.firstMoment + at) + change;
            store(state.firstMoment + at, velocity);
            change = nesterov ? change + momentum * velocity : velocity;
          }
        }
        store(state.weights + at, weight - (isWeight ? weightRate : biasRate) * change);
      }
    }
  }

 private:
  const Optimizer& optimizer_;
  const TrainState& state_;
  float firstCorrection_ = 1;
  float secondCorrection_ = 1;
};

inline bool step(const Model& model, const Optimizer& optimizer, const TrainState& state,
                 const float* gradient) {
  const OptimizerStep next(optimizer, state, state.stepsTaken + 1);
  for (int index = 0; index < model.layerCount; ++index) {
    Layer layer = asRows(model.layers[index]);
    layer.weights = {layer.weights.rate == 0 ? 0.0f : 1.0f, -1};
    layer.biases = {layer.biases.rate == 0 ? 0.0f : 1.0f, -1};
    next.apply(layer, 0, layer.outputs, gradient + layer.offset);
  }
  return isFinite(model, state);
}

}  // namespace localsgd::LOCALSGD_ISA
