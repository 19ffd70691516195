// A first layer on sparse rows, at a cost in proportion to their non-zeros. Its weights lie input
// after input, so that one entry of a row meets whole vectors of outputs.
#pragma once

#include "feed.h"

namespace localsgd::LOCALSGD_ISA {

// Values for each output of each row of a block.
struct Grid {
  float* values;
  size_t perOutput;
  size_t perRow;
  float& at(size_t output, size_t row) const { return values[output * perOutput + row * perRow]; }
};

// Outputs are taken in strips of this many, so that the weights which a batch shares stay in L1.
constexpr int kStripOutputs = 32;

template <int Lanes>
struct VectorOf {
  typedef float Type __attribute__((vector_size(4 * Lanes)));
};

template <>
struct VectorOf<1> {
  using Type = float;
};

// Some outputs' values, in as many registers as they need.
template <int Outputs>
struct Strip {
  static constexpr int kPartLanes = lesser(Outputs, kLanes);
  static constexpr int kParts = Outputs / kPartLanes;
  using Part = typename VectorOf<kPartLanes>::Type;
  Part parts[kParts];

  static LOCALSGD_INLINE Strip at(const float* from) {
    Strip strip;
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) {
      strip.parts[p] = load<Part>(from + p * kPartLanes);
#if defined(__AVX512F__)
      // With the weights in a register, the multiply-add takes the entry's value straight from
      // memory.
      __asm__("" : "+v"(strip.parts[p]));
#endif
    }
    return strip;
  }

  LOCALSGD_INLINE void storeAt(float* to) const {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) store(to + p * kPartLanes, parts[p]);
  }

  LOCALSGD_INLINE Strip& add(float factor, const Strip& other) {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) parts[p] += factor * other.parts[p];
    return *this;
  }
};

// Calls body(first output, width as a constant) over a layer's padded outputs.
template <class Body>
LOCALSGD_INLINE void forEachStrip(const Layer& layer, Body body) {
  if (layer.pitch == 1) return body(0, Constant<1>{});
  if (layer.pitch == 4) return body(0, Constant<4>{});
  if (layer.pitch == 8) return body(0, Constant<8>{});
  int first = 0;
  for (; first + kStripOutputs <= layer.pitch; first += kStripOutputs) {
    body(first, Constant<kStripOutputs>{});
  }
  for (; first < layer.pitch; first += kPadding) body(first, Constant<kPadding>{});
}

// The forward pass fetches one half of the row that comes a block later, and the update the other.
LOCALSGD_INLINE void prefetchHalf(const Block& block, int r, int half) {
  if (!block.hasUpcoming) return;
  const SparseRow row = block.sparse[block.count + r];
  const float* start = reinterpret_cast<const float*>(row.entries) + half * row.count;
  for (size_t at = 0; at < row.count; at += kPadding) prefetch(start + at);
}

template <int Outputs>
__attribute__((noinline)) void forwardStrip(const Layer& layer, int first, const float* weights,
                                            const Block& block, Grid sums) {
  constexpr int kSplit =
      greater(4 / Strip<Outputs>::kParts, 1) * (Strip<Outputs>::kParts == 2 ? 2 : 1);
  const int used = lesser(layer.outputs - first, Outputs);
  weights += first;
  for (int r = 0; r < block.count; ++r) {
    if (first == 0) prefetchHalf(block, r, 0);
    const SparseEntry* entry = block.sparse[r].entries;
    const SparseEntry* const end = entry + block.sparse[r].count;
    Strip<Outputs> totals[kSplit] = {};
    for (; end - entry >= kSplit; entry += kSplit) {
      LOCALSGD_UNROLL
      for (int i = 0; i < kSplit; ++i) {
        totals[i].add(entry[i].value, Strip<Outputs>::at(weights + entry[i].place));
      }
    }
    for (; entry < end; ++entry)
      totals[0].add(entry->value, Strip<Outputs>::at(weights + entry->place));
    LOCALSGD_UNROLL
    for (int i = 1; i < kSplit; ++i) totals[0].add(1, totals[i]);
    // A row of hidden values has room for the padding.
    if (sums.perOutput == 1) {
      totals[0].storeAt(&sums.at(first, r));
      continue;
    }
    float values[Outputs];
    totals[0].storeAt(values);
    for (int o = 0; o < used; ++o) sums.at(first + o, r) = values[o];
  }
}

inline void sparseForward(const Layer& layer, const float* weights, const Block& block, Grid sums) {
  forEachStrip(layer, [&](int first, auto width) {
    forwardStrip<decltype(width)::value>(layer, first, weights, block, sums);
  });
}

template <int Outputs>
__attribute__((noinline)) void addStrip(const Layer& layer, int first, const Block& block,
                                        Grid errors, float factor, float* sums) {
  const int used = lesser(layer.outputs - first, Outputs);
  // The padding gets no error, so its weights stay zero.
  alignas(64) float scaled[kBlockRows][Outputs];
  for (int r = 0; r < block.count; ++r) {
    if (used == Outputs && errors.perOutput == 1) {
      Strip<Outputs>{}.add(factor, Strip<Outputs>::at(&errors.at(first, r))).storeAt(scaled[r]);
      continue;
    }
    Strip<Outputs>{}.storeAt(scaled[r]);
    for (int o = 0; o < used; ++o) scaled[r][o] = factor * errors.at(first + o, r);
  }
  sums += first;
  // Or the compiler adds `first` to each entry's place.
  __asm__("" : "+r"(sums));
  for (int r = 0; r < block.count; ++r) {
    if (first == 0) prefetchHalf(block, r, 1);
    const auto error = Strip<Outputs>::at(scaled[r]);
    const SparseRow row = block.sparse[r];
    _Pragma("GCC unroll 4") for (size_t i = 0; i < row.count; ++i) {
      float* at = sums + row.entries[i].place;
      Strip<Outputs>::at(at).add(row.entries[i].value, error).storeAt(at);
    }
  }
}

// Adds factor · rows × errors to `sums`.
inline void addSparseProducts(const Layer& layer, const Block& block, Grid errors, float factor,
                              float* sums) {
  forEachStrip(layer, [&](int first, auto width) {
    addStrip<decltype(width)::value>(layer, first, block, errors, factor, sums);
  });
}

// Calls visit(place) for each weight that the block's rows touch.
template <class Visit>
LOCALSGD_INLINE void forEachTouched(const Layer& layer, const Block& block, Visit visit) {
  for (int r = 0; r < block.count; ++r) {
    const SparseRow row = block.sparse[r];
    for (size_t i = 0; i < row.count; ++i) {
      for (int o = 0; o < layer.outputs; ++o) visit(row.entries[i].place + o);
    }
  }
}

inline bool touchedAreFinite(const Layer& layer, const Block& block, const float* weights) {
  bool finite = true;
  forEachTouched(layer, block, [&](size_t at) { finite &= __builtin_isfinite(weights[at]) != 0; });
  return finite;
}

// Adds factor · gradient to the weights that the block touches, and clears it there.
inline void moveSparseGradient(const Layer& layer, const Block& block, float factor,
                               float* gradient, float* weights) {
  forEachTouched(layer, block, [&](size_t at) {
    weights[at] += factor * gradient[at];
    gradient[at] = 0;
  });
}

}  // namespace localsgd::LOCALSGD_ISA
