#include "device.h"

#include <stdexcept>

namespace localsgd::cuda {
namespace {

constexpr int kOldestMajor = 8;

std::string versionText(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string megabytes(size_t bytes) {
  return std::to_string((bytes + 999'999) / 1'000'000) + " MB";
}

// Destructors drop a status through this. A device that fails there has failed before, and that was
// reported.
void ignore(cudaError_t) {}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA reported \"") + cudaGetErrorString(status) + "\"");
}

DeviceFacts findDevice() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    int driver = 0;
    if (status == cudaErrorInsufficientDriver) check(cudaDriverGetVersion(&driver));
    throw std::runtime_error((driver == 0
                                  ? "no NVIDIA driver was found"
                                  : "the NVIDIA driver is for CUDA " + versionText(driver)) +
                             ". Install one for CUDA " + versionText(CUDART_VERSION) + " or later");
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    throw std::runtime_error(
        "the NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  check(status);
  cudaDeviceProp facts{};
  check(cudaGetDeviceProperties(&facts, 0));
  if (facts.major < kOldestMajor) {
    throw std::runtime_error(std::string(facts.name) + " has compute capability " +
                             std::to_string(facts.major) + "." + std::to_string(facts.minor) +
                             ". Choose a GPU of 8.0 or later with CUDA_VISIBLE_DEVICES");
  }
  return {facts.name, facts.totalGlobalMem, facts.multiProcessorCount,
          facts.sharedMemPerBlockOptin};
}

void Buffer::Free::operator()(void* memory) const { ignore(cudaFree(memory)); }

void Buffer::reserve(size_t bytes) {
  if (bytes <= bytes_) return;
  memory_.reset();
  bytes_ = 0;
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total));
    throw std::runtime_error("the GPU is out of memory: it needs " + megabytes(bytes) +
                             " more, and " + megabytes(free) + " of " + megabytes(total) +
                             " are free. Use fewer nodes, a smaller model, fewer rows or "
                             "--backend cpu");
  }
  check(status);
  memory_.reset(memory);
  bytes_ = bytes;
}

CudaStream::CudaStream() : device_(findDevice()) {
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking));
}

CudaStream::~CudaStream() {
  drain();
  for (const cudaEvent_t event : events_) ignore(cudaEventDestroy(event));
  ignore(cudaStreamDestroy(handle_));
}

void CudaStream::copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle_));
}

void CudaStream::fill(void* to, int byte, size_t bytes) {
  if (bytes > 0) check(cudaMemsetAsync(to, byte, bytes, handle_));
}

void CudaStream::synchronize() { check(cudaStreamSynchronize(handle_)); }

void CudaStream::drain() noexcept { ignore(cudaStreamSynchronize(handle_)); }

void CudaStream::recordEvent(size_t index) {
  if (index == events_.size()) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event));
    events_.push_back(event);
  }
  check(cudaEventRecord(events_[index], handle_));
}

double CudaStream::secondsBetween(size_t firstEvent, size_t lastEvent) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, events_[firstEvent], events_[lastEvent]));
  return milliseconds / 1e3;
}

double measureCopyRate(size_t bytes, int repeats) {
  CudaStream stream;
  Buffer buffer;
  buffer.reserve(2 * bytes);
  char* const from = buffer.as<char>();
  stream.fill(from, 1, 2 * bytes);
  stream.recordEvent(0);
  for (int i = 0; i < repeats; ++i) stream.copy(from + bytes, from, bytes);
  stream.recordEvent(1);
  stream.synchronize();
  return 2.0 * bytes * repeats / stream.secondsBetween(0, 1);
}

}  // namespace localsgd::cuda
