// The part of Layout that places a graph: its tensors in a slot, and its values in a thread's
// arena.
#include <algorithm>
#include <map>

#include "layout.h"
#include "require.h"

namespace localsgd {
namespace {

// Offsets within one row's value must fit in 32 bits.
constexpr double kMaxValueSize = 0x7fff0000;
// A block's values should fit in a core's private cache.
constexpr size_t kCachedFloats = 1 << 18;

Value valueOf(const ValueSpec& shape, bool isPacked = false) {
  const size_t pitch = isPacked ? shape.channels : padded(shape.channels);
  require(shape.channels >= 1 && shape.height >= 1 && shape.width >= 1, "bad layer sizes");
  require(1.0 * pitch * shape.height * shape.width <= kMaxValueSize, "the model is too large");
  return {.channels = static_cast<int>(shape.channels),
          .height = static_cast<int>(shape.height),
          .width = static_cast<int>(shape.width),
          .pitch = static_cast<int>(pitch),
          .size = padded(pitch * shape.height * shape.width),
          .offset = 0,
          .errorOffset = 0,
          .hasErrors = false};
}

bool sharesTensors(const ModelSpec& model) {
  size_t uses = 0;
  for (const OperationSpec& spec : model.operations)
    uses += std::ranges::count_if(spec.tensors, [](const auto& row) { return row.has_value(); });
  return uses > model.tensors.size();
}

// Gives `op` the tensor that `owner` has placed.
void shareTensor(Operation& owner, Operation& op, TensorKind kind) {
  require(owner.kind == op.kind && owner.needs.tensors[kind] == op.needs.tensors[kind],
          "a tensor is used twice, in unlike ways");
  op.tensors[kind] = owner.tensors[kind];
  op.repeatsTensor[kind] = true;
  if (kind == kWeight) owner.needs.stepsWeight = op.needs.stepsWeight = false;
}

}  // namespace

void Layout::placeGraph(const ModelSpec& model, bool isSparse) {
  const auto& specs = model.operations;
  std::vector<Value> values = {valueOf(model.input)};
  for (const OperationSpec& spec : specs) {
    require(!spec.inputs.empty() && spec.inputs.size() <= 2,
            "an operation reads one or two values");
    for (const size_t input : spec.inputs)
      require(input < values.size(), "a value is read too early");
    require(spec.activation >= Activation::linear && spec.activation < Activation::count,
            "unknown activation");
    values.push_back(valueOf(spec.output));
  }
  const auto plan = [&](size_t index) {
    const OperationSpec& spec = specs[index];
    Operation op{};
    op.kind = spec.kind;
    op.site = spec.site;
    op.activation = spec.activation;
    op.slope = spec.slope;
    std::ranges::copy(spec.settings, op.settings);
    op.inputCount = static_cast<int>(spec.inputs.size());
    for (int i = 0; i < op.inputCount; ++i) op.inputs[i] = values[spec.inputs[i]];
    op.output = values[index + 1];
    const char* problem = model.planOperation(op, op.needs);
    require(!problem, problem);
    return op;
  };
  // A tensor's place may depend on its input's pitch, and a shared one has only one place.
  bool packsInput = !sharesTensors(model);
  for (size_t index = 0; index < specs.size(); ++index) {
    if (std::ranges::count(specs[index].inputs, 0) > 0)
      packsInput &= plan(index).needs.takesPackedInput;
  }
  values[0] = valueOf(model.input, packsInput);
  for (size_t index = 0; index < specs.size(); ++index) operations_.push_back(plan(index));
  require(values.back().height == 1 && values.back().width == 1, "a model's outputs must be flat");
  outputs_ = mostOutputs_ = values.back().channels;

  placeTensors(model, {kWeight, kBias});
  weightSize_ = slotSize_;
  placeTensors(model, {kRunningMean, kRunningVariance});
  placeValues(model, values);
  placeFeed(model, isSparse);
}

void Layout::placeTensors(const ModelSpec& model, std::initializer_list<TensorKind> kinds) {
  std::map<std::pair<size_t, TensorKind>, Operation*> owners;
  for (size_t index = 0; index < operations_.size(); ++index) {
    Operation& op = operations_[index];
    for (const TensorKind kind : kinds) {
      const auto& [sizes, strides, size] = op.needs.tensors[kind];
      const std::optional<size_t> row = model.operations[index].tensors[kind];
      require(row ? size > 0 : size == 0 || kind == kBias, "an operation has the wrong tensors");
      if (!row) continue;
      if (const auto [owner, isFirst] = owners.insert({{*row, kind}, &op}); !isFirst) {
        shareTensor(*owner->second, op, kind);
        continue;
      }
      require(slotSize_ + 1.0 * size <= kMaxCountable, "the model is too large");
      placeTensor(model, *row,
                  {slotSize_,
                   sizes[2],
                   sizes[3],
                   strides[2],
                   strides[3],
                   {},
                   sizes[1],
                   strides[1],
                   sizes[0],
                   strides[0]});
      require(kind <= kBias || tensors_[*row].isFrozen(), "a buffer cannot train");
      op.tensors[kind] = {slotSize_, size, tensors_[*row].group};
      slotSize_ += size;
    }
  }
}

void Layout::placeValues(const ModelSpec& model, std::vector<Value>& values) {
  const auto take = [&](size_t size) { return (scratch_.arenaPerRow += size) - size; };
  graph_.indicesOffset = take(kPadding);
  values[0].offset = take(values[0].size);
  for (size_t index = 0; index < operations_.size(); ++index) {
    Operation& op = operations_[index];
    Value& output = values[index + 1];
    output.offset = take(output.size);
    output.hasErrors = op.tensors[kWeight].group.rate != 0 || op.tensors[kBias].group.rate != 0;
    for (const size_t input : model.operations[index].inputs)
      output.hasErrors |= values[input].hasErrors;
    op.savedOffset = take(op.needs.saved);
    op.sumsOffset = take(op.activation == Activation::gelu ? output.size : 0);
    op.preparedOffset = scratch_.prepared;
    scratch_.prepared += op.needs.prepared;
    scratch_.workspace = std::max(scratch_.workspace, op.needs.workspace);
    graph_.needsWholeBatch |= op.needs.needsWholeBatch;
    graphWork_ += op.needs.work;
  }

  // A value's errors last from its last reader's backward pass to its own. Their memory then serves
  // another value, while it is still in cache.
  std::multimap<size_t, size_t> unused;
  std::vector<bool> isRead(values.size());
  values.back().errorOffset = take(values.back().size);
  isRead.back() = true;
  for (size_t index = operations_.size(); index-- > 0;) {
    Operation& op = operations_[index];
    require(isRead[index + 1], "a value is never read");
    for (int i = 0; i < op.inputCount; ++i) {
      const size_t input = model.operations[index].inputs[i];
      Value& value = values[input];
      op.clearsErrors[i] = value.hasErrors && !isRead[input];
      isRead[input] = true;
      if (op.clearsErrors[i]) {
        const auto found = unused.lower_bound(value.size);
        value.errorOffset =
            found == unused.end() ? take(value.size) : unused.extract(found).mapped();
      }
      op.inputs[i] = value;
    }
    op.output = values[index + 1];
    if (op.output.hasErrors) unused.emplace(op.output.size, op.output.errorOffset);
  }
  graph_.input = values[0];
  // Each block reads all weights again, so a model with many takes more rows at once.
  graph_.blockRows = static_cast<int>(std::clamp<size_t>(
      std::max(kCachedFloats, 2 * (slotSize_ + scratch_.prepared)) / scratch_.arenaPerRow, 1,
      kBlockRows));
}

void Layout::placeFeed(const ModelSpec& model, bool isSparse) {
  const FeedSpec& spec = model.feed;
  const Value image = valueOf(spec.image, true);
  const size_t features = spec.image.channels * spec.image.height * spec.image.width;
  const bool isFlat = model.input == ValueSpec{features, 1, 1};
  const bool hasPixels = !spec.pixelValues.empty();
  require(isFlat || model.input == spec.image, "the rows do not fit the model's input");
  require(spec.cropDown <= 1 << 16 && spec.cropAcross <= 1 << 16 &&
              (spec.cropDown == 0 || spec.cropAcross > 0) &&
              (spec.cropAcross == 0 || spec.blank.size() == spec.image.channels),
          "bad crop");
  require(!hasPixels || (!isSparse && spec.pixelValues.size() == 256 * spec.image.channels),
          "bad pixel values");
  blank_ = spec.blank;
  pixelValues_ = spec.pixelValues;
  row_ = {.features = features,
          .hasConstant = false,
          .stride = hasPixels ? features : padded(features),
          .weightPitch = isSparse,
          .suitsPixels = false,
          .isBytes = hasPixels};
  if (isSparse) scratch_.workspace = std::max(scratch_.workspace, row_.stride);
  graph_.operations = operations_.data();
  graph_.operationCount = static_cast<int>(operations_.size());
  graph_.feed = {.channels = image.channels,
                 .height = image.height,
                 .width = image.width,
                 .channelsLast = spec.channelsLast,
                 .isFlat = isFlat,
                 .cropDown = static_cast<int>(spec.cropDown),
                 .cropAcross = static_cast<int>(spec.cropAcross),
                 .flips = spec.flips,
                 .blank = blank_.data(),
                 .pixelValues = pixelValues_.data(),
                 .stride = row_.stride};
}

}  // namespace localsgd
