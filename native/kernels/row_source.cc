// Encodes rows from their sources, with the bits that ts/data/preprocess gives them. Like
// kernels.cc, this is compiled once for each instruction set.
#include "row_source.h"

#include "simd.h"

namespace localsgd::LOCALSGD_ISA {
namespace {

template <class Cell, int Lanes>
struct CellsOf {
  typedef Cell Type __attribute__((vector_size(sizeof(Cell) * Lanes)));
};

template <class Cell>
LOCALSGD_INLINE Floats loadFloats(const char* cells) {
#if defined(__AVX512F__)
  if constexpr (sizeof(Cell) == 1)
    return __builtin_convertvector((Ints)_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(cells)),
                                   Floats);
#elif defined(__AVX2__)
  if constexpr (sizeof(Cell) == 1)
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(cells))));
#endif
  // So many doubles fill two registers, and no function may return them.
  typename CellsOf<Cell, kLanes>::Type values;
  __builtin_memcpy(&values, cells, sizeof values);
  return __builtin_convertvector(values, Floats);
}

template <class Cell>
LOCALSGD_INLINE Doubles loadDoubles(const char* cells) {
#if defined(__AVX512F__)
  if constexpr (sizeof(Cell) == 1)
    return _mm512_maskz_cvtepi32_pd(0xff,
                                    _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(cells))));
#elif defined(__AVX2__)
  if constexpr (sizeof(Cell) == 1)
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(load<int32_t>(cells))));
#endif
  if constexpr (sizeof(Cell) == 4) return loadWidened(reinterpret_cast<const float*>(cells));
  return __builtin_convertvector(load<typename CellsOf<Cell, kDoubleLanes>::Type>(cells), Doubles);
}

template <class Use>
LOCALSGD_INLINE void withCell(CellType type, Use use) {
  type == CellType::uint8 ? use(uint8_t{}) : type == CellType::float32 ? use(0.0f) : use(0.0);
}

// Calls vector(at) on vectors that cover `count` values, of which the last may overlap the one
// before. With too few for a vector, it calls single(at) on each.
template <int Lanes, class Vector, class Single>
LOCALSGD_INLINE void cover(size_t count, Vector vector, Single single) {
  if (count < Lanes) {
    for (size_t at = 0; at < count; ++at) single(at);
    return;
  }
  for (size_t at = 0; at + Lanes < count; at += Lanes) vector(at);
  vector(count - Lanes);
}

// With the divisor's reciprocal known, a product and two fused steps round as a division does
// (Brisebarre, Muller and Raina, 2004).
LOCALSGD_INLINE Doubles quotient(Doubles dividend, Doubles divisor,
                                 [[maybe_unused]] Doubles reciprocal) {
#if defined(__AVX512F__)
  const Doubles rough = dividend * reciprocal;
  return _mm512_fnmadd_pd(_mm512_fmsub_pd(rough, divisor, dividend), reciprocal, rough);
#elif defined(__AVX2__)
  const Doubles rough = dividend * reciprocal;
  return _mm256_fnmadd_pd(_mm256_fmsub_pd(rough, divisor, dividend), reciprocal, rough);
#else
  return dividend / divisor;
#endif
}

// `IsPlain` means that no cell is a gap, and that there are reciprocals.
template <class Cell, bool IsPlain>
LOCALSGD_INLINE void scale(const RowSource& source, size_t first, const char* cells, size_t count,
                           float* to) {
  const double *means = source.means + first, *scales = source.scales + first;
  const double* fills = !IsPlain && source.fills ? source.fills + first : nullptr;
  const double* reciprocals = source.reciprocals ? source.reciprocals + first : nullptr;
  cover<kDoubleLanes>(
      count,
      [=](size_t at) LOCALSGD_INLINE_LAMBDA {
        Doubles values = loadDoubles<Cell>(cells + at * sizeof(Cell));
        if (fills) values = values == values ? values : load<Doubles>(fills + at);
        values -= load<Doubles>(means + at);
        const Doubles divisor = load<Doubles>(scales + at);
        values = IsPlain || reciprocals ? quotient(values, divisor, load<Doubles>(reciprocals + at))
                                        : values / divisor;
        store(to + at, __builtin_convertvector(values, HalfFloats));
      },
      [=](size_t at) LOCALSGD_INLINE_LAMBDA {
        const double cell = load<Cell>(cells + at * sizeof(Cell));
        to[at] = static_cast<float>(((fills && cell != cell ? fills[at] : cell) - means[at]) /
                                    scales[at]);
      });
}

