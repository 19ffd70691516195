#pragma once

#include "portable.cuh"

namespace localsgd::cuda {

// One word on the device records the first fault. Its high half is the stage that met non-finite
// weights, and its low half that stage's lowest faulty node plus 1. Later stages see it and do
// nothing, so the host need not look between rounds.
struct FaultGuard {
  using Word = unsigned long long;
  static constexpr Word kNone = ~Word{0};

  Word* word;
  uint32_t stage;

  static constexpr uint32_t stageOf(Word fault) { return static_cast<uint32_t>(fault >> 32); }
  static constexpr int32_t nodeOf(Word fault) { return static_cast<int32_t>(fault - 1); }

  // The answer is the same for all threads of a stage, whatever that stage itself reports
  // meanwhile, so a cached read will do.
  LOCALSGD_INLINE bool isStopped() const { return stageOf(*word) < stage; }

  LOCALSGD_INLINE void report(int32_t node) const {
    atomicMin(word, Word{stage} << 32 | (static_cast<uint32_t>(node) + 1));
  }
};

}  // namespace localsgd::cuda
