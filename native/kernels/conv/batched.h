// Convolution of small images, such as the last ones of a ResNet. One image has too few pixels to
// fill a tile, and its kernel lies mostly in the padding. So this takes one tap, a place in the
// kernel, at a time: a matrix product over the block's rows, for the pixels where that tap is real.
#pragma once

#include "direct.h"

namespace localsgd::LOCALSGD_ISA {

constexpr size_t kMostBatchedPixels = 16;

// Each tap's weights must be whole vectors.
inline bool suitsBatched(const Patches& p) {
  return p.groups == 1 && p.pixels <= kMostBatchedPixels && p.inputs % kPadding == 0 &&
         p.window.down.dilation == 1 && p.window.across.dilation == 1;
}

// Where its arrays lie in the workspace. Operands are copied there, since their strides are often
// powers of two, which would meet in the same sets of the cache.
struct BatchedPlaces {
  // The gradient takes so many rows and so many outputs at once.
  static constexpr size_t kRows = 32, kOutputs = 48;
  static constexpr size_t kWidestStrip = 4 * kPadding;

  size_t weights, inputs, errors;

  BatchedPlaces(const Patches& p, Places& workspace)
      : weights(workspace.take(p.outputs * kWidestStrip)),
        inputs(workspace.take(kRows * p.pixels * p.inputs)),
        errors(workspace.take(kRows * p.pixels * kOutputs)) {}
};

class Batched {
 public:
  Batched(const Operation& op, const Pass& pass, const Patches& patches,
          const BatchedPlaces& places)
      : op_(op), pass_(pass), p_(patches), at_(places), input_(op.inputs[0]), output_(op.output) {}

  // `direct` holds the weights in strips, which only the real taps need.
  void prepare(const Direct& direct) const {
    forEachTap([&](const Tap& tap) {
      forEachStrip(p_.outputs, [&](size_t first, size_t floats) {
        transposeMatrix(pass_.tensor(op_, kWeight) + first * p_.weightPitch + tap.start,
                        p_.weightPitch, direct.stripOf(0, first) + tap.start * floats, floats,
                        lesser(floats, p_.outputs - first), p_.inputs);
      });
    });
  }

  // The bias is padded.
  void forward(const Direct& direct, const float* bias) const {
    for (size_t at = 0; at < pass_.rows * output_.size; at += output_.pitch)
      copy(pass_.values(output_) + at, bias, output_.pitch);
    forEachTap([&](const Tap& tap) {
      forEachStrip(p_.outputs, [&](size_t first, size_t floats) {
        for (size_t i = 0; i < tap.count; ++i) {
          multiply(rowsTimes(pass_.rows, pass_.values(input_) + tap.from[i], input_.size, p_.inputs,
                             direct.stripOf(0, first) + tap.start * floats, floats,
                             pass_.values(output_) + tap.to[i] + first, output_.size),
                   floats);
        }
      });
    });
  }

  void passErrorsDown(Range rows) const {
    float* const panel = pass_.workspace + at_.weights;
    forEachTap([&](const Tap& tap) {
      forEachStrip(p_.inputs, [&](size_t first, size_t floats) {
        gather(panel, pass_.tensor(op_, kWeight) + tap.start + first, p_.weightPitch, p_.outputs,
               floats);
        for (size_t i = 0; i < tap.count; ++i) {
          multiply(rowsTimes(rows.size(), pass_.errors(output_, rows.begin) + tap.to[i],
                             output_.size, p_.outputs, panel, floats,
                             pass_.errors(input_, rows.begin) + tap.from[i] + first, input_.size),
                   floats);
        }
      });
    });
  }

  void addGradient(Range outputs, float* gradient) const {
    for (size_t row = 0; row < pass_.rows; row += at_.kRows) {
      const Range rows{row, lesser(row + at_.kRows, pass_.rows)};
      forEachTap([&](const Tap& tap) { addGradient(tap, rows, outputs, gradient + tap.start); });
    }
  }

