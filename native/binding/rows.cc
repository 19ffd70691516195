#include "rows.h"

#include "../rows/columns.h"
#include "../rows/number_lines.h"
#include "arguments.h"

namespace localsgd::binding {
namespace {

template <class Cell>
std::vector<std::span<Cell>> viewsOf(const std::vector<Napi::Value>& arrays) {
  std::vector<std::span<Cell>> views;
  for (const Napi::Value& array : arrays) views.push_back(viewOf<Cell>(array));
  return views;
}

// Calls use(selection) with the first five arguments, whose blocks hold bytes, floats or doubles.
template <class Use>
auto withSelection(const Napi::CallbackInfo& info, Use use) {
  const auto blocks = itemsOf(info[0]);
  const auto as = [&]<class Cell>(Cell) {
    return use(Selection<Cell>{viewsOf<Cell>(blocks), wholeNumber(info[1]), wholeNumber(info[2]),
                               viewOf<int32_t>(info[3]), viewOf<int32_t>(info[4])});
  };
  require(!blocks.empty() && blocks[0].IsTypedArray(), "expected blocks");
  const napi_typedarray_type type = blocks[0].As<Napi::TypedArray>().TypedArrayType();
  return type == napi_uint8_array ? as(uint8_t{}) : type == napi_float32_array ? as(0.0f) : as(0.0);
}

}  // namespace

Napi::Value countLines(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), localsgd::countLines(viewOf<uint8_t>(info[0])));
}

Napi::Value takeNumberLines(const Napi::CallbackInfo& info, ThreadPool& pool) {
  const auto blocks = viewsOf<double>(itemsOf(info[6]));
  const LineFormat format{static_cast<uint8_t>(wholeNumber(info[1], 127)), info[2].ToBoolean(),
                          info[3].ToBoolean(), viewOf<int32_t>(info[4]), viewOf<double>(info[5])};
  const auto [lines, bytes] = localsgd::takeNumberLines(pool, viewOf<uint8_t>(info[0]), format,
                                                        {blocks, wholeNumber(info[7])});
  auto taken = Napi::Object::New(info.Env());
  taken["lines"] = static_cast<double>(lines);
  taken["bytes"] = static_cast<double>(bytes);
  return taken;
}

Napi::Value sumColumns(const Napi::CallbackInfo& info, const Kernels& kernels) {
  withSelection(info, [&](const auto& from) {
    localsgd::sumColumns(kernels, from, viewOf<double>(info[5]), info[6].ToBoolean(),
                         viewOf<double>(info[7]), viewOf<double>(info[8]));
  });
  return info.Env().Undefined();
}

Napi::Value scaleRows(const Napi::CallbackInfo& info, ThreadPool& pool) {
  const bool allFit = withSelection(info, [&](const auto& from) {
    const ColumnScaling scaling{viewOf<int32_t>(info[5]), viewOf<double>(info[6]),
                                viewOf<double>(info[7]), viewOf<double>(info[8])};
    return localsgd::scaleRows(pool, from, scaling, viewOf<float>(info[9]));
  });
  return Napi::Boolean::New(info.Env(), allFit);
}

}  // namespace localsgd::binding
