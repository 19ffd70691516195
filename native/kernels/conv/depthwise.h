// A convolution in which each channel is a group. Its weights lie as a small image does, so all
// three passes multiply whole pixels, channel by channel.
#pragma once

#include "../graph/pass.h"
#include "../shared/window.h"

namespace localsgd::LOCALSGD_ISA {

class Depthwise {
 public:
  static bool suits(const Operation& op) {
    const int channels = op.output.channels;
    return channels > 1 && op.settings[kWindowSettings] == channels &&
           op.inputs[0].channels == channels;
  }

  static void plan(const Operation& op, Needs& needs) {
    const Window window(op.settings);
    const size_t lines = window.down.size, columns = window.across.size, pitch = op.output.pitch;
    needs.tensors[kWeight] = {{size_t(op.output.channels), 1, lines, columns},
                              {1, 0, columns * pitch, pitch},
                              lines * columns * pitch};
    needs.workspace = paddedTo(2 * greater(lines * columns, pixelsOf(op.output)));
    needs.work = 4.0 * lines * columns * op.output.size;
  }

  Depthwise(const Operation& op, const Pass& pass)
      : op_(op),
        pass_(pass),
        input_(op.inputs[0]),
        output_(op.output),
        window_(op.settings),
        pairs_(reinterpret_cast<Offset*>(pass.workspace)) {}

  void forward() const {
    const float *weights = pass_.tensor(op_, kWeight), *bias = pass_.tensor(op_, kBias);
    for (size_t row = 0; row < pass_.rows; ++row) {
      float* outputs = pass_.values(output_, row);
      for (int y = 0; y < output_.height; ++y) {
        for (int x = 0; x < output_.width; ++x, outputs += output_.pitch) {
          const size_t count = listPairs(
              window_.down.size, window_.across.size, input_,
              [&](int i) { return under(window_.down, y, i); },
              [&](int j) { return under(window_.across, x, j); });
          sumPairs(count, pass_.values(input_, row), weights, allChannels(), bias, outputs);
        }
      }
    }
  }

  // Threads take rows to pass the errors down, and channels to sum the gradient.
  void backward(const Part& part) const {
    const Range rows = input_.hasErrors ? part.of(pass_.rows) : Range{};
    for (size_t row = rows.begin; row < rows.end; ++row) passErrorsDown(row);
    float* gradient = pass_.gradient(op_, kWeight);
    for (size_t row = 0; gradient && row < pass_.rows; ++row)
      addGradient(row, part.of(output_.pitch, kPadding), gradient);
  }

 private:
  // The input's line or column that a place of the kernel lies on, for one of the output's.
  static int under(WindowAxis axis, int place, int tap) {
    return place * axis.stride - axis.padding + tap * axis.dilation;
  }

  // The reverse of `under`. It is negative if the stride steps over it.
  static int over(WindowAxis axis, int at, int tap) {
    const int steps = at + axis.padding - tap * axis.dilation;
    return axis.stride == 1 ? steps : steps % axis.stride == 0 ? steps / axis.stride : -1;
  }

  Range allChannels() const { return {0, size_t(output_.pitch)}; }

  void passErrorsDown(size_t row) const {
    float* below = pass_.errors(input_, row);
    for (int y = 0; y < input_.height; ++y) {
      for (int x = 0; x < input_.width; ++x, below += input_.pitch) {
        const size_t count = listPairs(
            window_.down.size, window_.across.size, output_,
            [&](int i) { return over(window_.down, y, i); },
            [&](int j) { return over(window_.across, x, j); });
        sumPairs(count, pass_.errors(output_, row), pass_.tensor(op_, kWeight), allChannels(),
                 below, below);
      }
    }
  }

  void addGradient(size_t row, Range channels, float* gradient) const {
    for (int i = 0; i < window_.down.size; ++i) {
      for (int j = 0; j < window_.across.size; ++j, gradient += output_.pitch) {
        const size_t count = listPairs(
            output_.height, output_.width, input_, [&](int y) { return under(window_.down, y, i); },
            [&](int x) { return under(window_.across, x, j); });
        sumPairs(count, pass_.values(input_, row), pass_.errors(output_, row), channels, gradient,
                 gradient);
      }
    }
  }

  // Pairs each pixel of a grid with the pixel of `image` at lineOf and columnOf, if it has one.
  template <class LineOf, class ColumnOf>
  LOCALSGD_INLINE size_t listPairs(int lines, int columns, const Value& image, LineOf lineOf,
                                   ColumnOf columnOf) const {
    const int height = image.height, width = image.width, pitch = image.pitch;
    Offset* next = pairs_;
    for (int i = 0; i < lines; ++i) {
      const int y = lineOf(i);
      for (int j = 0; y >= 0 && y < height && j < columns; ++j) {
        const int x = columnOf(j);
        if (x < 0 || x >= width) continue;
        *next++ = (y * width + x) * pitch;
        *next++ = (i * columns + j) * pitch;
      }
    }
    return (next - pairs_) / 2;
  }

  // sums = start + Σ image[pair] · grid[pair], in some channels. A null `start` is zeros.
  LOCALSGD_INLINE void sumPairs(size_t count, const float* image, const float* grid, Range channels,
                                const float* start, float* sums) const {
    constexpr int kMostVectors = 6;
    const Offset* const pairs = pairs_;
    for (size_t c = channels.begin; c < channels.end; c += kMostVectors * kLanes) {
      withConstant<kMostVectors>(lesser<size_t>((channels.end - c) / kLanes, kMostVectors),
                                 [&](auto vectors) LOCALSGD_INLINE_LAMBDA {
                                   Floats totals[vectors.value];
                                   LOCALSGD_UNROLL
                                   for (int v = 0; v < vectors.value; ++v)
                                     totals[v] = start ? load(start + c + v * kLanes) : Floats{};
                                   for (size_t pair = 0; pair < count; ++pair) {
                                     const float *a = image + pairs[2 * pair] + c,
                                                 *b = grid + pairs[2 * pair + 1] + c;
                                     LOCALSGD_UNROLL
                                     for (int v = 0; v < vectors.value; ++v)
                                       totals[v] += load(a + v * kLanes) * load(b + v * kLanes);
                                   }
                                   LOCALSGD_UNROLL
                                   for (int v = 0; v < vectors.value; ++v)
                                     store(sums + c + v * kLanes, totals[v]);
                                 });
    }
  }

  const Operation& op_;
  const Pass& pass_;
  const Value &input_, &output_;
  const Window window_;
  Offset* const pairs_;
};

}  // namespace localsgd::LOCALSGD_ISA
