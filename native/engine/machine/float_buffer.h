#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace localsgd {

// Zeroed floats, aligned to a cache line. calloc leaves large blocks to be zeroed page by page on
// first use, so making one does not stall the event loop.
class FloatBuffer {
 public:
  FloatBuffer(size_t rows, size_t columns) {
    if (columns != 0 && rows > SIZE_MAX / 8 / columns) throw std::bad_alloc();
    size_ = rows * columns;
    const size_t bytes = size_ * sizeof(float);
    const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
    size_t space = bytes + alignment;
    memory_.reset(std::calloc(space, 1));
    void* start = memory_.get();
    if (!start) throw std::bad_alloc();
    data_ = static_cast<float*>(std::align(alignment, bytes, start, space));
#if defined(__linux__)
    // Without huge pages, shuffled rows would miss the TLB on every read. A failure does no harm.
    if (alignment == kHugePage) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
  }

  float* data() const { return data_; }
  size_t size() const { return size_; }

  // Takes the page faults of a large buffer, unless it is cancelled. It changes no value, so
  // another thread may be writing them.
  void map([[maybe_unused]] const bool* cancelled) const {
#if defined(__linux__)
    // This is MADV_POPULATE_WRITE, which older headers lack and older kernels refuse.
    constexpr int kPopulate = 23;
    for (size_t at = 0; at + kHugePage <= size_ * sizeof(float); at += kHugePage) {
      if (__atomic_load_n(cancelled, __ATOMIC_RELAXED) ||
          madvise(reinterpret_cast<char*>(data_) + at, kHugePage, kPopulate) != 0)
        return;
    }
#endif
  }

 private:
  static constexpr size_t kCacheLine = 64;
  static constexpr size_t kHugePage = 2 << 20;

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  std::unique_ptr<void, Free> memory_;
  float* data_;
  size_t size_;
};

}  // namespace localsgd
