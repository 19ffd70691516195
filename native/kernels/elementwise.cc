// The kernels that go through a vector value by value: functions, inner products and draws. Like
// kernels.cc, this is compiled once for each instruction set.
#include "functions.h"
#include "shared/chacha.h"
#include "shared/threefry.h"

namespace localsgd::LOCALSGD_ISA {
namespace {

using HalfInts = int32_t __attribute__((vector_size(2 * kLanes)));

// `mapping` is a copy, so that no store can be taken to change it.
template <Function F>
void mapWith(const Mapping mapping, size_t begin, size_t end) {
  constexpr int32_t kBits[] = {1, 2, 4, 8, 16, 32, 64, 128};
  const HalfInts laneBit = load<HalfInts>(kBits);
  for (size_t at = begin; at < end; at += kDoubleLanes) {
    const auto argument = [&](int i) LOCALSGD_INLINE_LAMBDA {
      return mapping.vectors[i] ? loadWidened(mapping.vectors[i] + at)
                                : splatDouble(mapping.scalars[i]);
    };
    const HalfFloats values = __builtin_convertvector(
        applyFunction<F>(argument(0), argument(1), argument(2)), HalfFloats);
    const int32_t kept = mapping.kept[at / kPadding] >> at % kPadding;
    store(mapping.target + at, (HalfInts)values & ((laneBit & kept) != 0));
  }
}

// The Box–Muller transform of two fractions.
void writeNormalPair(double ofRadius, double ofAngle, float* pair) {
  constexpr double kTurn = 6.283185307179586;
  const double radius = __builtin_sqrt(-2 * __builtin_log(ofRadius)), angle = kTurn * ofAngle;
  pair[0] = static_cast<float>(radius * __builtin_cos(angle));
  pair[1] = static_cast<float>(radius * __builtin_sin(angle));
}

}  // namespace

double calculate(Function function, double a, double b, double c) {
  double result = 0;
  withFunction(function, [&](auto number) LOCALSGD_INLINE_LAMBDA {
    constexpr Function kFunction{decltype(number)::value};
    result = applyFunction<kFunction, 1>(splatDouble(a), splatDouble(b), splatDouble(c))[0];
  });
  return result;
}

void map(const Mapping& mapping, size_t begin, size_t end) {
  withFunction(mapping.function, [&](auto number) {
    mapWith<Function{decltype(number)::value}>(mapping, begin, end);
  });
}

double dot(const float* a, const float* b, size_t length) {
  constexpr int kSums = kPadding / kDoubleLanes;
  Doubles sums[kSums] = {};
  for (size_t at = 0; at < length; at += kPadding) {
    LOCALSGD_UNROLL
    for (int v = 0; v < kSums; ++v)
      sums[v] += loadWidened(a + at + v * kDoubleLanes) * loadWidened(b + at + v * kDoubleLanes);
  }
  double total = 0;
  for (const Doubles& sum : sums) {
    for (int lane = 0; lane < kDoubleLanes; ++lane) total += sum[lane];
  }
  return total;
}

// As in ts/random/noise.ts, values 2k and 2k + 1 of a stream come from its k-th block.
void draw(Distribution distribution, RandomKey key, uint32_t stream, size_t first, size_t count,
          float* values) {
  for (size_t done = 0; done < count; done += 2 * kLanes) {
    const Words blocks = (Words)laneIndices() + static_cast<uint32_t>((first + done) / 2);
    const auto [low, high] = threefry(key, Words{} + stream, blocks);
    const int pairs = lesser<size_t>((count - done + 1) / 2, kLanes);
    for (int lane = 0; lane < pairs; ++lane) {
      float* pair = values + done + 2 * lane;
      if (distribution == Distribution::uniform) {
        pair[0] = (low[lane] >> 8) * 0x1p-24f;
        pair[1] = (high[lane] >> 8) * 0x1p-24f;
        continue;
      }
      writeNormalPair((high[lane] + 0.5) * 0x1p-32, low[lane] * 0x1p-32, pair);
    }
  }
}

void drawSecretly(const SecretKey& key, size_t first, size_t count, float* values) {
  for (size_t done = 0; done < count;) {
    const Words counters =
        (Words)laneIndices() + static_cast<uint32_t>((first + done) / kDrawsPerBlock);
    const auto [words] = chacha(key, counters);
    for (int lane = 0; lane < kLanes && done < count; ++lane) {
      for (int at = 0; at < 16; at += 4, done += 2) {
        writeNormalPair(fractionOf(words[at][lane], words[at + 1][lane]),
                        fractionOf(words[at + 2][lane], words[at + 3][lane]), values + done);
      }
    }
  }
}

}  // namespace localsgd::LOCALSGD_ISA
