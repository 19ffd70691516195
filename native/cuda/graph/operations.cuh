// The list of operations.
//
// An operation is a struct with `plan`, which fills in its Needs, and with `forward` and
// `backward`, which launch its kernels. `forward` writes all of its output through storeOutput.
// `backward` passes all errors of each input that has them through addErrors. If it has tensors, it
// writes the slices of their gradients that `slicesOf` describes.
#pragma once

#include "../ops/add.cuh"
#include "../ops/avg_pool.cuh"
#include "../ops/batch_norm.cuh"
#include "../ops/concat.cuh"
#include "../ops/conv.cuh"
#include "../ops/dense.cuh"
#include "../ops/dropout.cuh"
#include "../ops/expand.cuh"
#include "../ops/flatten.cuh"
#include "../ops/group_norm.cuh"
#include "../ops/layer_norm.cuh"
#include "../ops/map.cuh"
#include "../ops/matmul.cuh"
#include "../ops/max_pool.cuh"
#include "../ops/multiply.cuh"
#include "../ops/reduce.cuh"
#include "../ops/slice.cuh"
#include "../ops/tensor.cuh"
#include "../ops/transpose.cuh"
#include "../ops/unflatten.cuh"

namespace localsgd::cuda {

struct OperationKernels {
  void (*plan)(const Operation&, Needs&);
  void (*forward)(const Launcher&, const DeviceOperation&);
  void (*backward)(const Launcher&, const DeviceOperation&);
  Slices (*slicesOf)(const Operation&, TensorKind);
};

template <class Kind>
OperationKernels kernelsOf() {
  OperationKernels kernels{Kind::plan, Kind::forward, Kind::backward, nullptr};
  if constexpr (requires { &Kind::slicesOf; }) kernels.slicesOf = Kind::slicesOf;
  return kernels;
}

inline OperationKernels kernelsOf(const Operation& op) {
  // The switch has no default, so that the compiler warns of a kind that is missing.
  switch (static_cast<OperationKind>(op.kind)) {
    case OperationKind::dense:
      return kernelsOf<Dense>();
    case OperationKind::conv:
      return kernelsOf<Conv>();
    case OperationKind::maxPool:
      return kernelsOf<MaxPool>();
    case OperationKind::avgPool:
      return kernelsOf<AvgPool>();
    case OperationKind::flatten:
      return kernelsOf<Flatten>();
    case OperationKind::add:
      return kernelsOf<Add>();
    case OperationKind::concat:
      return kernelsOf<Concat>();
    case OperationKind::dropout:
      return kernelsOf<Dropout>();
    case OperationKind::batchNorm:
      return kernelsOf<BatchNorm>();
    case OperationKind::groupNorm:
      return kernelsOf<GroupNorm>();
    case OperationKind::layerNorm:
      return kernelsOf<LayerNorm>();
    case OperationKind::unflatten:
      return kernelsOf<Unflatten>();
    case OperationKind::tensor:
      return kernelsOf<TensorValue>();
    case OperationKind::slice:
      return kernelsOf<Slice>();
    case OperationKind::transpose:
      return kernelsOf<Transpose>();
    case OperationKind::reduce:
      return kernelsOf<Reduce>();
    case OperationKind::expand:
      return kernelsOf<Expand>();
    case OperationKind::multiply:
      return kernelsOf<Multiply>();
    case OperationKind::matmul:
      return kernelsOf<Matmul>();
    case OperationKind::map:
      return kernelsOf<Map>();
  }
  return {};
}

}  // namespace localsgd::cuda
