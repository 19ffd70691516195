// Whether an operation's settings fit its values. The CPU's kernels and the GPU's rely on this, and
// check nothing themselves. Include simd.h or cuda/portable.cuh first.
#pragma once

#include <initializer_list>

#include "axes.h"
#include "mapping.h"
#include "shapes.h"
#include "window.h"

namespace localsgd::LOCALSGD_ISA {

// Whether a setting is a whole number in [least, most].
constexpr bool isWhole(double setting, int least, int most) {
  return setting >= least && setting <= most && setting == static_cast<int>(setting);
}

constexpr bool haveSameShape(const Value& a, const Value& b) {
  return a.channels == b.channels && a.height == b.height && a.width == b.width;
}

constexpr bool isWindow(const double* settings) {
  for (int i = 0; i < kWindowSettings; ++i) {
    if (!isWhole(settings[i], i % 4 == 2 ? 0 : 1, 1 << 28)) return false;
  }
  return true;
}

// Whether the settings are those of a pooling from height × width pixels to `output`. Each of its
// windows then covers a real pixel.
constexpr bool isPooling(const double* settings, int height, int width, const Value& output) {
  if (!isWindow(settings)) return false;
  const auto fits = [](WindowAxis axis, int length, int places) {
    return axis.dilation == 1 && 2 * axis.padding <= axis.size && axis.placesIn(length) == places;
  };
  const Window window(settings);
  return fits(window.down, height, output.height) && fits(window.across, width, output.width);
}

// Every offset within an image or within the weights must fit in 32 bits.
constexpr bool isConvolution(const Operation& op) {
  const Value &input = op.inputs[0], &output = op.output;
  const double* s = op.settings;
  const double groups = s[kWindowSettings];
  if (!isWindow(s) || !isWhole(groups, 1, input.channels) || input.channels % int(groups) != 0 ||
      output.channels % int(groups) != 0) {
    return false;
  }
  const Window window(s);
  const double height = window.down.placesIn(input.height);
  const double width = window.across.placesIn(input.width);
  const double largest =
      greater(greater((input.height + 2 * s[2]) * (input.width + 2 * s[6]) * input.channels,
                      height * width * output.pitch),
              s[0] * s[4] * (input.channels / groups + kPadding) * output.channels);
  if (height * width == 0 || largest > 0x7fff0000) return false;
  return hasFusedPool(op) ? groups == 1 && isPooling(s + kPoolSettings, height, width, output)
                          : height == output.height && width == output.width;
}

constexpr int kLongestAxis = 1 << 30;

// The number of times that `sizes`, multiplied up, go into a flat value. It is 0 if they do not
// fit.
constexpr int64_t repeatsIn(const Value& value, std::initializer_list<double> sizes) {
  int64_t left = pixelsOf(value) == 1 ? value.channels : 0;
  for (const double size : sizes)
    left = isWhole(size, 1, kLongestAxis) && left % int(size) == 0 ? left / int(size) : 0;
  return left;
}

constexpr bool areEqualCounts(int64_t a, int64_t b) { return a > 0 && a == b; }

constexpr bool isSlice(const double* s, const Value& input, const Value& output) {
  return areEqualCounts(repeatsIn(input, {s[0], s[1]}), repeatsIn(output, {s[2], s[1]})) &&
         isWhole(s[3], -kLongestAxis / 2, kLongestAxis / 2) && s[4] != 0 &&
         isWhole(s[4], -kLongestAxis / int(s[2]), kLongestAxis / int(s[2]));
}

constexpr bool isTransposition(const double* s, const Value& value) {
  int seen = 0;
  for (int i = kMostAxes; i < 2 * kMostAxes; ++i)
    seen |= isWhole(s[i], 0, kMostAxes - 1) ? 1 << int(s[i]) : 0;
  return seen == (1 << kMostAxes) - 1 &&
         repeatsIn(value, {s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]}) == 1;
}

