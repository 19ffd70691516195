// Reads a decimal as JavaScript's Number does: to the nearest double, whatever the locale.
#pragma once

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace localsgd {
namespace decimal {

constexpr int kExactPowers = 23;
// So many digits fit in 64 bits.
constexpr int kMostDigits = 19;
// A longer number is left to the caller.
constexpr int kLongest = 100;

struct Powers {
  double ofTen[kExactPowers];
  uint64_t ofFive[kExactPowers];
  constexpr Powers() : ofTen{1}, ofFive{1} {
    for (int i = 1; i < kExactPowers; ++i) {
      ofTen[i] = 10 * ofTen[i - 1];
      ofFive[i] = 5 * ofFive[i - 1];
    }
  }
};
constexpr Powers kPowers;

inline bool isDigit(uint8_t byte) { return static_cast<uint8_t>(byte - '0') < 10; }

// Appends the digits at `at` to `whole`, eight at a time where the text has room.
inline const uint8_t* takeDigits(const uint8_t* at, const uint8_t* end, uint64_t& whole) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kEach = 0x0101010101010101;
  for (int count = 8; count == 8; at += count) {
    if (end - at < 8) {
      for (; isDigit(*at); ++at) whole = 10 * whole + (*at - '0');
      return at;
    }
    uint64_t word;
    std::memcpy(&word, at, sizeof word);
    word ^= '0' * kEach;
    // A carry can only spoil the bytes after the first that is no digit.
    count = std::countr_zero((word | (word + 6 * kEach)) & 0xf0 * kEach) / 8;
    if (count == 0) return at;
    word <<= 64 - 8 * count;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    whole = (whole * kPowers.ofFive[count] << count) + uint32_t(word * 10000 + (word >> 32));
  }
  return at;
}

// whole / 10^places, for a `whole` that is itself no double. The rough quotient is within two units
// of its last place, so the exact remainder fits in 64 bits, and tells how to correct it.
inline bool longQuotient(uint64_t whole, int places, double& value) {
  constexpr uint64_t kLeading = uint64_t{1} << 52;
  const auto bits = std::bit_cast<uint64_t>(static_cast<double>(whole) / kPowers.ofTen[places]);
  const uint64_t significand = bits % kLeading + kLeading;
  const int shift = 1075 - static_cast<int>(bits >> 52) - places;
  if (shift < 0 || shift > 63 || significand < kLeading + 4 || significand > 2 * kLeading - 4)
    return false;
  // The divisor is odd, so there is never a tie.
  const auto divisor = static_cast<int64_t>(kPowers.ofFive[places]);
  const int64_t twice = 2 * static_cast<int64_t>((whole << shift) - significand * divisor);
  value = std::bit_cast<double>(bits + (twice > divisor) + (twice > 3 * divisor) -
                                (twice < -divisor) - (twice < -3 * divisor));
  return true;
}

// The C library's reading of the digits alone, since the locale decides what it takes for a point.
__attribute__((noinline)) inline double byLibrary(const uint8_t* first, const uint8_t* end,
                                                  int power) {
  char text[kLongest + 16];
  int length = 0;
  for (; first < end; ++first) {
    if (*first != '.') text[length++] = static_cast<char>(*first);
  }
  std::snprintf(text + length, sizeof text - length, "e%d", power);
  return std::strtod(text, nullptr);
}

}  // namespace decimal

// Returns where the decimal at `at` ends, or null if there is none. The byte before `end` must be a
// line break, which stops every loop.
inline const uint8_t* scanDecimal(const uint8_t* at, const uint8_t* end, bool allowsPoint,
                                  double& value) {
  using namespace decimal;
  const bool isNegative = *at == '-';
  at += isNegative | (*at == '+');
  const uint8_t* const first = at;
  uint64_t whole = 0;
  for (; isDigit(*at); ++at) whole = 10 * whole + (*at - '0');
  ptrdiff_t digits = at - first, places = 0;
  if (*at == '.' && allowsPoint) {
    const uint8_t* const fraction = at + 1;
    at = takeDigits(fraction, end, whole);
    digits += places = at - fraction;
  }
  if (digits == 0 || digits > kLongest) return nullptr;
  const uint8_t* const last = at;
  if ((*at | 32) == 'e') {
    const bool isSmall = *++at == '-';
    at += isSmall | (*at == '+');
    int exponent = 0, length = 0;
    for (; isDigit(*at) && length < 4; ++at, ++length) exponent = 10 * exponent + (*at - '0');
    if (length == 0) return nullptr;
    places += isSmall ? exponent : -exponent;
  }
  for (const uint8_t* zero = first; digits > kMostDigits && (*zero == '0' || *zero == '.'); ++zero)
    digits -= *zero == '0';

  double size;
  const bool isShort = digits <= kMostDigits && places >= 0 && places < kExactPowers;
  if (isShort && whole >> 53 == 0) {
    // Both are exact, so the quotient is rounded once.
    size = static_cast<double>(static_cast<int64_t>(whole)) / kPowers.ofTen[places];
  } else if (!isShort || !longQuotient(whole, static_cast<int>(places), size)) {
    size = byLibrary(first, last, static_cast<int>(-places));
  }
  value = std::bit_cast<double>(std::bit_cast<uint64_t>(size) | uint64_t{isNegative} << 63);
  return at;
}

}  // namespace localsgd
