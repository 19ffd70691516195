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

// How far a line of that length is rotated, which hashes `line` and `salt`.
LOCALSGD_INLINE Shorts rotationOf(Shorts length, Shorts line, Shorts salt) {
  const Shorts mixed = line * 0x88b5;
  return highHalfOfProduct(((mixed ^ mixed >> 7) + salt) * 0xdb2d, length);
}

constexpr uint16_t kKeyStep = 0x9e37;

// A shuffle lays the shard out as a grid with a short last line, and rotates its columns and lines
// in turn; so any position can be looked up with no state.
struct Grid {
  const uint32_t size, widthBits, width, lastLine, lastWidth, sweeps;

  explicit Grid(uint32_t rows)
      : size(rows),
        widthBits(size < 2 ? 0 : (32 - __builtin_clz(size - 1)) / 2),
        width(1u << widthBits),
        lastLine((size - 1) >> widthBits),
        lastWidth(size - (lastLine << widthBits)),
        sweeps(widthBits >= 4 ? 3 : 12 / greater(widthBits, 1u)) {}
};

// Calls visit(done, taken, place, random, offset) for each pass over the shard that `count` rows of
// the stream meet: `taken` rows from `place` on, after `done` earlier ones. `random` keys the
// pass's rotations, and `offset` is a last one of the whole shard.
template <class Visit>
LOCALSGD_INLINE void forEachPass(const Stream& stream, uint64_t position, int count, Visit visit) {
  const uint32_t size = stream.rowCount;
  // Older processors take three times as long over a 64-bit division.
  const uint64_t passes = position >> 32 ? position / size : static_cast<uint32_t>(position) / size;
  uint32_t pass = static_cast<uint32_t>(passes);
  uint32_t place = static_cast<uint32_t>(position - passes * size);
  uint32_t lows[kLanes], highs[kLanes];
  for (int done = 0, lane = 0; done < count; lane = (lane + 1) % kLanes, place = 0) {
    if (lane == 0) {
      const auto drawn = threefry(stream.key, Words{} + stream.node, (Words)laneIndices() + pass);
      store(lows, drawn.low);
      store(highs, drawn.high);
      pass += kLanes;
    }
    const int taken = static_cast<int>(lesser<uint32_t>(count - done, size - place));
    visit(done, taken, place, lows[lane],
          static_cast<uint32_t>(uint64_t{highs[lane]} * size >> 32));
    done += taken;
  }
}

#if defined(__AVX2__)
// The grid of a shard of up to 256 rows has at most 16 lines and columns. So a pass hashes each
// rotation's 16 amounts once, and a byte shuffle then looks them up for 32 rows at a time.
inline void shuffleByTables(const Stream& stream, uint64_t position, int count, uint32_t* out) {
  using Bytes = uint8_t __attribute__((vector_size(32)));
  constexpr int kMostSweeps = 4;
  const auto tableOf = [](Shorts values) LOCALSGD_INLINE_LAMBDA {
    const __m256i first = load<__m256i>(&values);
    const __m128i packed =
        _mm_packus_epi16(_mm256_castsi256_si128(first), _mm256_extracti128_si256(first, 1));
    return _mm256_set_m128i(packed, packed);
  };
  const auto pick = [](__m256i table, Bytes at) LOCALSGD_INLINE_LAMBDA {
    return (Bytes)_mm256_shuffle_epi8(table, (__m256i)at);
  };
  const Grid grid(stream.rowCount);
  const Shorts indices = load<Shorts>(kShortIndices), low = splatShort(grid.lastLine);
  const Shorts heights = indices < splatShort(grid.lastWidth) ? low + 1 : low;
  const Shorts widths = indices == low ? splatShort(grid.lastWidth) : splatShort(grid.width);
  const __m256i heightTable = tableOf(heights), widthTable = tableOf(widths);
  const Bytes steps = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                       16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
  const __m128i bits = _mm_cvtsi32_si128(grid.widthBits);
  const uint8_t lastColumn = grid.width - 1;

  alignas(64) uint8_t rows[kWindowRows + 3 * sizeof(Bytes)];
  forEachPass(
      stream, position, count,
      [&](int done, int taken, uint32_t place, uint32_t random,
          uint32_t offset) LOCALSGD_INLINE_LAMBDA {
        __m256i down[kMostSweeps], across[kMostSweeps];
        const Shorts salt = splatShort(random >> 16);
        Shorts keyed = indices + splatShort(random);
        for (uint32_t sweep = 0; sweep < grid.sweeps; ++sweep, keyed += uint16_t(2 * kKeyStep)) {
          down[sweep] = tableOf(rotationOf(heights, keyed, salt));
          across[sweep] = tableOf(rotationOf(widths, keyed + kKeyStep, salt));
        }
        const Bytes back = Bytes{} + uint8_t(grid.size - offset), on = Bytes{} + uint8_t(offset);
        // Three vectors go side by side, since each is one long chain.
        for (int i = 0; i < taken; i += 3 * sizeof(Bytes)) {
          Bytes line[3], column[3];
          LOCALSGD_UNROLL
          for (int v = 0; v < 3; ++v) {
            const Bytes at = steps + uint8_t(place + i + v * sizeof(Bytes));
            column[v] = at & lastColumn;
            line[v] = (Bytes)_mm256_srl_epi16((__m256i)(at - column[v]), bits);
          }
          for (uint32_t sweep = 0; sweep < grid.sweeps; ++sweep) {
            LOCALSGD_UNROLL
            for (int v = 0; v < 3; ++v)
              line[v] = wrap(line[v] + pick(down[sweep], column[v]), pick(heightTable, column[v]));
            LOCALSGD_UNROLL
            for (int v = 0; v < 3; ++v)
              column[v] = wrap(column[v] + pick(across[sweep], line[v]), pick(widthTable, line[v]));
          }
          LOCALSGD_UNROLL
          for (int v = 0; v < 3; ++v) {
            const Bytes row = (Bytes)_mm256_sll_epi16((__m256i)line[v], bits) + column[v];
            store(rows + done + i + v * sizeof(Bytes), row >= back ? row - back : row + on);
          }
        }
      });
  for (int i = 0; i < count; i += 8)
    store(out + i, _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<__m128i*>(rows + i))));
}
#endif

