// What the binding sees of the cuda backend; it needs none of CUDA's headers.
#pragma once

#include <memory>
#include <string>

#include "../../engine/backend.h"

namespace localsgd::cuda {

struct DeviceFacts {
  std::string name;
  size_t memoryBytes;
  int multiprocessors;
  size_t sharedBytesPerBlock;
};

// Describes the first visible GPU. Throws the cause and the cure if there is none that can run the
// kernels.
DeviceFacts findDevice();

// With `onlyTiles`, no model is kept in shared memory. That changes no result.
std::unique_ptr<Backend> openDevice(StoreSpec spec, bool onlyTiles);

// Returns the bytes read and written a second by the device's own copy, against which the benchmark
// measures averaging.
double measureCopyRate(size_t bytes, int repeats);

}  // namespace localsgd::cuda
