// The list of operations.
#pragma once

#include "../ops/add.h"
#include "../ops/avg_pool.h"
#include "../ops/batch_norm.h"
#include "../ops/concat.h"
#include "../ops/conv.h"
#include "../ops/dense.h"
#include "../ops/dropout.h"
#include "../ops/expand.h"
#include "../ops/flatten.h"
#include "../ops/group_norm.h"
#include "../ops/layer_norm.h"
#include "../ops/map.h"
#include "../ops/matmul.h"
#include "../ops/max_pool.h"
#include "../ops/multiply.h"
#include "../ops/reduce.h"
#include "../ops/slice.h"
#include "../ops/tensor.h"
#include "../ops/transpose.h"
#include "../ops/unflatten.h"

namespace localsgd::LOCALSGD_ISA {

struct OperationKernels {
  void (*plan)(const Operation&, Needs&);
  void (*prepare)(const Operation&, const Pass&);
  void (*forward)(const Operation&, const Pass&);
  void (*backward)(const Operation&, const Pass&);
  TakesWhole takesWhole = TakesWhole::never;
};

template <class Kind>
constexpr OperationKernels kernelsOf() {
  OperationKernels kernels{Kind::plan, nullptr, Kind::forward, Kind::backward};
  if constexpr (requires(const Operation& op, const Pass& pass) { Kind::prepare(op, pass); })
    kernels.prepare = Kind::prepare;
  if constexpr (requires { Kind::kTakesWhole; }) kernels.takesWhole = Kind::kTakesWhole;
  return kernels;
}

// In the order of OperationKind.
constexpr OperationKernels kOperations[] = {
    kernelsOf<Dense>(),       kernelsOf<Conv>(),      kernelsOf<MaxPool>(),
    kernelsOf<AvgPool>(),     kernelsOf<Flatten>(),   kernelsOf<Add>(),
    kernelsOf<Concat>(),      kernelsOf<Dropout>(),   kernelsOf<BatchNorm>(),
    kernelsOf<GroupNorm>(),   kernelsOf<LayerNorm>(), kernelsOf<Unflatten>(),
    kernelsOf<TensorValue>(), kernelsOf<Slice>(),     kernelsOf<Transpose>(),
    kernelsOf<Reduce>(),      kernelsOf<Expand>(),    kernelsOf<Multiply>(),
    kernelsOf<Matmul>(),      kernelsOf<Map>()};

}  // namespace localsgd::LOCALSGD_ISA
