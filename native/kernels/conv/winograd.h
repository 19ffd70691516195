// Convolution with a square kernel of 3 or 5 and a stride of 1, by Winograd's method. The output is
// cut into tiles of 4 × 4 or 2 × 2 pixels. Each takes 36 products of a pixel's channels with a
// matrix, in place of 144 or 100. The backward pass is the adjoint of each step in turn.
#pragma once

#include "patches.h"
#include "transforms.h"

namespace localsgd::LOCALSGD_ISA {

// Whether it saves enough, once its transforms and its padding are paid for.
inline bool suitsWinograd(const Patches& p) {
  constexpr size_t kMostMatrix = 1 << 18;
  // A channel's transforms cost about as much as this many more channels would.
  constexpr double kTransformWork = 5;
  const int side = p.window.down.size;
  const auto fits = [=](WindowAxis axis) {
    return axis.size == side && axis.stride == 1 && axis.dilation == 1 && axis.padding < side;
  };
  if ((side != 3 && side != 5) || !fits(p.window.down) || !fits(p.window.across) || p.groups > 1)
    return false;
  const size_t tile = kPoints + 1 - side, inputs = paddedTo(p.inputs),
               outputs = paddedTo(p.outputs);
  const double tiles = paddedTo(p.height, tile) / tile * (paddedTo(p.width, tile) / tile);
  const double work =
      tiles * kPoints * kPoints * (p.inputs * outputs + kTransformWork * (inputs + outputs));
  return inputs * outputs <= kMostMatrix && p.inputs > kPadding / 2 &&
         work < 0.75 * p.pixels * side * side * p.inputs * outputs;
}

// Where its arrays lie, among an operation's prepared floats and in its workspace.
struct WinogradPlaces {
  static constexpr size_t kPlanes = kPoints * kPoints;
  // This many tiles are transformed, and then multiplied together.
  static constexpr size_t kChunk = 48;

  size_t inputs, outputs;
  // Each array of transforms has a plane for each pair of points. The slack keeps planes from
  // meeting in the same sets of the cache.
  size_t matrixPlane, inputPlane, outputPlane;
  size_t byOutput, byInput, zeros;
  size_t gradient, inputTiles, outputTiles, discarded;

  WinogradPlaces(const Patches& p, Places& prepared, Places& workspace)
      : inputs(paddedTo(p.inputs)),
        outputs(paddedTo(p.outputs)),
        matrixPlane(inputs * outputs + kPadding),
        inputPlane(kChunk * inputs + kPadding),
        outputPlane(kChunk * outputs + kPadding),
        byOutput(prepared.take(kPlanes * matrixPlane)),
        byInput(prepared.take(kPlanes * matrixPlane)),
        zeros(prepared.take(kPoints * greater(inputs, outputs))),
        gradient(workspace.take(kPlanes * matrixPlane)),
        inputTiles(workspace.take(kPlanes * inputPlane)),
        outputTiles(workspace.take(kPlanes * outputPlane)),
        discarded(workspace.take(kPoints * greater(inputs, outputs))) {}
};

template <int Side>
class Winograd {
 public:
  Winograd(const Patches& patches, const WinogradPlaces& places, float* prepared, float* workspace)
      : p_(patches),
        at_(places),
        prepared_(prepared),
        workspace_(workspace),
        tilesAcross_((patches.width + kTile - 1) / kTile),
        tilesInImage_(tilesAcross_ * ((patches.height + kTile - 1) / kTile)) {}

  // Transforms the weights into a matrix for each plane, with a row for each output, and into its
  // transpose.
  void prepare(const float* weights) const {
    float* matrices = prepared_ + at_.byOutput;
    const size_t plane = at_.matrixPlane, lineStep = p_.runPitch, columnStep = p_.inputs;
    forEachKernel({0, p_.outputs}, [&](size_t kernel, size_t cell, int lanes) {
      transformSquare<Evaluate<Side>>(
          [&](int i, Floats* cells) LOCALSGD_INLINE_LAMBDA {
            LOCALSGD_UNROLL
            for (int j = 0; j < Side; ++j)
              cells[j] = firstLanes(load(weights + kernel + i * lineStep + j * columnStep), lanes);
          },
          [&](int j, const Floats* cells) LOCALSGD_INLINE_LAMBDA {
            LOCALSGD_UNROLL
            for (int i = 0; i < kPoints; ++i)
              store(matrices + (j * kPoints + i) * plane + cell, cells[i] * scaleOf(i, j));
          });
    });
    for (size_t k = 0; k < kPlanes; ++k) {
      transposeMatrix(matrices + k * plane, at_.inputs, prepared_ + at_.byInput + k * plane,
                      at_.outputs, at_.outputs, at_.inputs);
    }
  }

