// Batch normalization (Ioffe and Szegedy, 2015). Its settings are epsilon and the momentum.
#pragma once

#include "../graph/normalization.h"

namespace localsgd::LOCALSGD_ISA {

struct BatchNorm {
  static constexpr TakesWhole kTakesWhole = TakesWhole::always;

  static void plan(const Operation& op, Needs& needs) {
    needs.tensors[kRunningMean] = needs.tensors[kRunningVariance] = vectorOf(op.output.channels);
    needs.needsWholeBatch = true;
    planNorm(op, needs);
  }

  static void forward(const Operation& op, const Pass& pass) {
    const Normalization norm = over(op, pass);
    if (pass.training) {
      norm.measure();
      if (!pass.training->phase.state.keptGradient) track(op, pass, norm);
    } else {
      copy(norm.means, pass.tensor(op, kRunningMean), op.output.pitch);
      copy(norm.scales, pass.tensor(op, kRunningVariance), op.output.pitch);
    }
    norm.invert();
    norm.apply();
  }

  static void backward(const Operation& op, const Pass& pass) {
    const Normalization norm = over(op, pass);
    norm.passErrorsDown();
    norm.addGradient();
  }

 private:
  static Normalization over(const Operation& op, const Pass& pass) {
    return Normalization(op, pass, 0, pass.rows * pixelsOf(op.output), 1);
  }

  // As in PyTorch, the running variance is the unbiased one.
  static void track(const Operation& op, const Pass& pass, const Normalization& norm) {
    const double momentum = op.settings[1], count = pass.rows * pixelsOf(op.output);
    const double unbiased = count / greater(count - 1, 1.0);
    float* weights = pass.training->phase.state.weights;
    float* means = weights + op.tensors[kRunningMean].offset;
    float* variances = weights + op.tensors[kRunningVariance].offset;
    for (int c = 0; c < op.output.channels; ++c) {
      means[c] = static_cast<float>((1 - momentum) * means[c] + momentum * norm.means[c]);
      variances[c] =
          static_cast<float>((1 - momentum) * variances[c] + momentum * unbiased * norm.scales[c]);
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
