// A first layer on sparse rows, at a cost in proportion to their non-zeros. Its weights are
// transposed, so that one entry of a row multiplies whole vectors of outputs.
#pragma once

#include "../batch_loader.h"
#include "../by_length.h"
#include "../crew.h"
#include "../strip.h"

namespace localsgd::LOCALSGD_ISA {

// A strided matrix with a value for each output of each row of a block.
struct MatrixView {
  float* values;
  size_t perOutput;
  size_t perRow;
  float& at(size_t output, size_t row) const { return values[output * perOutput + row * perRow]; }
  MatrixView from(size_t output) const { return {&at(output, 0), perOutput, perRow}; }
};

// A layer with this many padded outputs is wide: each of its sums is one chain, so it may be cut
// anywhere. The strips of a narrower one decide the order of its sums, and so are fixed.
constexpr int kWidePitch = 8 * kPadding;
constexpr int kMostNarrowLines =
    lesser<int>(3 * kRegisters / 4 * kLanes, kWidePitch - 1) / kPadding;
static_assert(kMostStripParts * kLanes <= kMostStripOutputs);

// The floats from one row to the next in Scratch::strip.
template <int Outputs>
constexpr int kScratchPitch = Outputs == 12 ? 16 : Outputs;

// This many entries are taken at once, which is enough to hide the latency of a multiply-add.
template <int Outputs>
constexpr int kEntriesAtOnce = Strip<Outputs>::kParts > 6   ? 1
                               : Strip<Outputs>::kParts > 2 ? 2
                                                            : kEntryGroup / Strip<Outputs>::kParts;

// Calls body(first output, width, entries at once), the last two as constants, over some outputs of
// a wide layer or all of a narrow one.
template <class Body>
LOCALSGD_INLINE void forEachStrip(const Layer& layer, Range outputs, bool goesBack, Body body) {
  if (layer.pitch >= kWidePitch) {
    const Groups<kMostStripParts> strips((outputs.size() + kLanes - 1) / kLanes);
    for (int i = 0; i < strips.count(); ++i) {
      const int strip = goesBack ? strips.count() - 1 - i : i;
      withConstant<kMostStripParts>(strips.size(strip), [&](auto parts) {
        body(outputs.begin + strips.first(strip) * kLanes,
             Constant<decltype(parts)::value * kLanes>{}, Constant<1>{});
      });
    }
    return;
  }
  const auto narrow = [&](int first, auto width) {
    body(first, width, Constant<kEntriesAtOnce<decltype(width)::value>>{});
  };
  if (layer.pitch == 1) return narrow(0, Constant<1>{});
  if (layer.pitch == 4) return narrow(0, Constant<4>{});
  if (layer.pitch == 8) return narrow(0, Constant<8>{});
  // Ten classes are common, and need only three quarters of a line.
  if constexpr (kLanes < 16) {
    if (layer.outputs <= 12) return body(0, Constant<12>{}, Constant<kEntriesAtOnce<16>>{});
  }
  const Groups<kMostNarrowLines> strips(layer.pitch / kPadding);
  for (int strip = 0; strip < strips.count(); ++strip) {
    withConstant<kMostNarrowLines>(strips.size(strip), [&](auto lines) {
      narrow(strips.first(strip) * kPadding, Constant<decltype(lines)::value * kPadding>{});
    });
  }
}

// Calls visit(value, place, i, later) on each entry of row r, with i cycling through [0, Group).
// Each place is read Ahead entries early, or the loads that need it would fill the processor's
// queues; `later` is that of the entry so far ahead. Meanwhile it prefetches half of the row that
// comes a block later. The forward pass fetches that row's first half, and the update its second.
template <int Group, int Ahead, bool FetchesEnd, class Visit>
LOCALSGD_INLINE void forEachEntry(const Block& block, int r, Visit visit) {
  const SparseRow row = block.sparse[r], later = block.sparse[block.hasUpcoming * block.count + r];
  uintptr_t fetched =
      reinterpret_cast<uintptr_t>(later.entries + FetchesEnd * later.count) - FetchesEnd;
  prefetch(reinterpret_cast<const void*>(fetched));
  const SparseEntry* entry = row.entries;
  constexpr int kStep = Group > 2 ? kEntryGroup : greater(Group, Ahead);
  size_t places[Ahead + 1];
  LOCALSGD_UNROLL
  for (int i = 0; i < Ahead; ++i) places[i] = entry[i].place;
  for (const SparseEntry* end = entry + row.count / kStep * kStep; entry < end; entry += kStep) {
    fetched += (FetchesEnd ? -kStep : kStep) * static_cast<int>(sizeof *entry / 2);
    prefetch(reinterpret_cast<const void*>(fetched));
    LOCALSGD_UNROLL
    for (int i = 0; i < kStep; ++i) {
      size_t& coming = places[i % greater(Ahead, 1)];
      const size_t place = Ahead > 0 ? coming : entry[i].place;
      if constexpr (Ahead > 0) coming = materialized<size_t>(entry[i + Ahead].place);
      visit(entry[i].value, place, i % Group, Ahead > 0 ? coming : place);
    }
  }
  const SparseEntry* const end = row.entries + row.count;
  for (; kStep > Group && end - entry >= Group; entry += Group) {
    LOCALSGD_UNROLL
    for (int i = 0; i < Group; ++i) visit(entry[i].value, entry[i].place, i, entry[i].place);
  }
  for (; Group > 1 && entry < end; ++entry) visit(entry->value, entry->place, 0, entry->place);
}

// Row r's sums go to [r · perRow].
template <int Outputs, int Split>
__attribute__((noinline)) void forwardStrip(const float* weights, const Block& block, float* sums,
                                            size_t perRow) {
  // The weights of a wide layer do not stay in L1.
  constexpr int kAhead = Split == 1 ? 2 : 0;
  for (int r = 0; r < block.count; ++r) {
    Strip<Outputs> totals[Split] = {};
    forEachEntry<Split, kAhead, false>(
        block, r, [&](float value, size_t place, int i, size_t later) LOCALSGD_INLINE_LAMBDA {
          const float* at = weights + place;
          totals[i].gain(value, Outputs > kLanes ? materialized(at) : at);
          if constexpr (kAhead > 0) Strip<Outputs>::fetch(materialized(weights + later));
        });
    LOCALSGD_UNROLL
    for (int i = 1; i < Split; ++i) totals[Split - 1 - i] += totals[Split - i];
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

inline void sparseForward(const Layer& layer, Range outputs, const float* weights,
                          const Block& block, const Scratch& scratch, MatrixView sums) {
  forEachStrip(layer, outputs, false, [&](int first, auto width, auto split) {
    constexpr int kOutputs = decltype(width)::value, kAtOnce = decltype(split)::value;
    // The sums can go straight to their places if those are hidden rows, which have room for the
    // padding, or if there is only one output.
    if (sums.perOutput == 1 || kOutputs == 1)
      return forwardStrip<kOutputs, kAtOnce>(weights + first, block, &sums.at(first, 0),
                                             sums.perRow);
    forwardStrip<kOutputs, kAtOnce>(weights + first, block, scratch.strip, kScratchPitch<kOutputs>);
    toMatrix(scratch.strip, kScratchPitch<kOutputs>, block.count,
             lesser(layer.outputs - first, kOutputs), sums.from(first));
  });
}

template <int Outputs>
__attribute__((noinline)) void addByRows(const Block& block, const float* scaled, float* sums) {
  constexpr int kAtOnce = kEntriesAtOnce<Outputs>;
  for (int r = 0; r < block.count; ++r) {
    const auto error = Strip<Outputs>::at(scaled + r * kScratchPitch<Outputs>);
    forEachEntry<kAtOnce, lesser(kAtOnce, 4), true>(
        block, r, [&](float value, size_t place, int, size_t) LOCALSGD_INLINE_LAMBDA {
          error.addTo(Outputs > kLanes ? materialized(sums + place) : sums + place, value);
        });
  }
}

// Sorts a block's entries by input, each input's in the order of the rows. It leaves no chains if
// the entries are too few to share inputs or too many to fit.
inline void chainByInput(const Layer& layer, const Block& block, InputChains& chains) {
  chains.count = 0;
  // A narrower layer's update takes less time than the sorting would.
  constexpr int kFewestChained = 6 * kPadding;
  if (layer.pitch < kFewestChained) return;
  size_t total = 0;
  for (int r = 0; r < block.count; ++r) total += block.sparse[r].count;
  if (total < layer.stride || total >= kMostLinks) return;
  // Multiplying by this divides by the pitch. It is exact, since a place is a multiple of the
  // pitch.
  const uint64_t reciprocal = (uint64_t{1} << 32) / layer.pitch + 1;
  uint16_t used = 0;
  for (int r = block.count - 1; r >= 0; --r) {
    forEachEntry<kEntryGroup, 0, true>(
        block, r, [&](float value, size_t place, int, size_t) LOCALSGD_INLINE_LAMBDA {
          InputChains::Head& head = chains.heads[place * reciprocal >> 32];
          chains.links[++used] = {head.link, static_cast<uint16_t>(r), value};
          head = {used, static_cast<uint16_t>(head.length + 1)};
        });
  }
  int count = 0;
  for (size_t input = 0; input < layer.stride; ++input) {
    chains.inputs[count] = static_cast<uint16_t>(input);
    count += chains.heads[input].link != 0;
  }
  sortByLength(
      count, [&](int i) { return chains.heads[chains.inputs[i]].length; },
      [&](int i, int rank) {
        chains.starts[rank] = {chains.inputs[i], chains.heads[chains.inputs[i]].link};
      });
  __builtin_memset(chains.heads, 0, sizeof *chains.heads * layer.stride);
  chains.count = count;
}

// Gives the sums of addByRows in the same order, but visits each input's weights only once.
template <int Outputs>
__attribute__((noinline)) void addByInputs(const InputChains& chains, size_t pitch,
                                           const float* scaled, float* sums) {
  // Each address is found a turn early, as in forEachEntry.
  float* coming = sums + chains.starts[0].input * pitch;
  for (int i = 0, count = chains.count; i < count; ++i) {
    float* const at = coming;
    const InputChains::Link* link = &chains.links[chains.starts[i].link];
    const float* error = materialized(scaled + link->row * kScratchPitch<Outputs>);
    coming = materialized(sums + chains.starts[i + 1].input * pitch);
    auto strip = Strip<Outputs>::at(at);
    Strip<Outputs>::fetch(coming);
    size_t next;
    do {
      const float* const from = error;
      const float value = link->value;
      link = &chains.links[next = link->next];
      error = materialized(scaled + link->row * kScratchPitch<Outputs>);
      strip.gain(value, from);
    } while (next != 0);
    strip.storeAt(at);
  }
}

// Adds factor · rows × errors to some outputs of `sums`. The chains must be those of the block. The
// strips go in the reverse of the forward pass's order, so each pass starts with what is in cache.
inline void addSparseProducts(const Layer& layer, Range outputs, const Block& block,
                              MatrixView errors, float factor, const Scratch& scratch,
                              float* sums) {
  forEachStrip(layer, outputs, true, [&](int first, auto width, auto) {
    constexpr int kOutputs = decltype(width)::value;
    fromMatrix(errors.from(first), factor, lesser(layer.outputs - first, kOutputs), block.count,
               kScratchPitch<kOutputs>, scratch.strip);
    if (scratch.chains->count > 0) {
      addByInputs<kOutputs>(*scratch.chains, layer.pitch, scratch.strip, sums + first);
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
