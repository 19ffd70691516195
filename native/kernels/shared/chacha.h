// The generator of private noise, for the CPU and the GPU. ts/random/secret.ts draws the same
// values from Node's cipher. Include simd.h or cuda/portable.cuh first.
#pragma once

#include "../kernels.h"

namespace localsgd::LOCALSGD_ISA {

// A block of 16 words gives this many normal draws.
constexpr int kDrawsPerBlock = 8;

template <class Word>
struct KeyStreamBlock {
  Word words[16];
};

// ChaCha20's block function (RFC 8439) with a nonce of zeros, on one counter or a vector of them.
template <class Word>
LOCALSGD_INLINE KeyStreamBlock<Word> chacha(const SecretKey& key, Word counter) {
  constexpr uint32_t kConstants[4] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  KeyStreamBlock<Word> start{};
  LOCALSGD_UNROLL
  for (int i = 0; i < 4; ++i) start.words[i] += kConstants[i];
  LOCALSGD_UNROLL
  for (int i = 0; i < 8; ++i) start.words[4 + i] += key.words[i];
  start.words[12] = counter;

  KeyStreamBlock<Word> block = start;
  Word* const x = block.words;
  for (int twoRounds = 0; twoRounds < 10; ++twoRounds) {
    // Four columns, and then four diagonals.
    LOCALSGD_UNROLL
    for (int quarter = 0; quarter < 8; ++quarter) {
      const int first = quarter % 4, slant = quarter / 4;
      Word &a = x[first], &b = x[4 + (first + slant) % 4], &c = x[8 + (first + 2 * slant) % 4],
           &d = x[12 + (first + 3 * slant) % 4];
      a += b, d ^= a, d = d << 16 | d >> 16;
      c += d, b ^= c, b = b << 12 | b >> 20;
      a += b, d ^= a, d = d << 8 | d >> 24;
      c += d, b ^= c, b = b << 7 | b >> 25;
    }
  }
  LOCALSGD_UNROLL
  for (int i = 0; i < 16; ++i) x[i] += start.words[i];
  return block;
}

// Two words as a number in (0, 1]. With one word, a normal draw could not pass 6.7, and that gap
// would show in δ.
LOCALSGD_INLINE double fractionOf(uint32_t low, uint32_t high) {
  return (high + (low + 0.5) * 0x1p-32) * 0x1p-32;
}

}  // namespace localsgd::LOCALSGD_ISA
