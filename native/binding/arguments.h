// Checked conversions from JavaScript values. A view lasts only until JavaScript runs again, since
// a getter could detach its buffer.
#pragma once

#include <napi.h>

#include <span>
#include <type_traits>
#include <vector>

#include "../engine/require.h"
#include "../kernels/kernels.h"

namespace localsgd {

template <class Element>
std::span<Element> viewOf(const Napi::Value& value) {
  constexpr napi_typedarray_type kType = std::is_same_v<Element, float>     ? napi_float32_array
                                         : std::is_same_v<Element, double>  ? napi_float64_array
                                         : std::is_same_v<Element, uint8_t> ? napi_uint8_array
                                                                            : napi_int32_array;
  napi_typedarray_type type = napi_int8_array;
  size_t length = 0;
  void* data = nullptr;
  require(value.IsTypedArray() &&
              napi_get_typedarray_info(value.Env(), value, &type, &length, &data, nullptr,
                                       nullptr) == napi_ok &&
              type == kType,
          "expected a typed array of another kind");
  return {static_cast<Element*>(data), length};
}

// Reading an element can run a getter, so call this before any view is taken.
inline std::vector<Napi::Value> itemsOf(const Napi::Value& value) {
  require(value.IsArray(), "expected an array of vectors");
  const auto list = value.As<Napi::Array>();
  std::vector<Napi::Value> items;
  for (uint32_t i = 0; i < list.Length(); ++i) items.push_back(list[i]);
  return items;
}

inline uint32_t wholeNumber(double number, uint32_t most = INT32_MAX) {
  require(number >= 0 && number <= most && number == static_cast<uint32_t>(number),
          "expected a whole number in range");
  return static_cast<uint32_t>(number);
}

inline uint32_t wholeNumber(const Napi::Value& value, uint32_t most = INT32_MAX) {
  return wholeNumber(value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : -1, most);
}

inline RandomKey readKey(const Napi::Value& value) {
  require(value.IsObject(), "expected a key");
  const auto key = value.As<Napi::Object>();
  return {wholeNumber(key.Get("low"), UINT32_MAX), wholeNumber(key.Get("high"), UINT32_MAX)};
}

inline std::string text(const Napi::Value& value) {
  require(value.IsString(), "expected a string");
  return value.As<Napi::String>();
}

}  // namespace localsgd
