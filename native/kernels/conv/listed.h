// The backward pass of a convolution that max pooling follows. Only the winning pixels have errors,
// and ReLU zeroes many of those, so this lists the ones that are left and skips the rest.
#pragma once

#include "direct.h"

namespace localsgd::LOCALSGD_ISA {

struct __attribute__((may_alias)) ListEntry {
  int32_t offset;
  float factor;
};

// For each list l and each piece p, the vector at out + outs[l] + outPieces[p] gains
//
//   Σ over the list's entries of factor · (the vector at from + offset + fromPieces[p])
//
// List l has the entries from starts[l] up to starts[l + 1]. What it adds to may overlap.
struct ListedProduct {
  size_t lists;
  const ListEntry* entries;
  const Offset* starts;
  const float* from;
  const Offset* fromPieces;
  float* out;
  Offsets outs;
  const Offset* outPieces;
};

// Each piece takes one of the general registers.
constexpr int kMostPieces = 10;

template <int Pieces, int Lanes>
__attribute__((noinline)) void listedTiles(const ListedProduct& product, size_t first) {
  using Vector = typename VectorOf<Lanes>::Type;
  const float* pieces[Pieces];
  LOCALSGD_UNROLL
  for (int p = 0; p < Pieces; ++p)
    pieces[p] = materialized(product.from + product.fromPieces[first + p]);
  for (size_t list = 0; list < product.lists; ++list) {
    const ListEntry* entry = product.entries + product.starts[list];
    const ListEntry* end = product.entries + product.starts[list + 1];
    if (entry == end) continue;
    Vector sums[Pieces] = {};
    // Each offset is read a turn early, or the loads that need it would fill the processor's
    // queues.
    size_t coming = entry->offset;
    do {
      const size_t offset = coming;
      const float factor = entry->factor;
      coming = materialized<size_t>(entry[1].offset);
      LOCALSGD_UNROLL
      for (int p = 0; p < Pieces; ++p) sums[p] += factor * load<Vector>(pieces[p] + offset);
    } while (++entry != end);
    float* const out = product.out + product.outs[list];
    const Offset* const outPieces = product.outPieces + first;
    LOCALSGD_UNROLL
    for (int p = 0; p < Pieces; ++p) {
      float* target = out + outPieces[p];
      store(target, load<Vector>(target) + sums[p]);
    }
  }
}

inline void multiplyLists(const ListedProduct& product, int pieceCount, bool areHalves) {
  const Groups<kMostPieces> groups(pieceCount);
  for (int group = 0; group < groups.count(); ++group) {
    withConstant<kMostPieces>(groups.size(group), [&](auto pieces) {
      constexpr int kPieces = decltype(pieces)::value;
      if constexpr (kLanes == 16) {
        if (areHalves) return listedTiles<kPieces, kLanes / 2>(product, groups.first(group));
      }
      listedTiles<kPieces, kLanes>(product, groups.first(group));
    });
  }
}

// Where its arrays lie, among an operation's prepared floats and in its workspace.
struct ListedPlaces {
  size_t patchPieces, weightPieces, byChannel, winners, channelStarts, byPixel, pixelStarts;

  // A piece is one vector of a patch. There is room for the pieces of the narrowest vectors.
  ListedPlaces(const Patches& p, size_t pooledSize, Places& prepared, Places& workspace)
      : patchPieces(prepared.take(p.weightPitch / 4)),
        weightPieces(prepared.take(p.weightPitch / 4)),
        byChannel(workspace.take(2 * pooledSize + kPadding)),
        winners(workspace.take(pooledSize + kPadding)),
        channelStarts(workspace.take(p.outputs + 1)),
        byPixel(workspace.take(2 * pooledSize + kPadding)),
        pixelStarts(workspace.take(p.pixels + 2)) {}
};

class Listed {
 public:
  Listed(const Patches& patches, const Direct& direct, const ListedPlaces& places, float* prepared,
         float* workspace)
      : p_(patches),
        direct_(direct),
        pieces_(patches.runs * ((patches.runLength + kLanes - 1) / kLanes)),
        patchPieces_(reinterpret_cast<Offset*>(prepared + places.patchPieces)),
        weightPieces_(reinterpret_cast<Offset*>(prepared + places.weightPieces)),
        winners_(reinterpret_cast<Offset*>(workspace + places.winners)),
        channelStarts_(reinterpret_cast<Offset*>(workspace + places.channelStarts)),
        pixelStarts_(reinterpret_cast<Offset*>(workspace + places.pixelStarts)),
        byChannel_(reinterpret_cast<ListEntry*>(workspace + places.byChannel)),
        byPixel_(reinterpret_cast<ListEntry*>(workspace + places.byPixel)) {}

