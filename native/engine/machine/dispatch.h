#pragma once

#include <string_view>
#include <vector>

#include "../../kernels/kernels.h"

namespace localsgd {

// Returns the kernels that this processor and its operating system can run, fastest first.
std::vector<const Kernels*> supportedKernels();

// Throws if this machine cannot run the named instruction set.
const Kernels& kernelsNamed(std::string_view name);

}  // namespace localsgd