// Encodes `count` numbers of a run, from its value `done` on.
template <class Cell>
LOCALSGD_INLINE void encode(const RowSource& source, const ColumnRun& run, const char* row,
                            size_t done, size_t count, float* to) {
  const char* cells = row + (run.offset + done) * sizeof(Cell);
  const auto each = [=](auto change) LOCALSGD_INLINE_LAMBDA {
    cover<kLanes>(
        count,
        [=](size_t at) LOCALSGD_INLINE_LAMBDA {
          store(to + at, change(loadFloats<Cell>(cells + at * sizeof(Cell))));
        },
        [=](size_t at) LOCALSGD_INLINE_LAMBDA {
          to[at] = change(static_cast<float>(load<Cell>(cells + at * sizeof(Cell))));
        });
  };
  if (run.kind == ColumnRun::Kind::copied) {
    each([](auto value) LOCALSGD_INLINE_LAMBDA { return value; });
  } else if (run.kind == ColumnRun::Kind::divided) {
    each([divisor = run.divisor](auto value) LOCALSGD_INLINE_LAMBDA { return value / divisor; });
  } else if (!source.fills && source.reciprocals) {
    scale<Cell, true>(source, run.first + done, cells, count, to);
  } else {
    scale<Cell, false>(source, run.first + done, cells, count, to);
  }
}

// Null for a gap, and for a category that training never saw.
template <class Cell>
LOCALSGD_INLINE const Category* categoryOf(const RowSource& source, const ColumnRun& run,
                                           const char* row) {
  // Adding 0 makes −0 and +0 one cell.
  const double cell = load<Cell>(row + run.offset * sizeof(Cell)) + 0.0;
  const Category* table = source.categories + run.first;
  const size_t mask = (size_t{1} << run.bits) - 1;
  for (size_t at = load<uint64_t>(&cell) * kCategoryHash >> (64 - run.bits);;
       at = (at + 1) & mask) {
    if (table[at].cell == cell) return table + at;
    if (table[at].cell != table[at].cell) return nullptr;
  }
}

template <class Cell>
LOCALSGD_INLINE void encodeFloats(const RowSource& source, const char* row, float* to) {
  for (const ColumnRun* run = source.runs; run < source.runs + source.runCount; ++run) {
    if (run->kind != ColumnRun::Kind::oneHot) {
      encode<Cell>(source, *run, row, 0, run->count, to + run->input);
      continue;
    }
    __builtin_memset(to + run->input, 0, sizeof(float) * run->count);
    if (const Category* found = categoryOf<Cell>(source, *run, row)) to[found->input] = 1;
  }
}

#if defined(__AVX512F__)
// The first `count` lanes, or all.
LOCALSGD_INLINE __mmask16 lanesUpTo(size_t count) { return (1u << lesser<size_t>(count, 16)) - 1; }

// Writes a whole vector of entries.
LOCALSGD_INLINE void storeEntries(SparseEntry* to, __m512i places, __m512i values) {
  const Ints low = (laneIndices() >> 1) + (laneIndices() & 1) * kLanes, high = low + kLanes / 2;
  store(to, _mm512_permutex2var_epi32(places, (__m512i)low, values));
  store(to + kLanes / 2, _mm512_permutex2var_epi32(places, (__m512i)high, values));
}

LOCALSGD_INLINE SparseEntry* appendLanes(__mmask16 kept, Words places, __m512i values,
                                         SparseEntry* end) {
  storeEntries(end, _mm512_maskz_compress_epi32(kept, (__m512i)places),
               _mm512_maskz_compress_epi32(kept, values));
  return end + __builtin_popcount(kept);
}
#endif

// The most values that the next two functions take.
constexpr uint32_t kMostAppended = 1024;

