#include "dispatch.h"

#include <stdexcept>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace localsgd {
namespace {

#if defined(__x86_64__)
bool hasAll(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

void addWideKernels(std::vector<const Kernels*>& kernels) {
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !hasAll(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return;
  // The operating system must also save the wide registers when it switches threads.
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  unsigned savedState = 0;
  __asm__("xgetbv" : "=a"(savedState), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return;
  if (!hasAll(savedState, kYmmState) || !hasAll(b, bit_AVX2)) return;
  if (hasAll(savedState, kZmmState) &&
      hasAll(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL)) {
    kernels.push_back(&avx512::kKernels);
  }
  kernels.push_back(&avx2::kKernels);
}
#endif

}  // namespace

std::vector<const Kernels*> supportedKernels() {
  std::vector<const Kernels*> kernels;
#if defined(__x86_64__)
  addWideKernels(kernels);
#endif
  kernels.push_back(&baseline::kKernels);
  return kernels;
}

const Kernels& kernelsNamed(std::string_view name) {
  for (const Kernels* kernels : supportedKernels()) {
    if (name == kernels->name) return *kernels;
  }
  throw std::invalid_argument("this machine cannot run the instruction set " + std::string(name));
}

}  // namespace localsgd