  // `bias` is padded, and is never null.
  void forward(const float* images, size_t count, const float* bias, float* sums) const {
    float *inputTiles = workspace_ + at_.inputTiles, *outputTiles = workspace_ + at_.outputTiles;
    forEachChunk(count, [&](size_t first, size_t tiles) {
      toPlanes<Spread>(inputsOf(images), first, tiles, inputTiles, at_.inputPlane);
      Upcoming upcoming[] = {linesOf(inputsOf(images), count, first + kChunk),
                             linesOf(outputsOf(sums), count, first)};
      multiplyTiles(tiles, inputTiles, p_.inputs, prepared_ + at_.byInput, outputTiles, p_.outputs,
                    upcoming);
      fromPlanes<Collect<kTile>, false>(outputsOf(sums), first, tiles, outputTiles, at_.outputPlane,
                                        bias);
    });
  }

  // Adds to the gradient of some outputs, and to `below`, the images' errors, unless that is null.
  void backward(const float* images, size_t count, const float* errors, float* gradient,
                Range outputs, float* below) const {
    float *inputTiles = workspace_ + at_.inputTiles, *outputTiles = workspace_ + at_.outputTiles;
    const Range read = below ? Range{0, p_.outputs} : outputs;
    Images readErrors = outputsOf(errors + read.begin);
    readErrors.channels = static_cast<int>(read.size());
    forEachChunk(count, [&](size_t first, size_t tiles) {
      toPlanes<Evaluate<kTile>>(readErrors, first, tiles, outputTiles + read.begin,
                                at_.outputPlane);
      if (outputs.size() > 0) {
        toPlanes<Spread>(inputsOf(images), first, tiles, inputTiles, at_.inputPlane);
        Upcoming upcoming[] = {linesOf(inputsOf(images), count, first + kChunk), {}};
        sumOverTiles(tiles, outputs, first == 0, upcoming);
      }
      if (!below) return;
      Upcoming upcoming[] = {linesOf(outputsOf(errors), count, first + kChunk),
                             linesOf(inputsOf(below), count, first)};
      multiplyTiles(tiles, outputTiles, p_.outputs, prepared_ + at_.byOutput, inputTiles, p_.inputs,
                    upcoming);
      fromPlanes<Unspread, true>(inputsOf(below), first, tiles, inputTiles, at_.inputPlane,
                                 nullptr);
    });
    addGradient(gradient, outputs);
  }

 private:
  static constexpr int kTile = kPoints + 1 - Side;
  static constexpr size_t kPlanes = WinogradPlaces::kPlanes, kChunk = WinogradPlaces::kChunk;

  // Images that follow each other. A tile's square starts `top` and `left` before its first pixel.
  struct Images {
    float* values;
    int height, width, channels, top, left;
    size_t pitch;
  };

  Images inputsOf(const float* values) const {
    return {const_cast<float*>(values), p_.input.height,          p_.input.width, p_.input.channels,
            p_.window.down.padding,     p_.window.across.padding, at_.inputs};
  }

  Images outputsOf(const float* values) const {
    return {const_cast<float*>(values),
            int(p_.height),
            int(p_.width),
            int(p_.outputs),
            0,
            0,
            at_.outputs};
  }

  // The lines that the chunk from tile `first` on is the first to reach, roughly.
  Upcoming linesOf(const Images& images, size_t count, size_t first) const {
    const size_t linePitch = images.width * images.pitch;
    const auto endBefore = [&](size_t tile) {
      const size_t rows = (tile % tilesInImage_ + tilesAcross_ - 1) / tilesAcross_;
      const size_t lines = rows == 0 ? 0 : lesser<size_t>(rows * kTile + images.top, images.height);
      return images.values +
             lesser(tile / tilesInImage_ * images.height + lines, count * images.height) *
                 linePitch;
    };
    return {endBefore(first), endBefore(first + kChunk), 2 * kPlanes};
  }

