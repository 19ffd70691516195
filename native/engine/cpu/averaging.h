#pragma once

#include "../../kernels/kernels.h"
#include "../machine/thread_pool.h"

namespace localsgd {

// Streaming one element of one vector costs as much as this many multiply-adds.
constexpr double kWorkPerElement = 4;

// Computes one combination of vectors of `length` floats. Long ones are shared among the threads.
void combineByRange(const Kernels& kernels, ThreadPool& pool, const Combination& combination,
                    size_t length);

}  // namespace localsgd
