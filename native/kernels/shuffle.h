// The order in which a node reads its shard. ts/random/shuffle.ts and cuda/shuffle.cuh compute the
// same order, and checkpoints depend on it, so they must agree bit for bit and none may change.
#pragma once

#include "simd.h"
// Shared code comes after simd.h, whose macros it uses.
#include "shared/threefry.h"

namespace localsgd::LOCALSGD_ISA {

// A place in the grid fits in 16 bits, which doubles the lanes and halves the cost of a multiply.
using Shorts = uint16_t __attribute__((vector_size(4 * kLanes)));
using HalfShorts = uint16_t __attribute__((vector_size(2 * kLanes)));
constexpr int kShortLanes = 2 * kLanes;
constexpr uint16_t kShortIndices[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                      22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

LOCALSGD_INLINE Shorts splatShort(uint32_t value) {
  return Shorts{} + static_cast<uint16_t>(value);
}

LOCALSGD_INLINE Shorts highHalfOfProduct(Shorts a, Shorts b) {
#if defined(__AVX512F__)
  return (Shorts)_mm512_mulhi_epu16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
  return (Shorts)_mm256_mulhi_epu16((__m256i)a, (__m256i)b);
#else
  const Words x = (Words)a, y = (Words)b;
  return (Shorts)((x & 0xffffu) * (y & 0xffffu) >> 16 | ((x >> 16) * (y >> 16) & 0xffff0000u));
#endif
}

// GCC 12 splits the portable conversions into halves.
LOCALSGD_INLINE Words loadWidened(const uint16_t* from) {
#if defined(__AVX512F__)
  return (Words)_mm512_maskz_cvtepu16_epi32(0xffff, load<__m256i>(from));
#else
  return __builtin_convertvector(load<HalfShorts>(from), Words);
#endif
}

// Returns place % length, given that place < 2 · length. The lanes are unsigned, so the difference
// is the smaller value only if the place is past the end.
template <class Vector>
LOCALSGD_INLINE Vector wrap(Vector place, Vector length) {
  const Vector wrapped = place - length;
  return wrapped < place ? wrapped : place;
}

// Moves `place` along a cycle of `length`, by an amount that hashes `line` and `salt`.
LOCALSGD_INLINE Shorts rotateLine(Shorts place, Shorts length, Shorts line, Shorts salt) {
  const Shorts mixed = line * 0x88b5;
  const Shorts hash = ((mixed ^ mixed >> 7) + salt) * 0xdb2d;
  return wrap(place + highHalfOfProduct(hash, length), length);
}

// Writes the shard's rows at stream positions [position, position + count) to `out`, which has room
// for kWindowPitch, and then a vector of zeros. A shuffle lays the shard out as a grid with a short
// last line, and rotates its columns and lines in turn; so any position can be looked up with no
// state.
inline void shuffledRows(const Stream& stream, uint64_t position, int count, uint32_t* out) {
  constexpr uint16_t kKeyStep = 0x9e37;
  const uint32_t size = stream.rowCount;
  const uint32_t widthBits = size < 2 ? 0 : (32 - __builtin_clz(size - 1)) / 2;
  const uint32_t width = 1u << widthBits;
  const uint32_t lastLine = (size - 1) >> widthBits;
  const uint32_t lastWidth = size - (lastLine << widthBits);
  const uint32_t sweeps = widthBits >= 4 ? 3 : 12 / greater(widthBits, 1u);

  alignas(64) uint16_t lines[kWindowPitch], columns[kWindowPitch];
  alignas(64) uint16_t keys[kWindowPitch], salts[kWindowPitch];
  // Older processors take three times as long over a 64-bit division.
  const uint64_t passes = position >> 32 ? position / size : static_cast<uint32_t>(position) / size;
  uint32_t pass = static_cast<uint32_t>(passes);
  uint32_t place = static_cast<uint32_t>(position - passes * size);
  const int padded = (count + kShortLanes - 1) / kShortLanes * kShortLanes;
  uint32_t lows[kLanes], highs[kLanes];
  for (int done = 0, lane = 0; done < count; lane = (lane + 1) % kLanes, place = 0) {
    if (lane == 0) {
      const auto drawn = threefry(stream.key, Words{} + stream.node, (Words)laneIndices() + pass);
      store(lows, drawn.low);
      store(highs, drawn.high);
      pass += kLanes;
    }
    const uint32_t offset = static_cast<uint32_t>(uint64_t{highs[lane]} * size >> 32);
    const int taken = static_cast<int>(lesser<uint32_t>(count - done, size - place));
    // The last pass also fills the spare lanes, whose results are not used.
    const int end = done + taken == count ? padded : done + taken;
    const Shorts key = splatShort(lows[lane]), salt = splatShort(lows[lane] >> 16);
    for (int i = done; i < end; i += kShortLanes, place += kShortLanes) {
      const Shorts along = load<Shorts>(kShortIndices) + splatShort(place & (width - 1));
      store(lines + i, (along >> widthBits) + splatShort(place >> widthBits));
      store(columns + i, along & splatShort(width - 1));
      store(keys + i, key);
      store(salts + i, salt);
      store(out + i, Words{} + offset);
      store(out + i + kLanes, Words{} + offset);
    }
    done += taken;
  }

  // Each vector is one long chain of multiplies, so several go through the sweeps side by side.
  const auto mix = [&](int first, auto vectors) LOCALSGD_INLINE_LAMBDA {
    constexpr int kVectors = decltype(vectors)::value;
    Shorts line[kVectors], column[kVectors];
    LOCALSGD_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      line[v] = load<Shorts>(lines + first + v * kShortLanes);
      column[v] = load<Shorts>(columns + first + v * kShortLanes);
    }
    const Shorts tall = splatShort(lastLine + 1), low = splatShort(lastLine);
    const Shorts wide = splatShort(width), narrow = splatShort(lastWidth);
    // Keys and salts stay in memory, which leaves the registers to more vectors.
    const auto rotate = [&](int v, Shorts along, Shorts length,
                            Shorts across) LOCALSGD_INLINE_LAMBDA {
      const int at = first + v * kShortLanes;
      const Shorts key = load<Shorts>(keys + at);
      store(keys + at, key + kKeyStep);
      return rotateLine(along, length, across + key, load<Shorts>(salts + at));
    };
    for (uint32_t sweep = 0; sweep < sweeps; ++sweep) {
      LOCALSGD_UNROLL
      for (int v = 0; v < kVectors; ++v)
        line[v] = rotate(v, line[v], column[v] < narrow ? tall : low, column[v]);
      LOCALSGD_UNROLL
      for (int v = 0; v < kVectors; ++v)
        column[v] = rotate(v, column[v], line[v] == low ? narrow : wide, line[v]);
    }
    LOCALSGD_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      store(lines + first + v * kShortLanes, line[v]);
      store(columns + first + v * kShortLanes, column[v]);
    }
  };
  constexpr int kSideBySide = kRegisters / 4;
  for (int first = 0; first < padded; first += kSideBySide * kShortLanes) {
    withConstant<kSideBySide>(lesser((padded - first) / kShortLanes, kSideBySide),
                              [&](auto vectors) LOCALSGD_INLINE_LAMBDA { mix(first, vectors); });
  }
  for (int i = 0; i < count; i += kLanes) {
    const Words line = loadWidened(lines + i), column = loadWidened(columns + i);
    store(out + i, wrap((line << widthBits) + column + load<Words>(out + i), Words{} + size));
  }
  store(out + count, Words{});
}

}  // namespace localsgd::LOCALSGD_ISA
