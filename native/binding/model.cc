#include "model.h"

#include "arguments.h"

namespace localsgd {
namespace {

// The numbers in each record of NativeModel and NativeLayout in ts/backend/addon.ts.
constexpr size_t kTensorFields = 3, kLayerFields = 5, kPlacedFields = 5;

// Unlike wholeNumber, this takes sizes that are too large to train, for Layout to measure.
size_t sizeFrom(double number) {
  require(number >= 0 && number <= 0x1p53 && number == static_cast<size_t>(number),
          "expected a whole number in range");
  return static_cast<size_t>(number);
}

// Calls read(fields) on each record of `size` numbers, and collects the results.
template <class Read>
auto readRecords(const Napi::Value& array, size_t size, Read read) {
  const auto numbers = viewOf<double>(array);
  require(numbers.size() % size == 0, "a table ends within a record");
  std::vector<decltype(read(numbers.data()))> records;
  records.reserve(numbers.size() / size);
  for (size_t at = 0; at < numbers.size(); at += size) records.push_back(read(&numbers[at]));
  return records;
}

TensorSpec readTensor(const double* fields) {
  return {sizeFrom(fields[0]), {static_cast<float>(fields[1]), static_cast<float>(fields[2])}};
}

LayerSpec readLayer(const double* fields) {
  const double bias = fields[4];
  return {sizeFrom(fields[0]), sizeFrom(fields[1]), static_cast<Activation>(wholeNumber(fields[2])),
          sizeFrom(fields[3]), bias == -1 ? std::nullopt : std::optional(sizeFrom(bias))};
}

}  // namespace

ModelSpec readModel(const Napi::Object& from) {
  return {readRecords(from["tensors"], kTensorFields, readTensor),
          readRecords(from["layers"], kLayerFields, readLayer)};
}

Napi::Value layOut(const Napi::CallbackInfo& info) {
  require(info[0].IsObject(), "expected a model");
  const auto from = info[0].As<Napi::Object>();
  const ModelSpec model = readModel(from);
  const Layout layout(model, from["isSparse"].ToBoolean());

  auto tensors = Napi::Float64Array::New(info.Env(), kPlacedFields * layout.tensors().size());
  double* next = tensors.Data();
  for (const PlacedTensor& each : layout.tensors()) {
    for (const size_t field :
         {each.offset, each.rows, each.columns, each.rowStride, each.columnStride}) {
      *next++ = static_cast<double>(field);
    }
  }
  auto result = Napi::Object::New(info.Env());
  result["tensors"] = tensors;
  result["slotSize"] = static_cast<double>(layout.slotSize());
  result["inputStride"] = static_cast<double>(layout.row().stride);
  result["hasConstantInput"] = layout.row().hasConstant;
  result["activationsPerRow"] = static_cast<double>(layout.activationsPerRow());
  return result;
}

}  // namespace localsgd
