#pragma once

#include <chrono>

namespace localsgd {

// Spins until the condition holds, or for long enough to bridge the gap between two stages, where
// waking a thread would dominate. Returns whether it holds.
template <class Condition>
bool spinUntil(Condition condition) {
  constexpr std::chrono::microseconds kSpinTime{60};
  constexpr int kLooksPerClock = 32;
  std::chrono::steady_clock::time_point deadline;
  for (bool isFirst = true;; isFirst = false) {
    for (int look = 0; look < kLooksPerClock; ++look) {
      if (condition()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      __asm__ volatile("yield");
#endif
    }
    const auto now = std::chrono::steady_clock::now();
    if (isFirst) deadline = now + kSpinTime;
    if (now > deadline) return false;
  }
}

}  // namespace localsgd