// Appends the values that are not zero. `values` can be read in whole vectors.
LOCALSGD_INLINE SparseEntry* appendNonZeros(const float* values, uint32_t count, uint32_t input,
                                            uint32_t pitch, SparseEntry* end) {
#if defined(__AVX512F__)
  Words places = ((Words)laneIndices() + input) * pitch;
  for (uint32_t at = 0; at < count; at += kLanes, places += kLanes * pitch) {
    const __m512i bits = load<__m512i>(values + at);
    const __mmask16 kept =
        _mm512_mask_test_epi32_mask(lanesUpTo(count - at), bits, _mm512_set1_epi32(INT32_MAX));
    end = appendLanes(kept, places, bits, end);
  }
#elif defined(__AVX2__)
  for (uint32_t at = 0; at < count; at += 64) {
    const uint32_t some = lesser(count - at, 64u);
    uint64_t kept = 0;
    for (uint32_t lane = 0; lane < some; lane += kLanes)
      kept |= uint64_t(_mm256_movemask_ps((Floats)(load(values + at + lane) != 0))) << lane;
    for (kept &= ~uint64_t{0} >> (64 - some); kept != 0; kept &= kept - 1) {
      const uint32_t index = at + __builtin_ctzll(kept);
      *end++ = {(input + index) * pitch, values[index]};
    }
  }
#else
  for (uint32_t at = 0; at < count; ++at) {
    *end = {(input + at) * pitch, values[at]};
    end += values[at] != 0;
  }
#endif
  return end;
}

// The same for bytes, of which only those that are not zero are divided.
LOCALSGD_INLINE SparseEntry* appendBytes(const char* bytes, uint32_t count, float divisor,
                                         uint32_t input, uint32_t pitch, SparseEntry* end) {
#if defined(__AVX512F__)
  // Each has its index above its byte.
  alignas(64) uint32_t found[kMostAppended + kLanes];
  size_t length = 0;
  Words indices = (Words)laneIndices() << 8;
  const auto find = [&](__m128i some) LOCALSGD_INLINE_LAMBDA {
    const __m512i wide = _mm512_maskz_cvtepu8_epi32(0xffff, some);
    const __mmask16 kept = _mm512_test_epi32_mask(wide, wide);
    store(found + length, _mm512_maskz_compress_epi32(kept, (__m512i)((Words)wide | indices)));
    length += __builtin_popcount(kept);
    indices += kLanes << 8;
  };
  uint32_t at = 0;
  for (; at + kLanes <= count; at += kLanes) find(load<__m128i>(bytes + at));
  find(_mm_maskz_loadu_epi8(lanesUpTo(count - at), bytes + at));
  for (at = 0; at < length; at += kLanes) {
    const Words both = (Words)_mm512_maskz_loadu_epi32(lanesUpTo(length - at), found + at);
    storeEntries(end + at, (__m512i)(((both >> 8) + input) * pitch),
                 (__m512i)(__builtin_convertvector((Ints)(both & 255), Floats) / divisor));
  }
  return end + length;
#else
  uint32_t at = 0;
  const auto entryAt = [=](uint32_t index) LOCALSGD_INLINE_LAMBDA {
    return SparseEntry{(input + index) * pitch, static_cast<uint8_t>(bytes[index]) / divisor};
  };
#if defined(__AVX2__)
  for (; at + 64 <= count; at += 64) {
    const auto zerosAt = [=](uint32_t half) LOCALSGD_INLINE_LAMBDA -> uint64_t {
      const __m256i some = load<__m256i>(bytes + at + half);
      return uint32_t(_mm256_movemask_epi8(_mm256_cmpeq_epi8(some, _mm256_setzero_si256())));
    };
    for (uint64_t kept = ~(zerosAt(0) | zerosAt(32) << 32); kept != 0; kept &= kept - 1)
      *end++ = entryAt(at + __builtin_ctzll(kept));
  }
#endif
  for (; at < count; ++at) {
    if (bytes[at] != 0) *end++ = entryAt(at);
  }
  return end;
#endif
}

template <class Cell>
LOCALSGD_INLINE SparseEntry* encodeNonZeros(const RowSource& source, const char* row,
                                            uint32_t pitch, SparseEntry* end) {
  alignas(64) float values[kMostAppended + kLanes];
  for (const ColumnRun* run = source.runs; run < source.runs + source.runCount; ++run) {
    if (run->kind == ColumnRun::Kind::oneHot) {
      if (const Category* found = categoryOf<Cell>(source, *run, row))
        *end++ = {found->input * pitch, 1};
      continue;
    }
    for (uint32_t done = 0; done < run->count; done += kMostAppended) {
      const uint32_t count = lesser(run->count - done, kMostAppended);
      if (sizeof(Cell) == 1 && run->kind != ColumnRun::Kind::scaled) {
        end = appendBytes(row + run->offset + done, count, run->divisor, run->input + done, pitch,
                          end);
        continue;
      }
      store(values + count / kLanes * kLanes, Floats{});
      encode<Cell>(source, *run, row, done, count, values);
      end = appendNonZeros(values, count, run->input + done, pitch, end);
    }
  }
  return end;
}

