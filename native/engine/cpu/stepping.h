#pragma once

#include "../../kernels/kernels.h"
#include "../machine/thread_pool.h"

namespace localsgd {

// Takes one optimizer step on vectors of any length and alignment, shared among threads where they
// are long. Returns whether the weights and the optimizer's state are still finite.
bool stepByRange(const Kernels& kernels, ThreadPool& pool, const Optimizer& optimizer,
                 const TrainState& state, const float* gradient, size_t length);

}  // namespace localsgd
