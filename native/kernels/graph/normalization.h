// What the norms share. Each takes the mean and the variance over some pixels and over each group
// of neighbouring channels. The first setting of every norm is its epsilon.
#pragma once

#include "pass.h"

namespace localsgd::LOCALSGD_ISA {

inline void planNorm(const Operation& op, Needs& needs) {
  needs.tensors[kWeight] = needs.tensors[kBias] = vectorOf(op.output.channels);
  // A row keeps its statistics, and its part of the gradient.
  needs.saved = 4 * size_t(op.output.pitch);
  needs.workspace = 2 * size_t(op.output.pitch);
  needs.work = 48.0 * op.output.size;
}

// The pixels from the start of one row on, with their statistics, which are kept with that row.
class Normalization {
 public:
  Normalization(const Operation& op, const Pass& pass, size_t row, size_t pixels, int groupSize)
      : inputs(pass.values(op.inputs[0], row)),
        means(pass.saved(op, row)),
        scales(means + op.output.pitch),
        op_(op),
        pass_(pass),
        row_(row),
        pixels_(pixels),
        pitch_(op.output.pitch),
        channels_(op.output.channels),
        groupSize_(groupSize) {}

  const float* const inputs;
  // These have an entry for each channel, and zeros in their padding. The scales hold the variances
  // between `measure` and `invert`, and then 1 / √(variance + epsilon).
  float* const means;
  float* const scales;

  void measure() const {
    sumChannels(means, [&](size_t at, int) LOCALSGD_INLINE_LAMBDA { return load(inputs + at); });
    averageGroups(means);
    const float* outputs = pass_.values(op_.output, row_);
    sumChannels(scales, [&](size_t at, int c) LOCALSGD_INLINE_LAMBDA {
      prefetch(outputs + at);
      const Floats deviation = load(inputs + at) - load(means + c);
      return deviation * deviation;
    });
    averageGroups(scales);
  }

  void invert() const {
    const float epsilon = static_cast<float>(op_.settings[0]);
    for (int c = 0; c < channels_; c += kLanes) {
      // Rounding in an average can leave a running variance just below zero.
      const Floats variance = load(scales + c) < 0 ? Floats{} : load(scales + c);
      store(scales + c, firstLanes(1.0f / squareRoot(variance + epsilon), channels_ - c));
    }
  }

  LOCALSGD_INLINE Floats normalized(size_t at, int c) const {
    return (load(inputs + at) - load(means + c)) * load(scales + c);
  }

  // The output, for a weight and a bias with an entry for each channel.
  void apply() const {
    const float *weight = pass_.tensor(op_, kWeight), *bias = pass_.tensor(op_, kBias);
    const size_t end = pixels_ * pitch_, pitch = pitch_;
    const float* const from = inputs;
    float* outputs = pass_.values(op_.output, row_);
    for (int c = 0; c < channels_; c += kLanes) {
      const Floats mean = load(means + c), gain = load(scales + c) * load(weight + c);
      const Floats shift = bias ? load(bias + c) : Floats{};
      for (size_t at = c; at < end; at += pitch)
        store(outputs + at, (load(from + at) - mean) * gain + shift);
    }
  }

  // The backward pass of `apply`, up to `addGradient`.
  void passErrorsDown() const {
    const float* errors = pass_.errors(op_.output, row_);
    const float* weight = pass_.tensor(op_, kWeight);
    float *plain = pass_.workspace, *along = plain + pitch_;
    sumErrors([=](size_t at, int) LOCALSGD_INLINE_LAMBDA { return load(errors + at); });
    copy(means + 2 * pitch_, plain, 2 * pitch_);
    for (int c = 0; c < channels_; c += kLanes) {
      store(plain + c, load(plain + c) * load(weight + c));
      store(along + c, load(along + c) * load(weight + c));
    }
    addErrors([=](size_t at, int c)
                  LOCALSGD_INLINE_LAMBDA { return load(errors + at) * load(weight + c); });
  }

  void addGradient() const {
    float *weightGradient = pass_.gradient(op_, kWeight),
          *biasGradient = pass_.gradient(op_, kBias);
    for (int c = 0; c < channels_; c += kLanes) {
      if (biasGradient) addTo(biasGradient + c, load(means + 2 * pitch_ + c));
      if (weightGradient) addTo(weightGradient + c, load(means + 3 * pitch_ + c));
    }
  }

  // Leaves two sums for each channel in the workspace: of errorAt(at, c), and of that times the
  // normalized input.
  template <class ErrorAt>
  LOCALSGD_INLINE void sumErrors(ErrorAt errorAt) const {
    float* sums = pass_.workspace;
    sumChannels(sums, [&](size_t at, int c) LOCALSGD_INLINE_LAMBDA {
      prefetch(inputs + at);
      return errorAt(at, c);
    });
    sumChannels(sums + pitch_, [&](size_t at, int c) LOCALSGD_INLINE_LAMBDA {
      return errorAt(at, c) * normalized(at, c);
    });
  }

  // From the errors of the normalized inputs and those sums of them, adds to the input's errors.
  template <class ErrorAt>
  LOCALSGD_INLINE void addErrors(ErrorAt errorAt) const {
    if (!op_.inputs[0].hasErrors) return;
    float *plain = pass_.workspace, *along = plain + pitch_;
    averageGroups(plain);
    averageGroups(along);
    const size_t end = pixels_ * pitch_, pitch = pitch_;
    const float* const from = inputs;
    float* below = pass_.errors(op_.inputs[0], row_);
    for (int c = 0; c < channels_; c += kLanes) {
      const Floats mean = load(means + c), scale = load(scales + c);
      const Floats shift = load(plain + c), slope = load(along + c) * scale;
      for (size_t at = c; at < end; at += pitch)
        addTo(below + at, scale * (errorAt(at, c) - shift - (load(from + at) - mean) * slope));
    }
  }

 private:
  template <class Term>
  LOCALSGD_INLINE void sumChannels(float* sums, Term term) const {
    for (int c = 0; c < channels_; c += kLanes) {
      store(sums + c, sumOver(pixels_, pitch_,
                              [&](size_t at) LOCALSGD_INLINE_LAMBDA { return term(at + c, c); }));
    }
  }

  // Replaces each channel's sum over the pixels by the mean of its group.
  void averageGroups(float* sums) const {
    const double share = 1 / (static_cast<double>(pixels_) * groupSize_);
    for (int first = 0; first < channels_; first += groupSize_) {
      double total = 0;
      for (int c = first; c < first + groupSize_; ++c) total += sums[c];
      for (int c = first; c < first + groupSize_; ++c) sums[c] = static_cast<float>(total * share);
    }
  }

  const Operation& op_;
  const Pass& pass_;
  const size_t row_, pixels_, pitch_;
  const int channels_, groupSize_;
};

}  // namespace localsgd::LOCALSGD_ISA
