// Which compressors the engine accepts, in a plan or in a call on a caller's array. The limits are
// those of ts/plan/compressors.ts.
#pragma once

#include "plan.h"

namespace localsgd {

// The switch has no default, so that the compiler warns of a kind that is missing.
constexpr uint32_t mostAmount(CompressorKind kind) {
  switch (kind) {
    case CompressorKind::qsgd:
      // Levels are counted in floats, which hold whole numbers exactly up to here.
      return 1 << 24;
    case CompressorKind::fp16:
    case CompressorKind::topk:
      return INT32_MAX;
  }
  return 0;
}

constexpr bool isValid(const Compressor& compressor) {
  return compressor.amount >= 1 && compressor.amount <= mostAmount(compressor.kind);
}

}  // namespace localsgd
