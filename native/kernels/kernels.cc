// This file is compiled once for each instruction set, with LOCALSGD_ISA as the namespace.
#include "quantize.h"
#include "train.h"
#include "vectors.h"

namespace localsgd::LOCALSGD_ISA {

#if defined(__aarch64__)
constexpr const char* kName = "neon";
#else
constexpr const char* kName = kLanes == 16 ? "avx512" : kLanes == 8 ? "avx2" : "baseline";
#endif

const Kernels kKernels = {kName,   train,           step,        score,
                          combine, squaredDistance, roundToHalf, quantize};

}  // namespace localsgd::LOCALSGD_ISA
