#pragma once

#include "../../kernels/kernels.h"
#include "../machine/thread_pool.h"

namespace localsgd {

// The pool's measure of the work in streaming one element of one vector.
constexpr double kWorkPerElement = 4;

// One combination of vectors of `length` floats, split by range when they are long.
void combineByRange(const Kernels& kernels, ThreadPool& pool, const Combination& combination,
                    size_t length);

}  // namespace localsgd
