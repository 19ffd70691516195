// A model that is no plain stack of dense layers, as the engine hands it to the kernels. Like
// kernels.h, this holds plain data only.
//
// A value lies row after row, and within a row pixel after pixel, with the channels side by side.
// The channels are padded, and the padding of values and of their errors is always zero.
#pragma once

#include "kernels.h"

namespace localsgd {

constexpr int kMostSettings = 17;

// In the order of OPERATION_KINDS in ts/model/operations.ts.
enum class OperationKind : int32_t {
  dense,
  conv,
  maxPool,
  avgPool,
  flatten,
  add,
  concat,
  dropout,
  batchNorm,
  groupNorm,
  layerNorm,
  unflatten,
  tensor,
  slice,
  transpose,
  reduce,
  expand,
  multiply,
  matmul,
  map
};

// In the order of TENSOR_KINDS in ts/model/architecture.ts.
enum TensorKind { kWeight, kBias, kRunningMean, kRunningVariance, kTensorKinds };

struct Value {
  int channels, height, width;
  // The floats from one pixel to the next. It is a multiple of kPadding, except for a model's input
  // that is read only by operations which take it packed.
  int pitch;
  // The floats of one row, which are a multiple of kPadding.
  size_t size;
  // Times Scratch::arenaRows, these are where its values and its errors start in Scratch::arena.
  size_t offset, errorOffset;
  // Whether a tensor that trains comes before it.
  bool hasErrors;
};

// A stretch of a slot. Its size is 0 if the operation has no such tensor.
struct Tensor {
  size_t offset, size;
  ParameterGroup group;
};

// Where a tensor's values lie in its stretch. The axes are PyTorch's, with leading sizes of 1.
struct Placement {
  size_t sizes[4], strides[4];
  // The floats that it takes, which are a multiple of kPadding.
  size_t size;

  bool operator==(const Placement&) const = default;
};

// What an operation asks of the engine. Sizes are counts of floats.
struct Needs {
  Placement tensors[kTensorKinds];
  // For each row, what the backward pass needs beside the values.
  size_t saved;
  // Memory that lasts for one step. The CPU prepares weights there, and the GPU sums gradients.
  size_t prepared;
  // Memory that lasts for one call, and holds leftovers at its start.
  size_t workspace;
  // The cost of one row's forward pass, in multiply-adds.
  double work;
  bool takesPackedInput;
  // Whether all rows of a batch must pass through it at once.
  bool needsWholeBatch;
  // Whether it steps its own weight when the batch is a single block. The engine clears it if
  // another operation has that weight too.
  bool stepsWeight;
};

struct Operation {
  // An OperationKind, once it has been checked.
  int kind;
  // It tells this operation's random draws from those of any other.
  uint32_t site;
  Activation activation;
  float slope;
  double settings[kMostSettings];
  int inputCount;
  Value inputs[2], output;
  // Whether it is the first in the backward pass to add to an input's errors.
  bool clearsErrors[2];
  // Whether an earlier operation has that tensor too. Their gradients add up to one step.
  bool repeatsTensor[kTensorKinds];
  Tensor tensors[kTensorKinds];
  Needs needs;
  // These are places in the arena, as Value::offset is. Only `gelu` keeps its sums.
  size_t savedOffset, sumsOffset;
  size_t preparedOffset;
};

// How a stored row becomes the model's input.
struct Feed {
  int channels, height, width;
  bool channelsLast;
  // Whether the input is the row as it is stored, and no image.
  bool isFlat;
  // The padding of a training row's random crop, and whether the row is mirrored half of the time.
  int cropDown, cropAcross;
  bool flips;
  // Each channel's value in that padding.
  const float* blank;
  // For rows that are stored as bytes: each channel's 256 values.
  const float* pixelValues;
  // The floats or the bytes from one stored row to the next.
  size_t stride;
};

struct Graph {
  const Operation* operations;
  int operationCount;
  Value input;
  Feed feed;
  // The most rows that pass through the model at once, unless it needs a whole batch.
  int blockRows;
  bool needsWholeBatch;
  // Where the indices of a block's rows lie in the arena.
  size_t indicesOffset;
};

// Gives null and fills in `needs`, or gives what is wrong with the operation. Only its kind, its
// settings and the shapes and pitches of its values are set.
using PlanOperation = const char* (*)(const Operation&, Needs& needs);

// The answer is the same for every instruction set.
namespace baseline {
const char* planOperation(const Operation&, Needs& needs);
}

}  // namespace localsgd
