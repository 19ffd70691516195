// Makes the mistake that its argument names, to show that the emulator catches it; see
// test/cuda/emulator.test.js. With "none" it runs the same kernel as it should be written.
#include <cstdio>
#include <string_view>

#include "../../cuda/host/device.h"
#include "../../cuda/portable.cuh"

namespace localsgd::cuda {
namespace {

constexpr unsigned kThreads = 64;

enum class Flaw { none, noBarrier, splitBarrier, splitShuffle, misalignment };

// Each thread takes the index of its opposite, and adds its neighbour's.
__global__ void mirror(float* out, Flaw flaw) {
  float* const shared = sharedMemory<float>();
  shared[threadIdx.x] = static_cast<float>(threadIdx.x);
  if (flaw != Flaw::noBarrier && (flaw != Flaw::splitBarrier || threadIdx.x < kWarp)) {
    __syncthreads();
  }
  if (flaw == Flaw::splitShuffle && threadIdx.x == 3) return;
  if (flaw == Flaw::misalignment) storeFloat4(out + 1, {});
  out[threadIdx.x] = sumOverLanes(shared[kThreads - 1 - threadIdx.x], 2);
}

bool isRight(std::string_view mistake) {
  CudaStream stream;
  Buffer buffer;
  std::vector<float> host(kThreads);
  buffer.reserve(sizeof(float) * (kThreads - (mistake == "device-overrun")));
  LaunchConfig grid{1, kThreads, sizeof(float) * (kThreads - (mistake == "shared-overrun"))};
  if (mistake == "too-many-grid-rows") grid.blocks.y = kMostGridRows + 1;
  if (mistake == "too-much-shared") grid.sharedBytes = 64 << 10;
  const Flaw flaw = mistake == "no-barrier"      ? Flaw::noBarrier
                    : mistake == "split-barrier" ? Flaw::splitBarrier
                    : mistake == "split-shuffle" ? Flaw::splitShuffle
                    : mistake == "misalignment"  ? Flaw::misalignment
                                                 : Flaw::none;
  stream.launch(mirror, grid, mistake == "host-pointer" ? host.data() : buffer.as<float>(), flaw);
  stream.synchronize();
  stream.copy(host.data(), buffer.as<float>(), buffer.bytes());
  if (mistake != "no-wait") stream.synchronize();
  const float* const got = mistake == "device-pointer" ? buffer.as<float>() : host.data();
  unsigned right = 0;
  for (unsigned i = 0; i < kThreads; ++i) right += got[i] == 2 * (kThreads - 1) - i - (i ^ 1);
  stream.drain();
  return right == kThreads;
}

}  // namespace
}  // namespace localsgd::cuda

int main(int count, char** arguments) {
  if (count == 2 && localsgd::cuda::isRight(arguments[1])) return 0;
  std::fputs("wrong result\n", stderr);
  return 1;
}