// An index that training never saw is left out.
LOCALSGD_INLINE SparseEntry* copyNonZeros(const RowSource& source, size_t row, const RowGoal& goal,
                                          SparseEntry* end) {
  const char *indices = source.indices, *values = source.cells;
  const uint32_t firstIndex = source.firstIndex, features = goal.features, pitch = goal.weightPitch;
  size_t at = source.starts[row];
  const size_t last = source.starts[row + 1];
#if defined(__AVX512F__)
  for (; at < last; at += kLanes) {
    const __mmask16 own = lanesUpTo(last - at);
    const Words inputs = (Words)_mm512_maskz_loadu_epi32(own, indices + 4 * at) - firstIndex;
    end =
        appendLanes(_mm512_mask_cmplt_epu32_mask(own, (__m512i)inputs, _mm512_set1_epi32(features)),
                    inputs * pitch, _mm512_maskz_loadu_epi32(own, values + 4 * at), end);
  }
#elif defined(__AVX2__)
  for (; at + kLanes <= last; at += kLanes, end += kLanes) {
    const Words inputs = load<Words>(indices + 4 * at) - firstIndex;
    if (_mm256_movemask_ps((Floats)(inputs >= features)) != 0) break;
    const Floats places = (Floats)(inputs * pitch), found = load(values + 4 * at);
    const Floats low = _mm256_unpacklo_ps(places, found), high = _mm256_unpackhi_ps(places, found);
    store(end, _mm256_permute2f128_ps(low, high, 0x20));
    store(end + kLanes / 2, _mm256_permute2f128_ps(low, high, 0x31));
  }
#endif
  for (; at < last; ++at) {
    const uint32_t input = load<uint32_t>(indices + 4 * at) - firstIndex;
    if (input < features) *end++ = {input * pitch, load<float>(values + 4 * at)};
  }
  return end;
}

template <class Cell>
LOCALSGD_INLINE const uint8_t* encodeBytes(const RowSource& source, const char* row, uint8_t* to) {
  if (sizeof(Cell) == 1 && source.runCount == 1)
    return reinterpret_cast<const uint8_t*>(row) + source.runs->offset;
  for (const ColumnRun* run = source.runs; run < source.runs + source.runCount; ++run) {
    for (size_t at = 0; at < run->count; ++at) {
      const Cell cell = load<Cell>(row + (run->offset + at) * sizeof(Cell));
      to[run->input + at] = cell > 0 && cell <= Cell{255} ? static_cast<uint8_t>(cell) : 0;
    }
  }
  return to;
}

LOCALSGD_INLINE const RowSource& sourceOf(const RowSource* sources, uint32_t row) {
  while (row - sources->firstRow >= sources->rowCount) ++sources;
  return *sources;
}

// The processor goes on by itself in a longer row.
LOCALSGD_INLINE void prefetchBytes(const char* first, size_t count) {
  constexpr size_t kMostBytes = 1024;
  const uintptr_t start = reinterpret_cast<uintptr_t>(first);
  for (uintptr_t at = start & ~uintptr_t{63}; at < start + lesser(count, kMostBytes); at += 64)
    prefetch(reinterpret_cast<const char*>(at));
}

LOCALSGD_INLINE void prefetchRow(const RowSource* sources, uint32_t number) {
  const RowSource& source = sourceOf(sources, number);
  const size_t row = number - source.firstRow;
  if (!source.starts) return prefetchBytes(source.cells + row * source.rowBytes, source.rowBytes);
  const size_t first = 4 * source.starts[row], count = 4 * source.starts[row + 1] - first;
  prefetchBytes(source.indices + first, count);
  prefetchBytes(source.cells + first, count);
}

