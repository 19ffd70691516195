// Helpers for checking what comes from JavaScript. A failed check reaches it as an exception.
#pragma once

#include <cstddef>
#include <stdexcept>

namespace localsgd {

inline void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

inline bool rangeFits(size_t first, size_t count, size_t size) {
  return first <= size && count <= size - first;
}

}  // namespace localsgd
