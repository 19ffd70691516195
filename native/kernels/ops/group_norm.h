// Group normalization (Wu and He, 2018). Its settings are epsilon and the number of groups.
#pragma once

#include "../graph/normalization.h"

namespace localsgd::LOCALSGD_ISA {

struct GroupNorm {
  static constexpr TakesWhole kTakesWhole = TakesWhole::backward;

  static void plan(const Operation& op, Needs& needs) { planNorm(op, needs); }

  static void forward(const Operation& op, const Pass& pass) {
    for (size_t row = 0; row < pass.rows; ++row) {
      const Normalization norm = over(op, pass, row);
      norm.measure();
      norm.invert();
      norm.apply();
    }
  }

  static void backward(const Operation& op, const Pass& pass) {
    pass.shareRows(op.needs.work, [&](const Pass& some) {
      for (size_t row = 0; row < some.rows; ++row) over(op, some, row).passErrorsDown();
    });
    for (size_t row = 0; row < pass.rows; ++row) over(op, pass, row).addGradient();
  }

 private:
  static Normalization over(const Operation& op, const Pass& pass, size_t row) {
    return Normalization(op, pass, row, pixelsOf(op.output),
                         op.output.channels / static_cast<int>(op.settings[1]));
  }
};

}  // namespace localsgd::LOCALSGD_ISA
