// Shares part of one node's step among the threads of its crew. The count of parts changes from
// call to call, as helpers come free, so no result may depend on where the work is cut.
#pragma once

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {

// What it costs to stream one float, in multiply-adds.
constexpr double kElementWork = 4;

struct Range {
  size_t begin, end;
  size_t size() const { return end - begin; }
};

struct Part {
  int index, count;
  // The working memory of the thread that runs it.
  const Scratch& own;

  // Its share of [0, total), which may be empty. Cuts lie at multiples of `unit`, and at least one
  // unit before the end.
  Range of(size_t total, size_t unit = 1) const {
    if (count == 1) return {0, total};
    const size_t last = greater<size_t>(total / unit, 1) - 1;
    const auto cut = [&](size_t i) {
      return i == size_t(count) ? total
                                : lesser((total * i / count + unit / 2) / unit, last) * unit;
    };
    return {cut(index), cut(index + 1)};
  }

  // The same, where the last part goes on to the end of some padding.
  Range of(size_t total, size_t unit, size_t padded) const {
    const Range range = of(total, unit);
    return {range.begin, index + 1 == count ? padded : range.end};
  }
};

// How many parts `work` multiply-adds are worth, if they can be cut into `most`.
inline int partsFor(const Scratch& scratch, double work, size_t most) {
  if (!scratch.crew) return 1;
  const size_t threads = __atomic_load_n(&scratch.crew->size, __ATOMIC_RELAXED);
  return greater<size_t>(lesser(lesser<size_t>(work / kPartWork, most), threads), 1);
}

template <class Body>
__attribute__((noinline)) void runPart(const void* body, int index, int count, const Scratch& own) {
  (*static_cast<const Body*>(body))(Part{index, count, own});
}

// Calls body(part) for each of `parts` parts, and returns when all are done. A part with the same
// index usually goes to the same thread, and so finds its weights in that core's cache.
template <class Body>
LOCALSGD_INLINE void share(const Scratch& scratch, int parts, const Body& body) {
  const Task task{runPart<Body>, &body, parts};
  parts == 1 ? task.run(&body, 0, 1, scratch) : scratch.crew->share(*scratch.crew, task, scratch);
}

}  // namespace localsgd::LOCALSGD_ISA