  void writeTables() const {
    for (size_t run = 0, piece = 0; run < p_.runs; ++run) {
      for (size_t k = 0; k < p_.runLength; k += kLanes, ++piece) {
        patchPieces_[piece] = p_.startOfRun(run) + k;
        weightPieces_[piece] = run * p_.runPitch + k;
      }
    }
  }

  // Lists some channels' errors that are not zero, each with its winning pixel's patch. It comes
  // before the next two, and `passErrorsDown` needs all channels.
  void list(const Value& pooled, const float* errors, const float* winners, Range channels) const {
    const Offset* const patchStarts = direct_.patchStarts;
    ListEntry* const entries = byChannel_;
    Offset* const listedWinners = winners_;
    const size_t size = pooled.size, pitch = pooled.pitch;
    size_t count = 0;
    for (size_t c = channels.begin; c < channels.end; ++c) {
      channelStarts_[c] = count;
      for (size_t at = c; at < size; at += pitch) {
        const int32_t winner = load<int32_t>(winners + at);
        const uint32_t bits = load<uint32_t>(errors + at);
        listedWinners[count] = winner;
        entries[count].offset = patchStarts[winner];
        store(&entries[count].factor, bits);
        // The shift drops the sign, so this skips +0 and −0.
        count += bits << 1 != 0;
      }
    }
    channelStarts_[channels.end] = count;
  }

  void addGradient(const float* staged, Range channels, float* gradient) const {
    multiplyLists({.lists = channels.size(),
                   .entries = byChannel_,
                   .starts = channelStarts_ + channels.begin,
                   .from = staged,
                   .fromPieces = patchPieces_,
                   .out = gradient + channels.begin * p_.weightPitch,
                   .outs = {nullptr, p_.weightPitch},
                   .outPieces = weightPieces_},
                  pieces_, fitsHalfVector(p_.runLength));
  }

  void passErrorsDown(const float* weights, float* staged) const {
    sortByPixel();
    multiplyLists({.lists = p_.pixels,
                   .entries = byPixel_,
                   .starts = pixelStarts_,
                   .from = weights,
                   .fromPieces = weightPieces_,
                   .out = staged,
                   .outs = {direct_.patchStarts, 0},
                   .outPieces = patchPieces_},
                  pieces_, fitsHalfVector(p_.runLength));
  }

 private:
  // Each pixel's patch is then added to once. An entry's offset becomes that of its weights.
  void sortByPixel() const {
    const ListEntry* const from = byChannel_;
    ListEntry* const to = byPixel_;
    const Offset *const winners = winners_, *const channelStarts = channelStarts_;
    Offset* const starts = pixelStarts_;
    const size_t pixels = p_.pixels, channels = p_.outputs, weightPitch = p_.weightPitch;
    __builtin_memset(starts, 0, sizeof(Offset) * (pixels + 2));
    for (int i = 0, count = channelStarts[channels]; i < count; ++i) ++starts[winners[i] + 2];
    for (size_t pixel = 0, total = 0; pixel < pixels; ++pixel)
      starts[pixel + 2] = total += starts[pixel + 2];
    for (size_t c = 0; c < channels; ++c) {
      for (int i = channelStarts[c], end = channelStarts[c + 1]; i < end; ++i)
        to[starts[winners[i] + 1]++] = {int32_t(c * weightPitch), from[i].factor};
    }
  }

  const Patches& p_;
  const Direct& direct_;
  const int pieces_;
  Offset *const patchPieces_, *const weightPieces_, *const winners_, *const channelStarts_,
                                                                         *const pixelStarts_;
  ListEntry *const byChannel_, *const byPixel_;
};

}  // namespace localsgd::LOCALSGD_ISA
