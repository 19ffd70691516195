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

// These are in graph.cc.
bool trainGraph(const Model&, const Rows&, const LocalPhase&, const Scratch&);
Score scoreGraph(const Model&, const Rows&, const float*, size_t, size_t, const Scratch&);
void predictGraph(const Model&, const Rows&, const float*, size_t, size_t, const Scratch&, float*);

// These are in elementwise.cc.
double calculate(Function, double, double, double);
void draw(Distribution, RandomKey, uint32_t, size_t, size_t, float*);
void drawSecretly(const SecretKey&, size_t, size_t, float*);
void map(const Mapping&, size_t, size_t);
double dot(const float*, const float*, size_t);

// This is in robust.cc.
extern const RobustKernels kRobustKernels;

// This is in row_source.cc.
extern const SourceKernels kSourceKernels;

const Kernels kKernels = {kName,           kLanes,      train,        step,         score,
                          predict,         trainGraph,  scoreGraph,   predictGraph, combine,
                          calculate,       draw,        drawSecretly, map,          dot,
                          squaredDistance, roundToHalf, quantize,     shuffledRows, &kRobustKernels,
                          &kSourceKernels};

}  // namespace localsgd::LOCALSGD_ISA
