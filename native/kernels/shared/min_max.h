// std::min and std::max, for the CPU's kernels and the GPU's. The CPU's may call no inline function
// from outside their own namespace; see kernels.h.
#pragma once

namespace localsgd::LOCALSGD_ISA {

template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace localsgd::LOCALSGD_ISA
