#include "averaging.h"

#include <algorithm>

namespace localsgd {

void combineByRange(const Kernels& kernels, ThreadPool& pool, const Combination& combination,
                    size_t length) {
  // A strip is long, so that each thread streams whole pages. It is a multiple of every tile, so
  // that an element takes the same path through the kernel however the range is cut.
  const size_t strip = length >= (1 << 20) ? kLongStrip : 1 << 10;
  const size_t vectors = combination.sourceCount + combination.targetCount;
  pool.forRanges((length + strip - 1) / strip, kWorkPerElement * strip * vectors,
                 [&](size_t begin, size_t end, int) {
                   kernels.combine(combination, begin * strip, std::min(end * strip, length));
                 });
}

}  // namespace localsgd