 private:
  struct Tap {
    // Its place among an output's weights.
    size_t start, count;
    // For each pixel that it serves, the places in the input and in the output.
    size_t from[kMostBatchedPixels], to[kMostBatchedPixels];
  };

  template <class Visit>
  void forEachTap(Visit visit) const {
    const auto& [down, across] = p_.window;
    for (int i = 0; i < down.size; ++i) {
      for (int j = 0; j < across.size; ++j) {
        Tap tap{i * p_.runPitch + j * p_.inputs, 0, {}, {}};
        for (int pixel = 0; pixel < int(p_.pixels); ++pixel) {
          const int y = pixel / output_.width * down.stride - down.padding + i;
          const int x = pixel % output_.width * across.stride - across.padding + j;
          if (y < 0 || y >= input_.height || x < 0 || x >= input_.width) continue;
          tap.from[tap.count] = (size_t(y) * input_.width + x) * input_.pitch;
          tap.to[tap.count++] = size_t(pixel) * output_.pitch;
        }
        if (tap.count > 0) visit(tap);
      }
    }
  }

  // Each of some rows of `out` gains that of `left` times a panel of `depth` × `floats`.
  static IndirectProduct rowsTimes(size_t rows, const float* left, size_t leftPitch, size_t depth,
                                   const float* panel, size_t floats, float* out, size_t outPitch) {
    return {.targets = rows,
            .runCount = 1,
            .runLength = depth,
            .left = left,
            .leftTarget = leftPitch,
            .runs = {nullptr, 0},
            .leftStep = 1,
            .right = panel,
            .rightRun = 0,
            .rightStep = floats,
            .out = out,
            .outTarget = outPitch,
            .start = nullptr};
  }

  // Copies lines of whole vectors, so that they follow each other.
  static void gather(float* to, const float* from, size_t pitch, size_t lines, size_t floats) {
    constexpr size_t kLinesAhead = 8;
    for (size_t line = 0; line < lines; ++line, from += pitch) {
      const float* const coming = from + lesser(kLinesAhead, lines - 1 - line) * pitch;
      for (size_t k = 0; k < floats; k += kLanes, to += kLanes) {
        prefetch(coming + k);
        store(to, load(from + k));
      }
    }
  }

  void addGradient(const Tap& tap, Range rows, Range outputs, float* gradient) const {
    const size_t terms = tap.count * rows.size();
    float *const inputs = pass_.workspace + at_.inputs, *const errors =
                                                            pass_.workspace + at_.errors;
    forEachStrip(p_.inputs, [&](size_t first, size_t floats) {
      for (size_t i = 0; i < tap.count; ++i) {
        gather(inputs + first * terms + i * rows.size() * floats,
               pass_.values(input_, rows.begin) + tap.from[i] + first, input_.size, rows.size(),
               floats);
      }
    });
    for (size_t output = outputs.begin; output < outputs.end; output += at_.kOutputs) {
      const size_t count = lesser(at_.kOutputs, outputs.end - output);
      for (size_t term = 0; term < terms; ++term) {
        const float* own = pass_.errors(output_, rows.begin + term % rows.size());
        copy(errors + term * at_.kOutputs, own + tap.to[term / rows.size()] + output, count);
      }
      forEachStrip(p_.inputs, [&](size_t first, size_t floats) {
        IndirectProduct product =
            rowsTimes(count, errors, 1, terms, inputs + first * terms, floats,
                      gradient + output * p_.weightPitch + first, p_.weightPitch);
        product.leftStep = at_.kOutputs;
        multiply(product, floats);
      });
    }
  }

  const Operation& op_;
  const Pass& pass_;
  const Patches& p_;
  const BatchedPlaces& at_;
  const Value &input_, &output_;
};

}  // namespace localsgd::LOCALSGD_ISA
