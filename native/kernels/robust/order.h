// Trimmed means, and so medians. A sorting network orders each coordinate in its own lane, with no
// branch on the values.
#pragma once

#include "../simd.h"

namespace localsgd::LOCALSGD_ISA {

constexpr int kLineVectors = kPadding / kLanes;

LOCALSGD_INLINE Floats lowerOf(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xffff, a, b);
#elif defined(__AVX2__)
  return _mm256_min_ps(a, b);
#else
  return a < b ? a : b;
#endif
}

LOCALSGD_INLINE Floats higherOf(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(__AVX2__)
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

LOCALSGD_INLINE void order(Floats& low, Floats& high) {
  const Floats least = lowerOf(low, high);
  high = higherOf(low, high);
  low = least;
}

// The same kPadding coordinates of one update.
struct Line {
  Floats vectors[kLineVectors];

  LOCALSGD_INLINE static Line at(const float* lines, size_t index) {
    Line line;
    LOCALSGD_UNROLL
    for (int v = 0; v < kLineVectors; ++v)
      line.vectors[v] = inRegister(load(lines + index * kPadding + v * kLanes));
    return line;
  }

  LOCALSGD_INLINE void put(float* lines, size_t index) const {
    LOCALSGD_UNROLL
    for (int v = 0; v < kLineVectors; ++v) store(lines + index * kPadding + v * kLanes, vectors[v]);
  }
};

LOCALSGD_INLINE void order(Line& low, Line& high) {
  LOCALSGD_UNROLL
  for (int v = 0; v < kLineVectors; ++v) order(low.vectors[v], high.vectors[v]);
}

// The network is Batcher's merge exchange (Knuth, algorithm 5.2.2M). Its pass for a stride p sorts
// the items that are p apart, given that those 2p apart are sorted. It orders each i without the
// bit p against i + p. Then, for each power of two q from the top down to 2p, it orders each i with
// that bit against i + q − p.

// The next index whose bit `stride` is that of `i`.
LOCALSGD_INLINE constexpr size_t nextLike(size_t i, size_t stride) {
  return (((i | stride) + 1) & ~stride) | (i & stride);
}

// The first passes sort groups of up to this many, in registers.
constexpr size_t kLargestGroup = 16;

struct GroupNetwork {
  int count;
  uint8_t pairs[64][2];
};

constexpr GroupNetwork groupNetwork(size_t size) {
  GroupNetwork network{};
  for (size_t stride = size / 2; stride > 0; stride /= 2) {
    const auto addStep = [&](size_t first, size_t apart) {
      for (size_t i = first; i + apart < size; i = nextLike(i, stride)) {
        network.pairs[network.count][0] = i;
        network.pairs[network.count++][1] = i + apart;
      }
    };
    addStep(0, stride);
    for (size_t reach = size / 2; reach > stride; reach /= 2) addStep(stride, reach - stride);
  }
  return network;
}

// Copies a line of the updates first, first + stride, … into `lines`, in order.
template <size_t Size>
LOCALSGD_INLINE void loadSorted(const float* const* updates, size_t count, size_t first,
                                size_t stride, size_t at, float* lines) {
  constexpr GroupNetwork kNetwork = groupNetwork(Size);
  for (int v = 0; v < kLineVectors; ++v) {
    Floats group[Size];
    LOCALSGD_UNROLL
    for (size_t k = 0; k < Size; ++k) {
      const size_t i = first + k * stride;
      group[k] = i < count ? load(updates[i] + at + v * kLanes) : splat(__builtin_inff());
    }
    _Pragma("GCC unroll 64") for (int pair = 0; pair < kNetwork.count; ++pair)
        order(group[kNetwork.pairs[pair][0]], group[kNetwork.pairs[pair][1]]);
    LOCALSGD_UNROLL
    for (size_t k = 0; k < Size; ++k) {
      const size_t i = first + k * stride;
      if (i < count) store(lines + i * kPadding + v * kLanes, group[k]);
    }
  }
}

// Fetches later lines of the updates a few at a time, so that the sort never waits for them.
struct LineFetcher {
  const float* const* next;
  const float* const* const end;
  const size_t at;

  LOCALSGD_INLINE void fetchOne() {
    if (next < end) prefetch(*next++ + at);
  }
};

// One pass of the network. Stores are its limit, so it takes the steps for q and 2q together.
LOCALSGD_INLINE void mergeLines(float* lines, size_t count, size_t stride, LineFetcher& fetcher) {
  for (size_t i = 0; i + stride < count; i = nextLike(i, stride)) {
    Line low = Line::at(lines, i), high = Line::at(lines, i + stride);
    order(low, high);
    low.put(lines, i);
    high.put(lines, i + stride);
    fetcher.fetchOne();
  }
  size_t reach = 2 * stride;
  while (4 * reach < count) reach *= 4;
  for (; reach > stride; reach /= 4) {
    const size_t apart = reach - stride;
    for (size_t first = stride; first < reach && first + apart < count;
         first = nextLike(first, stride)) {
      Line near = Line::at(lines, first + apart);
      size_t i = first;
      for (; i + apart + reach < count; i += reach) {
        Line own = Line::at(lines, i), far = Line::at(lines, i + apart + reach);
        order(own, far);
        order(own, near);
        own.put(lines, i);
        near.put(lines, i + apart);
        near = far;
      }
      Line own = Line::at(lines, i);
      order(own, near);
      own.put(lines, i);
      near.put(lines, i + apart);
    }
  }
}

// The least and the greatest value that are kept, where the even lines are sorted and so are the
// odd. The value of rank k in two sorted lists is the greatest min(a[i], b[k − i]).
LOCALSGD_INLINE void findKept(const float* lines, size_t count, size_t trimmed, Line& least,
                              Line& greatest) {
  const size_t last = count - 1;
  for (int v = 0; v < kLineVectors; ++v)
    least.vectors[v] = splat(-__builtin_inff()), greatest.vectors[v] = splat(__builtin_inff());
  for (size_t even = 0; even <= 2 * trimmed; even += 2) {
    // Where the odd lines are one short, the lowest line stands in: it is its own partner.
    const size_t odd = 2 * trimmed + 1 - even < count ? 2 * trimmed + 1 - even : 0;
    LOCALSGD_UNROLL
    for (int v = 0; v < kLineVectors; ++v) {
      const auto of = [&](size_t i) LOCALSGD_INLINE_LAMBDA {
        return load(lines + i * kPadding + v * kLanes);
      };
      least.vectors[v] = higherOf(least.vectors[v], lowerOf(of(even), of(odd)));
      greatest.vectors[v] = lowerOf(greatest.vectors[v], higherOf(of(last - even), of(last - odd)));
    }
  }
}

// The trimmed values are clamped to the kept ones, summed with them and taken off again. That
// spares the network's last and longest pass.
LOCALSGD_INLINE void storeTrimmedMean(float* lines, size_t count, size_t trimmed, float* target) {
  Line least, greatest;
  findKept(lines, count, trimmed, least, greatest);
  const size_t kept = count - 2 * trimmed;
  Doubles sums[2 * kLineVectors] = {};
  if (kept > 2) {
    for (size_t i = 0; i < count; ++i) {
      float clamped[kPadding];
      LOCALSGD_UNROLL
      for (int v = 0; v < kLineVectors; ++v) {
        const Floats value = load(lines + i * kPadding + v * kLanes);
        store(clamped + v * kLanes,
              lowerOf(higherOf(value, least.vectors[v]), greatest.vectors[v]));
      }
      LOCALSGD_UNROLL
      for (int v = 0; v < 2 * kLineVectors; ++v) sums[v] += loadWidened(clamped + v * kDoubleLanes);
    }
  }
  float ends[2 * kPadding];
  least.put(ends, 0);
  greatest.put(ends, 1);
  for (int v = 0; v < 2 * kLineVectors; ++v) {
    const Doubles both =
        loadWidened(ends + v * kDoubleLanes) + loadWidened(ends + kPadding + v * kDoubleLanes);
    const Doubles mean = kept > 2 ? (sums[v] - double(trimmed) * both) / double(kept) : both / 2;
    store(target + v * kDoubleLanes, __builtin_convertvector(mean, HalfFloats));
  }
}

inline void trimmedMeanOf(const float* const* updates, size_t count, size_t trimmed, size_t begin,
                          size_t end, float* lines, float* target) {
  constexpr size_t kAhead = 2 * kPadding;
  size_t groups = 2;
  while (groups * kLargestGroup < count) groups *= 2;
  for (size_t at = begin; at < end; at += kPadding) {
    LineFetcher fetcher{updates, updates + count, at + kAhead};
    for (size_t first = 0; first < groups; ++first) {
      if (count <= kLargestGroup)
        loadSorted<kLargestGroup / 2>(updates, count, first, groups, at, lines);
      else
        loadSorted<kLargestGroup>(updates, count, first, groups, at, lines);
    }
    for (size_t stride = groups / 2; stride > 1; stride /= 2)
      mergeLines(lines, count, stride, fetcher);
    while (fetcher.next < fetcher.end) fetcher.fetchOne();
    storeTrimmedMean(lines, count, trimmed, target + at);
  }
}

}  // namespace localsgd::LOCALSGD_ISA
