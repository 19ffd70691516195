// How a convolution reads an image. One group's channels of one image are first staged: copied with
// their zero padding around them, and with no gaps between pixels. A patch, which is all that one
// output pixel reads, is then a few runs of adjacent floats: one for each line of the kernel, or
// for each place in it if it is dilated across.
#pragma once

#include "../graph/pass.h"
#include "../shared/window.h"
#include "indirect.h"

namespace localsgd::LOCALSGD_ISA {

struct Patches {
  const Value& input;
  const Window window;
  const int groups;
  // The channels of one group.
  const size_t inputs, outputs;
  // The pixels that the convolution gives, before any pooling.
  const size_t height, width, pixels;
  const size_t runsPerLine, runs, runLength;
  // An output's weights lie run after run, with each run padded.
  const size_t runPitch, weightPitch;
  // The floats of a staged line, and of a staged image with room for vectors that run past it.
  const size_t linePitch, stagedSize;

  explicit Patches(const Operation& op)
      : input(op.inputs[0]),
        window(op.settings),
        groups(static_cast<int>(op.settings[kWindowSettings])),
        inputs(input.channels / groups),
        outputs(op.output.channels / groups),
        height(window.down.placesIn(input.height)),
        width(window.across.placesIn(input.width)),
        pixels(height * width),
        runsPerLine(window.across.dilation == 1 ? 1 : window.across.size),
        runs(window.down.size * runsPerLine),
        runLength(inputs * window.across.size / runsPerLine),
        runPitch(paddedTo(runLength)),
        weightPitch(runs * runPitch),
        linePitch((input.width + 2 * size_t(window.across.padding)) * inputs),
        stagedSize(paddedTo((input.height + 2 * size_t(window.down.padding)) * linePitch) +
                   kPadding) {}

  size_t startOfRun(size_t run) const {
    return run / runsPerLine * window.down.dilation * linePitch +
           run % runsPerLine * window.across.dilation * inputs;
  }

  size_t startOfPatch(size_t y, size_t x) const {
    return y * window.down.stride * linePitch + x * window.across.stride * inputs;
  }

  // Whether the input already lies as a staged image does.
  bool isInPlace() const {
    return size_t(input.pitch) == inputs && window.down.padding == 0 && window.across.padding == 0;
  }

  // Returns the staged image. `staged` must hold zeros where the padding goes.
  const float* stage(const float* image, int group, float* staged) const {
    if (isInPlace()) return image;
    const size_t pitch = input.pitch, count = inputs, columns = input.width;
    image += group * count;
    for (int y = 0; y < input.height; ++y, image += columns * pitch) {
      float* line = staged + startOfLine(y);
      if (pitch == count) {
        copy(line, image, columns * count);
        continue;
      }
      // What spills past a pixel is zero, and the next pixel overwrites it.
      for (size_t x = 0; x < columns; ++x) {
        for (size_t c = 0; c < count; c += kLanes)
          store(line + x * count + c, firstLanes(load(image + x * pitch + c), count - c));
      }
    }
    return staged;
  }

  // The reverse of `stage`, which adds to the image.
  void unstage(const float* staged, int group, float* image) const {
    const size_t pitch = input.pitch, count = inputs, columns = input.width;
    const float* const end = image + input.size;
    image += group * count;
    for (int y = 0; y < input.height; ++y, image += columns * pitch) {
      const float* line = staged + startOfLine(y);
      for (size_t x = 0; x < columns; ++x)
        addFloats(image + x * pitch, line + x * count, count, end);
    }
  }

 private:
  size_t startOfLine(int y) const {
    return (y + window.down.padding) * linePitch + window.across.padding * inputs;
  }
};

}  // namespace localsgd::LOCALSGD_ISA
