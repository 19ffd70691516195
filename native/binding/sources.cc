#include "sources.h"

#include "arguments.h"

namespace localsgd {
namespace {

Napi::Object objectOf(const Napi::Value& value) {
  require(value.IsObject(), "expected an object");
  return value.As<Napi::Object>();
}

template <class Element>
std::vector<Element> copyOf(const Napi::Value& value) {
  const auto view = viewOf<Element>(value);
  return {view.begin(), view.end()};
}

size_t byteCount(const Napi::Value& value) {
  const double count = value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : -1;
  require(count >= 0 && count <= 0x1p53, "expected a count of bytes");
  return static_cast<size_t>(count);
}

RegionSpec readRegion(const Napi::Value& value) {
  if (!value.IsArray()) {
    const Napi::Object from = objectOf(value);
    return {text(from["path"]), text(from["version"]), byteCount(from["offset"]),
            byteCount(from["size"])};
  }
  const auto blocks = itemsOf(value);
  RegionSpec region;
  for (const Napi::Value& block : blocks) region.size += viewOf<uint8_t>(block).size();
  region.copy.reserve(region.size);
  for (const Napi::Value& block : blocks) {
    const auto bytes = viewOf<uint8_t>(block);
    region.copy.insert(region.copy.end(), bytes.begin(), bytes.end());
  }
  return region;
}

SourceSpec readSource(const Napi::Object& from) {
  SourceSpec spec{wholeNumber(from["rowCount"]), readRegion(from["cells"]),
                  from["isCold"].ToBoolean()};
  if (from.Has("starts")) {
    spec.starts = copyOf<double>(from["starts"]);
    spec.indices = readRegion(from["indices"]);
    spec.firstIndex = wholeNumber(from["firstIndex"]);
    return spec;
  }
  spec.type = static_cast<CellType>(wholeNumber(from["type"]));
  spec.width = wholeNumber(from["width"]);
  spec.hasGaps = from["hasGaps"].ToBoolean();
  spec.offsets = copyOf<int32_t>(from["offsets"]);
  spec.inputs = copyOf<int32_t>(from["inputs"]);
  spec.fills = copyOf<double>(from["fills"]);
  spec.means = copyOf<double>(from["means"]);
  spec.scales = copyOf<double>(from["scales"]);
  for (const Napi::Value& item : itemsOf(from["oneHots"])) {
    const Napi::Object column = objectOf(item);
    spec.oneHots.push_back({wholeNumber(column["offset"]), wholeNumber(column["input"]),
                            wholeNumber(column["count"]), copyOf<double>(column["cells"]),
                            copyOf<int32_t>(column["categories"])});
  }
  return spec;
}

}  // namespace

std::vector<SourceSpec> readSources(const Napi::Value& list) {
  std::vector<SourceSpec> sources;
  for (const Napi::Value& item : itemsOf(list)) sources.push_back(readSource(objectOf(item)));
  return sources;
}

}  // namespace localsgd