// Each row may miss the TLB. Those misses overlap best in a tight loop over one line of each.
LOCALSGD_INLINE void prefetchStarts(const RowSource* sources, const uint32_t* rows, size_t count) {
  const auto each = [=](auto use) LOCALSGD_INLINE_LAMBDA {
    for (size_t i = 0; i < count; ++i) {
      const RowSource& source = sourceOf(sources, rows[i]);
      use(source, size_t{rows[i] - source.firstRow});
    }
  };
  if (!sources->starts)
    return each(
        [](const RowSource& from, size_t row) { prefetch(from.cells + row * from.rowBytes); });
  each([](const RowSource& from, size_t row) { prefetch(from.starts + row); });
  each([](const RowSource& from, size_t row) {
    prefetch(from.indices + 4 * from.starts[row]);
    prefetch(from.cells + 4 * from.starts[row]);
  });
}

void gather(const RowSource* sources, const RowGoal& given, const Gathering& work) {
  constexpr size_t kAhead = 12;
  const RowGoal goal = given;
  const size_t known = work.count + work.upcoming;
  if (work.isFirst) {
    prefetchStarts(sources, work.rows, known);
    for (size_t i = 0; i < lesser(kAhead, known); ++i) prefetchRow(sources, work.rows[i]);
  }
  SparseEntry* entries = static_cast<SparseEntry*>(work.buffer);
  for (size_t i = 0; i < work.count; ++i) {
    if (i + kAhead < known) prefetchRow(sources, work.rows[i + kAhead]);
    const RowSource& source = sourceOf(sources, work.rows[i]);
    const size_t index = work.rows[i] - source.firstRow;
    const char* row = source.cells + index * source.rowBytes;
    withCell(source.type, [&]<class Cell>(Cell) LOCALSGD_INLINE_LAMBDA {
      if (goal.form == RowForm::floats) {
        float* to = static_cast<float*>(work.buffer) + i * goal.stride;
        encodeFloats<Cell>(source, row, to);
        if (goal.hasConstant) to[goal.features] = 1;
      } else if (goal.form == RowForm::bytes) {
        work.bytes[i] =
            encodeBytes<Cell>(source, row, static_cast<uint8_t*>(work.buffer) + i * goal.stride);
      } else {
        SparseEntry* end = source.starts
                               ? copyNonZeros(source, index, goal, entries)
                               : encodeNonZeros<Cell>(source, row, goal.weightPitch, entries);
        work.sparse[i] = {entries, static_cast<size_t>(end - entries)};
        entries = end + kFreeEntries;
      }
    });
  }
}

// JavaScript rounds a product before it adds it, so the compiler must not fuse the two.
template <class Value>
LOCALSGD_INLINE Value rounded(Value product) {
#if defined(__x86_64__)
  __asm__("" : "+x"(product));
#elif defined(__aarch64__)
  __asm__("" : "+w"(product));
#else
  __asm__("" : "+m"(product));
#endif
  return product;
}

template <class Value, class Read>
LOCALSGD_INLINE void sumDown(const CellTile& tile, Read read, const double* centres, bool squares,
                             double* sums, double* gaps) {
  const Value centre = load<Value>(centres), zero{}, one = zero + 1;
  Value sum = load<Value>(sums), missing = load<Value>(gaps);
  for (size_t r = 0; r < tile.rowCount; ++r) {
    const Value deviation = read(tile.rows[r]) - centre;
    const Value term = squares ? rounded(deviation * deviation) : deviation;
    sum += deviation == deviation ? term : zero;
    missing += deviation == deviation ? zero : one;
  }
  store(sums, sum);
  store(gaps, missing);
}

void sumCells(const CellTile& tile, const double* centres, bool squares, double* sums,
              double* gaps) {
  withCell(tile.type, [&]<class Cell>(Cell) LOCALSGD_INLINE_LAMBDA {
    size_t c = 0;
    const auto cell = [&](const char* row) { return row + (tile.offset + c) * sizeof(Cell); };
    for (; c + kDoubleLanes <= tile.count; c += kDoubleLanes) {
      sumDown<Doubles>(
          tile, [&](const char* row) { return loadDoubles<Cell>(cell(row)); }, centres + c, squares,
          sums + c, gaps + c);
    }
    for (; c < tile.count; ++c) {
      sumDown<double>(
          tile, [&](const char* row) -> double { return load<Cell>(cell(row)); }, centres + c,
          squares, sums + c, gaps + c);
    }
  });
}

}  // namespace

extern const SourceKernels kSourceKernels = {gather, sumCells};

}  // namespace localsgd::LOCALSGD_ISA
