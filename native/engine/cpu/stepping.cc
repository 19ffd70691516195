#include "stepping.h"

#include <algorithm>

#include "../machine/float_mode.h"
#include "averaging.h"

namespace localsgd {
namespace {

// A strip of this length is still in cache when the kernel reads it again to see that it is finite.
constexpr size_t kStrip = 1 << 12;

// `length` is a multiple of the padding.
bool stepStrip(const Kernels& kernels, const Optimizer& optimizer, const TrainState& state,
               const float* gradient, size_t length) {
  const FlushSubnormals flush;
  return kernels.step(optimizer, state, gradient, nullptr, length);
}

template <class Relocate>
TrainState relocated(const TrainState& state, Relocate relocate) {
  const auto moved = [&](auto* vector) { return vector ? relocate(vector) : nullptr; };
  return {moved(state.weights),   moved(state.firstMoment), moved(state.secondMoment),
          state.stepsTaken,       moved(state.anchor),      state.proximal,
          moved(state.correction)};
}

// The kernel takes whole vectors only, so the last few values go through padded copies.
bool stepTail(const Kernels& kernels, const Optimizer& optimizer, const TrainState& state,
              const float* gradient, size_t begin, size_t end) {
  float copies[6][kPadding] = {};
  size_t used = 0;
  const auto copyOf = [&](const float* vector) {
    std::copy(vector + begin, vector + end, copies[used]);
    return copies[used++];
  };
  const TrainState tail = relocated(state, copyOf);
  const bool isFinite = stepStrip(kernels, optimizer, tail, copyOf(gradient), kPadding);
  for (const auto vector :
       {&TrainState::weights, &TrainState::firstMoment, &TrainState::secondMoment}) {
    if (state.*vector) std::copy_n(tail.*vector, end - begin, state.*vector + begin);
  }
  return isFinite;
}

}  // namespace

bool stepByRange(const Kernels& kernels, ThreadPool& pool, const Optimizer& optimizer,
                 const TrainState& state, const float* gradient, size_t length) {
  const size_t whole = length / kPadding * kPadding;
  std::atomic<bool> isFinite =
      whole == length || stepTail(kernels, optimizer, state, gradient, whole, length);
  pool.forRanges(
      (whole + kStrip - 1) / kStrip, 3 * kWorkPerElement * kStrip,
      [&](size_t begin, size_t end, int) {
        for (size_t at = begin * kStrip; at < end * kStrip; at += kStrip) {
          const TrainState part = relocated(state, [=](auto* vector) { return vector + at; });
          if (!stepStrip(kernels, optimizer, part, gradient + at, std::min(kStrip, whole - at)))
            isFinite = false;
        }
      });
  return isFinite;
}

}  // namespace localsgd