  static constexpr float scaleOf(int i, int j) {
    return static_cast<float>(kPointScales[i] * kPointScales[j]);
  }

  // Calls visit(kernel, cell, lanes) for some outputs and each vector of inputs, with its places in
  // the weights and in a matrix.
  template <class Visit>
  LOCALSGD_INLINE void forEachKernel(Range outputs, Visit visit) const {
    for (size_t o = outputs.begin; o < outputs.end; ++o) {
      for (size_t c = 0; c < p_.inputs; c += kLanes)
        visit(o * p_.weightPitch + c, o * at_.inputs + c, int(p_.inputs - c));
    }
  }

  template <class Visit>
  void forEachChunk(size_t images, Visit visit) const {
    const size_t total = images * tilesInImage_;
    for (size_t first = 0; first < total; first += kChunk)
      visit(first, lesser(total - first, kChunk));
  }

  // Calls visit(tile, lines, columns) with the lines of each tile's square, which is Size pixels on
  // a side, and a bit for each column that is inside the image. A line that is outside is
  // `outside`.
  template <int Size, class Visit>
  LOCALSGD_INLINE void forEachSquare(const Images& images, size_t first, size_t tiles,
                                     float* outside, Visit visit) const {
    const size_t linePitch = images.width * images.pitch;
    float* image = images.values + first / tilesInImage_ * images.height * linePitch;
    int y = first % tilesInImage_ / tilesAcross_ * kTile, x = first % tilesAcross_ * kTile;
    for (size_t tile = 0; tile < tiles; ++tile) {
      const int top = y - images.top, left = x - images.left;
      float* lines[Size];
      LOCALSGD_UNROLL
      for (int i = 0; i < Size; ++i) {
        const bool isInside = unsigned(top + i) < unsigned(images.height);
        lines[i] =
            isInside ? image + (ptrdiff_t{top + i} * images.width + left) * ptrdiff_t(images.pitch)
                     : outside;
      }
      const int end = lesser(images.width - left, Size);
      visit(tile, lines, (1 << end) - (1 << greater(-left, 0)));
      if ((x += kTile) < int(p_.width)) continue;
      x = 0;
      if ((y += kTile) < int(p_.height)) continue;
      y = 0;
      image += images.height * linePitch;
    }
  }

  template <class Transform>
  __attribute__((noinline)) void toPlanes(const Images images, size_t first, size_t tiles,
                                          float* planes, size_t plane) const {
    constexpr int kSize = Transform::kIn;
    const size_t pitch = images.pitch;
    forEachSquare<kSize>(images, first, tiles, prepared_ + at_.zeros,
                         [&](size_t tile, float* const* lines, int columns) LOCALSGD_INLINE_LAMBDA {
                           for (int c = 0; c < images.channels; c += kLanes) {
                             float* to = planes + tile * pitch + c;
                             transformSquare<Transform>(
                                 [&](int j, Floats* cells) LOCALSGD_INLINE_LAMBDA {
                                   LOCALSGD_UNROLL
                                   for (int i = 0; i < kSize; ++i) cells[i] = Floats{};
                                   if (!(columns >> j & 1)) return;
                                   size_t at = j * pitch + c;
                                   __asm__("" : "+r"(at));
                                   LOCALSGD_UNROLL
                                   for (int i = 0; i < kSize; ++i) cells[i] = load(lines[i] + at);
                                 },
                                 [&](int i, const Floats* cells) LOCALSGD_INLINE_LAMBDA {
                                   float* next = materialized(to + i * plane);
                                   LOCALSGD_UNROLL
                                   for (int j = 0; j < kPoints;
                                        ++j, next = materialized(next + kPoints * plane))
                                     store(next, cells[j]);
                                 });
                           }
                         });
  }