constexpr bool isExpansion(const double* s, const Value& input, const Value& output) {
  if (pixelsOf(output) == 1)
    return areEqualCounts(repeatsIn(input, {s[1]}), repeatsIn(output, {s[0], s[1]}));
  return pixelsOf(input) == 1 && input.channels == output.channels && s[0] == pixelsOf(output) &&
         s[1] == 1;
}

constexpr bool isFlatteningOf(const Value& flat, const Value& image) {
  return pixelsOf(flat) == 1 && pixelsOf(image) * image.channels == size_t(flat.channels);
}

// Gives what is wrong with the operation, or null.
constexpr const char* problemOf(const Operation& op) {
  const Value &input = op.inputs[0], &last = op.inputs[op.inputCount - 1], &output = op.output;
  const double* s = op.settings;
  const bool isUnary = op.inputCount == 1, keepsShape = haveSameShape(input, output);
  const auto unless = [](bool fits, const char* problem) { return fits ? nullptr : problem; };
  switch (static_cast<OperationKind>(op.kind)) {
    case OperationKind::dense:
      return unless(isUnary && pixelsOf(input) == 1 && pixelsOf(output) == 1,
                    "a dense layer needs flat values");
    case OperationKind::conv:
      return unless(isUnary && isConvolution(op), "a convolution does not fit its values");
    case OperationKind::maxPool:
    case OperationKind::avgPool:
      return unless(isUnary && input.channels == output.channels &&
                        isPooling(s, input.height, input.width, output),
                    "a pooling does not fit its values");
    case OperationKind::flatten:
      return unless(isUnary && isFlatteningOf(output, input),
                    "a flattening does not fit its values");
    case OperationKind::add:
      return unless(keepsShape && haveSameShape(last, output), "a sum does not fit its values");
    case OperationKind::concat:
      return unless(!isUnary && int64_t{input.channels} + last.channels == output.channels &&
                        input.height == output.height && input.width == output.width &&
                        last.height == output.height && last.width == output.width,
                    "a concatenation does not fit its values");
    case OperationKind::dropout:
      return unless(isUnary && keepsShape && s[0] >= 0 && s[0] < 1,
                    "a dropout does not fit its values");
    case OperationKind::groupNorm:
      if (!isWhole(s[1], 1, output.channels) || output.channels % static_cast<int>(s[1]) != 0)
        return "a norm's groups do not fit its channels";
      [[fallthrough]];
    case OperationKind::batchNorm:
    case OperationKind::layerNorm:
      return unless(isUnary && keepsShape && s[0] > 0, "a norm does not fit its values");
    case OperationKind::unflatten:
      return unless(isUnary && isFlatteningOf(input, output),
                    "a reshaping does not fit its values");
    case OperationKind::tensor:
      return unless(isUnary && pixelsOf(output) == 1, "a tensor needs a flat value");
    case OperationKind::slice:
      return unless(isUnary && isSlice(s, input, output), "a slice does not fit its values");
    case OperationKind::transpose:
      return unless(isUnary && keepsShape && isTransposition(s, input),
                    "a transposition does not fit its values");
    case OperationKind::reduce:
      return unless(
          isUnary && areEqualCounts(repeatsIn(input, {s[0], s[1]}), repeatsIn(output, {s[1]})),
          "a reduction does not fit its values");
    case OperationKind::expand:
      return unless(isUnary && isExpansion(s, input, output),
                    "an expansion does not fit its values");
    case OperationKind::multiply:
      return unless(!isUnary && keepsShape && haveSameShape(last, output),
                    "a product does not fit its values");
    case OperationKind::matmul:
      return unless(
          !isUnary &&
              areEqualCounts(repeatsIn(input, {s[0], s[1]}), repeatsIn(last, {s[1], s[2]})) &&
              repeatsIn(last, {s[1], s[2]}) == repeatsIn(output, {s[0], s[2]}),
          "a matrix product does not fit its values");
    case OperationKind::map:
      return unless(isUnary && keepsShape && isWhole(s[0], 0, int(MapFunction::count) - 1),
                    "a function does not fit its values");
  }
  return "unknown operation";
}

}  // namespace localsgd::LOCALSGD_ISA
