// A first layer on sparse rows, at a cost in proportion to their non-zeros. Its weights are
// transposed, so that one entry of a row multiplies whole vectors of outputs.
#pragma once

#include "../batch_loader.h"

namespace localsgd::LOCALSGD_ISA {

// A strided matrix with a value for each output of each row of a block.
struct MatrixView {
  float* values;
  size_t perOutput;
  size_t perRow;
  float& at(size_t output, size_t row) const { return values[output * perOutput + row * perRow]; }
  MatrixView from(size_t output) const { return {&at(output, 0), perOutput, perRow}; }
};

// Outputs are taken in strips as wide as the registers allow, so that weights are read in long
// runs.
constexpr int kMostStripLines =
    lesser<int>(3 * kRegisters / 4 * kLanes / kPadding, kMostStripOutputs / kPadding);

// The values of a run of outputs, held in as many registers as they need.
template <int Outputs>
struct Strip {
  static constexpr int kPartLanes = lesser(Outputs, kLanes);
  static constexpr int kParts = Outputs / kPartLanes;
  using Part = typename VectorOf<kPartLanes>::Type;
  Part parts[kParts];

  static LOCALSGD_INLINE Part partAt(const float* from, int p) {
    const Part part = load<Part>(from + p * kPartLanes);
    // With the one part in a register, the multiply-add takes an entry's value straight from
    // memory.
    return kParts == 1 && kLanes == 16 ? inRegister(part) : part;
  }

  static LOCALSGD_INLINE Strip at(const float* from) {
    Strip strip;
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) strip.parts[p] = partAt(from, p);
    return strip;
  }

  LOCALSGD_INLINE void storeAt(float* to) const {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) store(to + p * kPartLanes, parts[p]);
  }

  LOCALSGD_INLINE void gain(float factor, const float* from) {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) parts[p] += factor * partAt(from, p);
  }

  LOCALSGD_INLINE void addTo(float* to, float factor) const {
    LOCALSGD_UNROLL
    for (int p = 0; p < kParts; ++p) store(to + p * kPartLanes, partAt(to, p) + factor * parts[p]);
  }
};

// Calls body(first output, width as a constant) over a layer's padded outputs.
template <class Body>
LOCALSGD_INLINE void forEachStrip(const Layer& layer, Body body) {
  if (layer.pitch == 1) return body(0, Constant<1>{});
  if (layer.pitch == 4) return body(0, Constant<4>{});
  if (layer.pitch == 8) return body(0, Constant<8>{});
  const Groups<kMostStripLines> strips(layer.pitch / kPadding);
  for (int strip = 0; strip < strips.count(); ++strip) {
    withConstant<kMostStripLines>(strips.size(strip), [&](auto lines) {
      body(strips.first(strip) * kPadding, Constant<decltype(lines)::value * kPadding>{});
    });
  }
}

// Calls visit(entry, i) on each entry of row r, with i cycling through [0, Group). Meanwhile it
// prefetches half of the row that comes a block later. The forward pass fetches that row's first
// half, and the update its second.
template <int Group, bool FetchesEnd, class Visit>
LOCALSGD_INLINE void forEachEntry(const Block& block, int r, Visit visit) {
  const SparseRow row = block.sparse[r], later = block.sparse[block.hasUpcoming * block.count + r];
  uintptr_t fetched =
      reinterpret_cast<uintptr_t>(later.entries + FetchesEnd * later.count) - FetchesEnd;
  prefetch(reinterpret_cast<const void*>(fetched));
  const SparseEntry* entry = row.entries;
  for (const SparseEntry* end = entry + row.count / Group * Group; entry < end; entry += Group) {
    fetched += (FetchesEnd ? -Group : Group) * static_cast<int>(sizeof *entry / 2);
    prefetch(reinterpret_cast<const void*>(fetched));
    LOCALSGD_UNROLL
    for (int i = 0; i < Group; ++i) visit(entry[i], i);
  }
  for (; Group > 1 && entry < row.entries + row.count; ++entry) visit(*entry, 0);
}

// This many entries are taken at once, which is enough to hide the latency of a multiply-add.
template <int Outputs>
constexpr int kEntriesAtOnce = Strip<Outputs>::kParts > 6   ? 1
                               : Strip<Outputs>::kParts > 2 ? 2
                                                            : kEntryGroup / Strip<Outputs>::kParts;

// Row r's sums go to [r · perRow].
template <int Outputs>
__attribute__((noinline)) void forwardStrip(const float* weights, const Block& block, float* sums,
                                            size_t perRow) {
  constexpr int kSplit = kEntriesAtOnce<Outputs>;
  for (int r = 0; r < block.count; ++r) {
    Strip<Outputs> totals[kSplit] = {};
    forEachEntry<kSplit, false>(
        block, r, [&](const SparseEntry& entry, int i) LOCALSGD_INLINE_LAMBDA {
          const float* at = weights + entry.place;
          totals[i].gain(entry.value, Strip<Outputs>::kParts > 1 ? materialized(at) : at);
        });
    LOCALSGD_UNROLL
    for (int i = 1; i < kSplit; ++i) {
      LOCALSGD_UNROLL
      for (int p = 0; p < Strip<Outputs>::kParts; ++p)
        totals[kSplit - 1 - i].parts[p] += totals[kSplit - i].parts[p];
    }
    totals[0].storeAt(sums + r * perRow);
  }
}

