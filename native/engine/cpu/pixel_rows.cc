#include "pixel_rows.h"

#include <bit>
#include <cstring>

namespace localsgd {
namespace {

float valueOf(Pixel pixel) { return static_cast<uint8_t>(pixel) / 255.0f; }

}  // namespace

PixelRows::PixelRows(size_t rowCount, size_t stride, size_t lanes)
    : stride_(stride), lanes_(lanes), pixels_(stride) {
  // A row that is never written holds zeros.
  rows_.assign(rowCount, pack());
}

bool PixelRows::write(size_t row, const float* values) {
  Pixel* const pixels = pixels_.data();
  uint32_t differences = 0;
  for (size_t i = 0, length = stride_; i < length; ++i) {
    const float value = values[i];
    pixels[i] =
        static_cast<Pixel>(static_cast<int>((value > 0 && value <= 1 ? value : 0) * 255 + 0.5f));
    differences |= std::bit_cast<uint32_t>(valueOf(pixels[i])) ^ std::bit_cast<uint32_t>(value);
  }
  if (differences == 0) rows_[row] = pack();
  return differences == 0;
}

PixelRow PixelRows::pack() {
  const size_t wordsEach = 1 + lanes_ / sizeof(uint16_t);
  const size_t body = stride_ - kKeptVectors * lanes_;
  uint16_t* const places = heap_.roomFor((stride_ / lanes_ + 2 * kVectorGroup) * wordsEach);
  size_t count = 0;
  for (size_t at = 0; at < body; at += lanes_) {
    uint32_t any = 0;
    for (size_t lane = 0; lane < lanes_; lane += sizeof any) {
      uint32_t four;
      std::memcpy(&four, &pixels_[at + lane], sizeof four);
      any |= four;
    }
    places[count] = static_cast<uint16_t>(at);
    count += any != 0;
  }
  // Each filler has another place, or its update would wait for that of the one before.
  const size_t filled = count;
  for (; (count + kKeptVectors) % kVectorGroup != 0; ++count)
    places[count] = static_cast<uint16_t>((count - filled) * lanes_);
  for (size_t at = body; at < stride_; at += lanes_) places[count++] = static_cast<uint16_t>(at);
  Pixel* const kept = reinterpret_cast<Pixel*>(places + count);
  std::fill_n(kept, count * lanes_, Pixel{});
  for (size_t i = 0; i < count; ++i) {
    if (i < filled || i + kKeptVectors >= count)
      std::copy_n(&pixels_[places[i]], lanes_, kept + i * lanes_);
  }
  heap_.keep(count * wordsEach);
  return {places, count};
}

void PixelRows::unpack(float* features) const {
  for (const auto& [places, count] : rows_) {
    const Pixel* pixels = reinterpret_cast<const Pixel*>(places + count);
    // Zeros are skipped, so that pages which no row has reached stay untouched.
    for (size_t i = 0; i < count * lanes_; ++i) {
      if (pixels[i] != Pixel{}) features[places[i / lanes_] + i % lanes_] = valueOf(pixels[i]);
    }
    features += stride_;
  }
}

}  // namespace localsgd