  // With Adds, it adds to the images. Else it writes them, with the bias.
  template <class Transform, bool Adds>
  __attribute__((noinline)) void fromPlanes(const Images images, size_t first, size_t tiles,
                                            const float* planes, size_t plane,
                                            const float* bias) const {
    constexpr int kSize = Transform::kOut;
    const size_t pitch = images.pitch;
    forEachSquare<kSize>(
        images, first, tiles, workspace_ + at_.discarded,
        [&](size_t tile, float* const* lines, int columns) LOCALSGD_INLINE_LAMBDA {
          for (int c = 0; c < images.channels; c += kLanes) {
            const float* from = planes + tile * pitch + c;
            const Floats shift = Adds ? Floats{} : load(bias + c);
            transformSquare<Transform>(
                [&](int i, Floats* cells) LOCALSGD_INLINE_LAMBDA {
                  const float* next = materialized(from + i * plane);
                  LOCALSGD_UNROLL
                  for (int j = 0; j < kPoints; ++j, next = materialized(next + kPoints * plane))
                    cells[j] = load(next);
                },
                [&](int j, const Floats* cells) LOCALSGD_INLINE_LAMBDA {
                  if (!(columns >> j & 1)) return;
                  size_t at = j * pitch + c;
                  __asm__("" : "+r"(at));
                  LOCALSGD_UNROLL
                  for (int i = 0; i < kSize; ++i)
                    store(lines[i] + at, cells[i] + (Adds ? load(lines[i] + at) : shift));
                });
          }
        });
  }

  // In each plane, each tile's `inputs` values times that plane's matrix give its `outputs` values.
  void multiplyTiles(size_t tiles, const float* from, size_t inputs, const float* matrices,
                     float* to, size_t outputs, Upcoming* upcoming) const {
    const size_t fromPitch = paddedTo(inputs), toPitch = paddedTo(outputs);
    forEachStrip(paddedTo(outputs, kLanes), [&](size_t first, size_t floats) {
      multiply({.targets = tiles,
                .runCount = 1,
                .runLength = inputs,
                .left = from,
                .leftTarget = fromPitch,
                .runs = {nullptr, 0},
                .leftStep = 1,
                .right = matrices + first,
                .rightRun = 0,
                .rightStep = toPitch,
                .out = to + first,
                .outTarget = toPitch,
                .start = prepared_ + at_.zeros,
                .repeats = kPlanes,
                .leftRepeat = kChunk * fromPitch + kPadding,
                .rightRepeat = at_.matrixPlane,
                .outRepeat = kChunk * toPitch + kPadding,
                .upcoming = upcoming},
               floats);
    });
  }

  // Adds to the gradient of each plane's matrix, or starts it.
  void sumOverTiles(size_t tiles, Range outputs, bool isFirst, Upcoming* upcoming) const {
    forEachStrip(paddedTo(p_.inputs, kLanes), [&](size_t first, size_t floats) {
      multiply({.targets = outputs.size(),
                .runCount = 1,
                .runLength = tiles,
                .left = workspace_ + at_.outputTiles + outputs.begin,
                .leftTarget = 1,
                .runs = {nullptr, 0},
                .leftStep = at_.outputs,
                .right = workspace_ + at_.inputTiles + first,
                .rightRun = 0,
                .rightStep = at_.inputs,
                .out = workspace_ + at_.gradient + outputs.begin * at_.inputs + first,
                .outTarget = at_.inputs,
                .start = isFirst ? prepared_ + at_.zeros : nullptr,
                .repeats = kPlanes,
                .leftRepeat = at_.outputPlane,
                .rightRepeat = at_.inputPlane,
                .outRepeat = at_.matrixPlane,
                .upcoming = upcoming},
               floats);
    });
  }

  void addGradient(float* gradient, Range outputs) const {
    const float* matrices = workspace_ + at_.gradient;
    const size_t plane = at_.matrixPlane, lineStep = p_.runPitch, columnStep = p_.inputs;
    forEachKernel(outputs, [&](size_t kernel, size_t cell, int lanes) {
      transformSquare<Collect<Side>>(
          [&](int j, Floats* cells) LOCALSGD_INLINE_LAMBDA {
            LOCALSGD_UNROLL
            for (int i = 0; i < kPoints; ++i)
              cells[i] = load(matrices + (j * kPoints + i) * plane + cell) * scaleOf(i, j);
          },
          [&](int i, const Floats* cells) LOCALSGD_INLINE_LAMBDA {
            LOCALSGD_UNROLL
            for (int j = 0; j < Side; ++j)
              addTo(gradient + kernel + i * lineStep + j * columnStep, firstLanes(cells[j], lanes));
          });
    });
  }

  const Patches& p_;
  const WinogradPlaces& at_;
  float* const prepared_;
  float* const workspace_;
  const size_t tilesAcross_, tilesInImage_;
};

}  // namespace localsgd::LOCALSGD_ISA