// Copies a strip of outputs from `rows`, where they lie row after row, to their places in `matrix`.
inline void toMatrix(const float* rows, int width, int rowCount, int outputs, MatrixView matrix) {
  for (int r = 0; r < rowCount; r += kLanes) {
    for (int o = 0; o < outputs; o += kLanes) {
      Floats square[kLanes];
      LOCALSGD_UNROLL
      for (int i = 0; i < kLanes; ++i) square[i] = load(rows + (r + i) * width + o);
      transpose(square);
      LOCALSGD_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (o + i < outputs) store(&matrix.at(o + i, r), square[i]);
      }
    }
  }
}

// The reverse of toMatrix, times a factor. The padding gets no error, so its weights stay zero.
inline void fromMatrix(MatrixView matrix, float factor, int outputs, int rowCount, int width,
                       float* rows) {
  for (int o = 0; o < width; o += kLanes) {
    for (int r = 0; matrix.perOutput == 1 && r < rowCount; ++r) {
      store(rows + r * width + o,
            laneIndices() + o < outputs ? factor * load(&matrix.at(o, r)) : Floats{});
    }
    for (int r = 0; matrix.perOutput != 1 && r < rowCount; r += kLanes) {
      Floats square[kLanes];
      LOCALSGD_UNROLL
      for (int i = 0; i < kLanes; ++i)
        square[i] = o + i < outputs ? factor * load(&matrix.at(o + i, r)) : Floats{};
      transpose(square);
      LOCALSGD_UNROLL
      for (int i = 0; i < kLanes; ++i) store(rows + (r + i) * width + o, square[i]);
    }
  }
}

inline void sparseForward(const Layer& layer, const float* weights, const Block& block,
                          const Scratch& scratch, MatrixView sums) {
  forEachStrip(layer, [&](int first, auto width) {
    constexpr int kOutputs = decltype(width)::value;
    // The sums can go straight to their places if those are hidden rows, which have room for the
    // padding, or if there is only one output.
    if (sums.perOutput == 1 || kOutputs == 1)
      return forwardStrip<kOutputs>(weights + first, block, &sums.at(first, 0), sums.perRow);
    forwardStrip<kOutputs>(weights + first, block, scratch.strip, kOutputs);
    toMatrix(scratch.strip, kOutputs, block.count, lesser(layer.outputs - first, kOutputs),
             sums.from(first));
  });
}

template <int Outputs>
__attribute__((noinline)) void addByRows(const Block& block, const float* scaled, float* sums) {
  for (int r = 0; r < block.count; ++r) {
    const auto error = Strip<Outputs>::at(scaled + r * Outputs);
    forEachEntry<kEntriesAtOnce<Outputs>, true>(
        block, r, [&](const SparseEntry& entry, int) LOCALSGD_INLINE_LAMBDA {
          float* at = sums + entry.place;
          error.addTo(Strip<Outputs>::kParts > 1 ? materialized(at) : at, entry.value);
        });
  }
}

// Sorts a block's entries by input, each input's in the order of the rows. Returns how many inputs
// have any; or 0, having done nothing, if the entries are too few to share inputs or too many to
// fit.
inline int chainByInput(const Layer& layer, const Block& block, InputChains& chains) {
  size_t total = 0;
  for (int r = 0; r < block.count; ++r) total += block.sparse[r].count;
  if (total < layer.stride || total >= kMostLinks) return 0;
  // Multiplying by this divides by the pitch. It is exact, since a place is a multiple of the
  // pitch.
  const uint64_t reciprocal = (uint64_t{1} << 32) / layer.pitch + 1;
  uint16_t used = 0;
  for (int r = block.count - 1; r >= 0; --r) {
    forEachEntry<kEntryGroup, true>(
        block, r, [&](const SparseEntry& entry, int) LOCALSGD_INLINE_LAMBDA {
          uint16_t& head = chains.heads[entry.place * reciprocal >> 32];
          chains.links[++used] = {head, static_cast<uint16_t>(r), entry.value};
          head = used;
        });
  }
  int count = 0;
  for (size_t input = 0; input < layer.stride; ++input) {
    chains.starts[count] = {static_cast<uint16_t>(input), chains.heads[input]};
    count += chains.heads[input] != 0;
  }
  __builtin_memset(chains.heads, 0, sizeof *chains.heads * layer.stride);
  return count;
}

// Gives the sums of addByRows in the same order, but visits each input's weights only once.
template <int Outputs>
__attribute__((noinline)) void addByInputs(const InputChains& chains, int inputCount, size_t pitch,
                                           const float* scaled, float* sums) {
  for (int i = 0; i < inputCount; ++i) {
    float* at = materialized(sums + chains.starts[i].input * pitch);
    auto strip = Strip<Outputs>::at(at);
    uint32_t next = chains.starts[i].link;
    do {
      const InputChains::Link& link = chains.links[next];
      strip.gain(link.value, materialized(scaled + link.row * Outputs));
      next = link.next;
    } while (next != 0);
    strip.storeAt(at);
  }
}

// Adds factor · rows × errors to `sums`.
inline void addSparseProducts(const Layer& layer, const Block& block, MatrixView errors,
                              float factor, const Scratch& scratch, float* sums) {
  // A narrower layer's update takes less time than the sorting would.
  constexpr int kFewestChained = 6 * kPadding;
  const int chained =
      layer.pitch >= kFewestChained ? chainByInput(layer, block, *scratch.chains) : 0;
  forEachStrip(layer, [&](int first, auto width) {
    constexpr int kOutputs = decltype(width)::value;
    fromMatrix(errors.from(first), factor, lesser(layer.outputs - first, kOutputs), block.count,
               kOutputs, scratch.strip);
    if (chained > 0) {
      addByInputs<kOutputs>(*scratch.chains, chained, layer.pitch, scratch.strip, sums + first);
    } else {
      addByRows<kOutputs>(block, scratch.strip, sums + first);
    }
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
