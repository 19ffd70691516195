// A layer of one output on rows of pixels, at a cost in proportion to their vectors that are not
// all zero. Its sums have the order of those in products.h, so no result depends on how the rows
// are stored.
#pragma once

#include "../batch_loader.h"
#include "../products.h"

namespace localsgd::LOCALSGD_ISA {

// The pixels' values from 0 to 255.
LOCALSGD_INLINE Floats loadWholes(const Pixel* from) {
#if defined(__AVX512F__)
  const Ints wholes = (Ints)_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(from));
#elif defined(__AVX2__)
  const Ints wholes =
      (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
#else
  const Ints wholes = {uint8_t(from[0]), uint8_t(from[1]), uint8_t(from[2]), uint8_t(from[3])};
#endif
  return __builtin_convertvector(wholes, Floats);
}

// Gives exactly the floats that such pixels stand for.
LOCALSGD_INLINE Floats over255(Floats wholes) {
  // 1/255 is split in two parts, so that the product is rounded once and equals the quotient.
  [[maybe_unused]] constexpr float kHigh = 1.0f / 255, kLow = static_cast<float>(1.0 / 255 - kHigh);
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(wholes, splat(kHigh), wholes * kLow);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(wholes, splat(kHigh), wholes * kLow);
#else
  return wholes / 255.0f;
#endif
}

LOCALSGD_INLINE const Pixel* pixelsOf(const PixelRow& row) {
  return reinterpret_cast<const Pixel*>(row.places + row.count);
}

LOCALSGD_INLINE void prefetchRow(const PixelRow& row) {
  const char* end = reinterpret_cast<const char*>(pixelsOf(row) + row.count * kLanes);
  for (auto* line = reinterpret_cast<const char*>(row.places); line < end; line += 64)
    prefetch(line);
  prefetch(end - 1);
}

// Calls visit(first, places) on each group of a row's vectors. The places are read a turn early, or
// the loads that need them would fill the processor's queues.
template <class Visit>
LOCALSGD_INLINE void forEachGroup(const PixelRow row, Visit visit) {
  static_assert(kVectorGroup * sizeof *row.places == sizeof(uint64_t));
  uint64_t coming = load<uint64_t>(row.places);
  size_t first = 0;
  do {
    size_t places[kVectorGroup];
    LOCALSGD_UNROLL
    for (size_t i = 0; i < kVectorGroup; ++i) places[i] = uint16_t(coming >> 16 * i);
    coming = materialized(load<uint64_t>(row.places + first + kVectorGroup));
    visit(first, places);
  } while ((first += kVectorGroup) < row.count);
}

// Writes each row's sum, and up to a vector of leftovers after them. It leaves the rows' vectors in
// `floats`, for the update.
__attribute__((noinline)) inline void pixelForward(const float* weights, const Block& block,
                                                   float* floats, float* sums) {
  Floats totals[kBlockRows + kLanes];
  const int count = block.count;
  for (int r = 0; r < count; ++r) {
    const PixelRow row = block.pixels[r];
    const Pixel* pixels = pixelsOf(row);
    if (block.hasUpcoming) prefetchRow(block.pixels[count + r]);
    // A group is decoded while the one before is summed, since each step waits for the last.
    Floats total{}, wholes[kVectorGroup];
    LOCALSGD_UNROLL
    for (size_t i = 0; i < kVectorGroup; ++i) wholes[i] = loadWholes(pixels + i * kLanes);
    forEachGroup(row, [&](size_t first, const size_t* places) LOCALSGD_INLINE_LAMBDA {
      Floats cells[kVectorGroup];
      LOCALSGD_UNROLL
      for (size_t i = 0; i < kVectorGroup; ++i) cells[i] = over255(wholes[i]);
      LOCALSGD_UNROLL
      for (size_t i = 0; i < kVectorGroup; ++i) {
        wholes[i] = loadWholes(pixels + (first + kVectorGroup + i) * kLanes);
        store(floats + (first + i) * kLanes, cells[i]);
        total += load(weights + places[i]) * cells[i];
      }
    });
    floats += row.count * kLanes;
    totals[r] = total;
  }
  for (int r = count; r % kLanes != 0; ++r) totals[r] = inRegister(Floats{});
  for (int r = 0; r < count; r += kLanes) store(sums + r, sumEach<kLanes>(totals + r));
}

// Adds factor · rows × errors to `sums`. `zeros` has the layer's stride, and is left as it was.
__attribute__((noinline)) inline void addPixelProducts(const Layer& layer, const Block& block,
                                                       const float* errors, float factor,
                                                       const float* floats, float* zeros,
                                                       float* sums) {
  // A last tile that is so narrow splits its sums, so those vectors are left to it.
  const size_t last = layer.stride / kLanes % kTileVectors, tail = last <= kKeptVectors ? last : 0;
  const size_t length = layer.stride - tail * kLanes;
  const float* tails[kBlockRows];
  for (int r = 0; r < block.count; ++r) {
    const PixelRow row = block.pixels[r];
    const Floats error = splat(errors[r]);
    forEachGroup(row, [&](size_t first, const size_t* places) LOCALSGD_INLINE_LAMBDA {
      LOCALSGD_UNROLL
      for (size_t i = 0; i < kVectorGroup; ++i) {
        float* total = zeros + places[i];
        store(total, load(total) + error * load(floats + (first + i) * kLanes));
      }
    });
    floats += row.count * kLanes;
    tails[r] = floats - tail * kLanes;
  }
#pragma GCC unroll 2
  for (size_t k = 0; k < length; k += kLanes) {
    store(sums + k, load(sums + k) + factor * load(zeros + k));
    store(zeros + k, inRegister(Floats{}));
  }
  if (tail == 0) return;
  for (size_t k = length; k < layer.stride; k += kLanes) store(zeros + k, inRegister(Floats{}));
  addProducts(
      {{tails, block.count}, nullptr, tail * kLanes, errors, 0, 1, factor, sums + length, 0}, 1);
}

}  // namespace localsgd::LOCALSGD_ISA
