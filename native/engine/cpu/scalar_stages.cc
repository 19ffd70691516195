// The stages that work on scalars alone. They are too cheap to share among threads.
#include <algorithm>
#include <cmath>

#include "executor.h"

namespace localsgd {

void Executor::execute(const AssignStage& stage, const Plan&, Outcome&) {
  std::ranges::copy(stage.values, store_.scalars() + stage.first);
}

void Executor::execute(const CalculateStage& stage, const Plan&, Outcome&) {
  double* scalars = store_.scalars();
  for (uint32_t i = 0; i < stage.nodeCount; ++i) {
    const uint32_t node = stage.nodes.at(i, 0);
    const auto argument = [&](int index) {
      const Operand& operand = stage.arguments[index];
      return operand.isPresent() ? scalars[operand.at(i, node)] : 0;
    };
    scalars[stage.target.at(i, node)] =
        kernels_.calculate(stage.function, argument(0), argument(1), argument(2));
  }
}

void Executor::execute(const ReduceStage& stage, const Plan&, Outcome&) {
  double* scalars = store_.scalars();
  const bool isSum = stage.kind == ReductionKind::sum, isMin = stage.kind == ReductionKind::min;
  const Function extreme = isMin ? Function::min : Function::max;
  for (const auto& [sources, coefficients, target] : stage.reductions) {
    double result = isSum ? 0 : isMin ? HUGE_VAL : -HUGE_VAL;
    for (size_t i = 0; i < sources.size(); ++i) {
      const double term = coefficients[i] * scalars[sources[i]];
      result = isSum ? result + term : kernels_.calculate(extreme, result, term, 0);
    }
    scalars[target] = result;
  }
}

}  // namespace localsgd