// Hashes the rotations of each row by itself.
inline void shuffleByRows(const Stream& stream, uint64_t position, int count, uint32_t* out) {
  const Grid grid(stream.rowCount);
  const uint32_t widthBits = grid.widthBits, width = grid.width;
  alignas(64) uint16_t lines[kWindowPitch], columns[kWindowPitch];
  alignas(64) uint16_t keys[kWindowPitch], salts[kWindowPitch];
  const int padded = (count + kShortLanes - 1) / kShortLanes * kShortLanes;
  forEachPass(stream, position, count,
              [&](int done, int taken, uint32_t place, uint32_t random, uint32_t offset)
                  LOCALSGD_INLINE_LAMBDA {
                    // The last pass also fills the spare lanes, whose results are not used.
                    const int end = done + taken == count ? padded : done + taken;
                    const Shorts key = splatShort(random), salt = splatShort(random >> 16);
                    for (int i = done; i < end; i += kShortLanes, place += kShortLanes) {
                      const Shorts along =
                          load<Shorts>(kShortIndices) + splatShort(place & (width - 1));
                      store(lines + i, (along >> widthBits) + splatShort(place >> widthBits));
                      store(columns + i, along & splatShort(width - 1));
                      store(keys + i, key);
                      store(salts + i, salt);
                      store(out + i, Words{} + offset);
                      store(out + i + kLanes, Words{} + offset);
                    }
                  });

  // Each vector is one long chain of multiplies, so several go through the sweeps side by side.
  const auto mix = [&](int first, auto vectors) LOCALSGD_INLINE_LAMBDA {
    constexpr int kVectors = decltype(vectors)::value;
    Shorts line[kVectors], column[kVectors];
    LOCALSGD_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      line[v] = load<Shorts>(lines + first + v * kShortLanes);
      column[v] = load<Shorts>(columns + first + v * kShortLanes);
    }
    const Shorts tall = splatShort(grid.lastLine + 1), low = splatShort(grid.lastLine);
    const Shorts wide = splatShort(width), narrow = splatShort(grid.lastWidth);
    // Keys and salts stay in memory, which leaves the registers to more vectors.
    const auto rotate = [&](int v, Shorts along, Shorts length,
                            Shorts across) LOCALSGD_INLINE_LAMBDA {
      const int at = first + v * kShortLanes;
      const Shorts key = load<Shorts>(keys + at);
      store(keys + at, key + kKeyStep);
      return wrap(along + rotationOf(length, across + key, load<Shorts>(salts + at)), length);
    };
    for (uint32_t sweep = 0; sweep < grid.sweeps; ++sweep) {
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
    store(out + i, wrap((line << widthBits) + column + load<Words>(out + i), Words{} + grid.size));
  }
}

// Writes the shard's rows at stream positions [position, position + count) to `out`, which has room
// for kWindowPitch, and then a vector of zeros.
inline void shuffledRows(const Stream& stream, uint64_t position, int count, uint32_t* out) {
#if defined(__AVX2__)
  // A pass's tables pay only if it has this many rows.
  constexpr int kFewestTabled = 48;
  const bool isTabled =
      lesser<uint32_t>(stream.rowCount, count) >= kFewestTabled && stream.rowCount <= 256;
  (isTabled ? shuffleByTables : shuffleByRows)(stream, position, count, out);
#else
  shuffleByRows(stream, position, count, out);
#endif
  store(out + count, Words{});
}

}  // namespace localsgd::LOCALSGD_ISA
