// SGD and AdamW, as PyTorch defines them.
#pragma once

#include "vectors.h"

namespace localsgd::LOCALSGD_ISA {

inline bool isFinite(const TrainState& state, size_t length) {
  return allFinite(state.weights, length) &&
         (!state.secondMoment || allFinite(state.secondMoment, length));
}

// Whether a step only adds a multiple of the gradient, so that the products can add it themselves.
inline bool isPlainStep(const Optimizer& optimizer, const TrainState& state, ParameterGroup group) {
  return !state.firstMoment && !state.anchor && !state.correction && !state.keptGradient &&
         (group.decay < 0 ? optimizer.weightDecay : group.decay) == 0;
}

inline bool isPlainStep(const Optimizer& optimizer, const TrainState& state, const Layer& layer) {
  return isPlainStep(optimizer, state, layer.weights) &&
         (!layer.bias ||
          (isPlainStep(optimizer, state, layer.biases) && layer.biases.rate == layer.weights.rate));
}

// Describes some floats of a transposed layer as one long row, weights and then biases, which is
// the form that OptimizerStep::apply takes.
inline Layer asOneRow(Layer layer, size_t begin, size_t end) {
  layer.inputs = layer.inputs * layer.pitch - static_cast<int>(begin);
  layer.outputs = 1;
  layer.offset += begin;
  layer.stride = end - begin;
  return layer;
}

class OptimizerStep {
 public:
  // `number` counts the steps from 1, for AdamW's bias correction.
  OptimizerStep(const Optimizer& optimizer, const TrainState& state, uint64_t number)
      : optimizer_(optimizer), state_(state) {
    if (optimizer.kind != OptimizerKind::adamw) return;
    const double count = static_cast<double>(number);
    firstCorrection_ = static_cast<float>(1 / (1 - __builtin_pow(optimizer.beta1, count)));
    secondCorrection_ =
        static_cast<float>(1 / __builtin_sqrt(1 - __builtin_pow(optimizer.beta2, count)));
  }

  // Steps some rows of a layer, each tensor at its own rate and decay. `gradient` starts at the
  // first of those rows.
  void apply(const Layer& layer, size_t firstRow, size_t rowCount, const float* gradient) const {
    const int inputs = layer.inputs;
    applyByLane(layer.weights, layer.biases, layer.offset + firstRow * layer.stride, rowCount,
                layer.stride, gradient, [=](size_t k) LOCALSGD_INLINE_LAMBDA {
                  return laneIndices() + static_cast<int32_t>(k) < inputs;
                });
  }

  // Steps `length` floats of one tensor, from `at` on. `gradient` starts at the first of them.
  void apply(const ParameterGroup& group, size_t at, size_t length, const float* gradient) const {
    applyByLane(group, group, at, 1, length, gradient,
                [](size_t) LOCALSGD_INLINE_LAMBDA { return Ints{}; });
  }

  // Does the work of Kernels::step, which describes the arguments.
  void applyToAll(const float* gradient, const FrozenBits* frozen, size_t length) const {
    constexpr ParameterGroup kTrainable{1, -1}, kFrozen{0, -1};
    applyByLane(kTrainable, kFrozen, 0, 1, length, gradient, [=](size_t k) LOCALSGD_INLINE_LAMBDA {
      const int32_t bits = frozen ? frozen[k / kPadding] >> k % kPadding : 0;
      return (laneBits() & bits) == 0;
    });
  }

 private:
  // Steps `rowCount` rows of `stride` floats from `at` on. One vector can hold floats of two
  // groups, so lanesOfMain(k) tells which lanes of the vector at column k belong to `main`.
  template <class LanesOfMain>
  LOCALSGD_INLINE void applyByLane(const ParameterGroup& main, const ParameterGroup& other,
                                   size_t at, size_t rowCount, size_t stride, const float* gradient,
                                   LanesOfMain lanesOfMain) const {
    const TrainState state = state_;
    if (state.keptGradient) {
      __builtin_memcpy(state.keptGradient + at, gradient, sizeof(float) * rowCount * stride);
      return;
    }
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
    const Floats mainRate = rateOf(main), mainDecay = decayOf(main);
    const Floats otherRate = rateOf(other), otherDecay = decayOf(other);

    for (size_t row = 0; row < rowCount; ++row) {
      for (size_t k = 0; k < stride; k += kLanes, at += kLanes, gradient += kLanes) {
        const Ints isMain = lanesOfMain(k);
        const Floats weight = load(state.weights + at);
        const Floats decay = (isMain ? mainDecay : otherDecay) * weight;
        Floats change = load(gradient);
        if (state.anchor) change += state.proximal * (weight - load(state.anchor + at));
        if (state.correction) change += load(state.correction + at);
        if (isAdam) {
          const Floats first = momentum * load(state.firstMoment + at) + firstGain * change;
          // This form avoids beta2 as a float, whose rounding error is large beside 1 − beta2.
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
        store(state.weights + at, weight - (isMain ? mainRate : otherRate) * change);
      }
    }
  }

  const Optimizer& optimizer_;
  const TrainState& state_;
  float firstCorrection_ = 1;
  float secondCorrection_ = 1;
};

inline bool step(const Optimizer& optimizer, const TrainState& state, const float* gradient,
                 const FrozenBits* frozen, size_t length) {
  OptimizerStep(optimizer, state, state.stepsTaken + 1).applyToAll(gradient, frozen, length);
  return isFinite(state, length);
}

}  // namespace localsgd::LOCALSGD_ISA
