// Convolution of one group of one image, as indirect products on its patches.
#pragma once

#include "patches.h"

namespace localsgd::LOCALSGD_ISA {

// Where its arrays lie, among an operation's prepared floats and in its workspace.
struct DirectPlaces {
  size_t groupSize, strips, runStarts, patchStarts, staged, stagedErrors;

  DirectPlaces(const Patches& p, Places& prepared, Places& workspace)
      : groupSize(paddedTo(p.outputs) * p.runs * p.runLength),
        strips(prepared.take(p.groups * groupSize)),
        runStarts(prepared.take(p.runs)),
        patchStarts(prepared.take(p.pixels)),
        staged(workspace.take(p.stagedSize)),
        stagedErrors(workspace.take(p.stagedSize)) {}
};

class Direct {
 public:
  Direct(const Patches& patches, const DirectPlaces& places, float* prepared)
      : runStarts(reinterpret_cast<Offset*>(prepared + places.runStarts)),
        patchStarts(reinterpret_cast<Offset*>(prepared + places.patchStarts)),
        p_(patches),
        strips_(prepared + places.strips),
        groupSize_(places.groupSize) {}

  // These are places in a staged image.
  Offset* const runStarts;
  Offset* const patchStarts;

  void writeTables() const {
    for (size_t y = 0; y < p_.height; ++y) {
      for (size_t x = 0; x < p_.width; ++x) patchStarts[y * p_.width + x] = p_.startOfPatch(y, x);
    }
    for (size_t run = 0; run < p_.runs; ++run) runStarts[run] = p_.startOfRun(run);
  }

  // `forward` wants the weights with their outputs side by side, in strips.
  void prepare(int group, const float* weights) const {
    forEachStrip(p_.outputs, [&](size_t first, size_t floats) {
      for (size_t run = 0; run < p_.runs; ++run) {
        transposeMatrix(weights + first * p_.weightPitch + run * p_.runPitch, p_.weightPitch,
                        stripOf(group, first) + run * p_.runLength * floats, floats,
                        lesser(floats, p_.outputs - first), p_.runLength);
      }
    });
  }

  // The bias, and each pixel of `sums`, are padded.
  void forward(int group, const float* staged, const float* bias, float* sums) const {
    forEachStrip(p_.outputs, [&](size_t first, size_t floats) {
      multiply({.targets = p_.width,
                .runCount = p_.runs,
                .runLength = p_.runLength,
                .left = staged,
                .leftTarget = p_.startOfPatch(0, 1),
                .runs = {runStarts, 0},
                .leftStep = 1,
                .right = stripOf(group, first),
                .rightRun = p_.runLength * floats,
                .rightStep = floats,
                .out = sums + first,
                .outTarget = paddedTo(p_.outputs),
                .start = bias + first,
                .repeats = p_.height,
                .leftRepeat = p_.startOfPatch(1, 0),
                .outRepeat = p_.width * paddedTo(p_.outputs)},
               floats);
    });
  }

  // An output's weights gain each pixel's error times its patch. `pitch` is that of the errors.
  void addGradient(const float* errors, size_t pitch, const float* staged, Range outputs,
                   float* gradient) const {
    for (size_t run = 0; run < p_.runs; ++run) {
      forEachStrip(p_.runLength, [&](size_t first, size_t floats) {
        multiply({.targets = outputs.size(),
                  .runCount = p_.height,
                  .runLength = p_.width,
                  .left = errors + outputs.begin,
                  .leftTarget = 1,
                  .runs = {nullptr, p_.width * pitch},
                  .leftStep = pitch,
                  .right = staged + runStarts[run] + first,
                  .rightRun = p_.startOfPatch(1, 0),
                  .rightStep = p_.startOfPatch(0, 1),
                  .out = gradient + outputs.begin * p_.weightPitch + run * p_.runPitch + first,
                  .outTarget = p_.weightPitch,
                  .start = nullptr},
                 floats);
      });
    }
  }

  // A pixel's patch gains each output's error times its weights.
  void passErrorsDown(const float* errors, size_t pitch, const float* weights,
                      float* staged) const {
    for (size_t run = 0; run < p_.runs; ++run) {
      forEachStrip(p_.runLength, [&](size_t first, size_t floats) {
        multiply({.targets = p_.width,
                  .runCount = 1,
                  .runLength = p_.outputs,
                  .left = errors,
                  .leftTarget = pitch,
                  .runs = {nullptr, 0},
                  .leftStep = 1,
                  .right = weights + run * p_.runPitch + first,
                  .rightRun = 0,
                  .rightStep = p_.weightPitch,
                  .out = staged + runStarts[run] + first,
                  .outTarget = p_.startOfPatch(0, 1),
                  .start = nullptr,
                  .repeats = p_.height,
                  .leftRepeat = p_.width * pitch,
                  .outRepeat = p_.startOfPatch(1, 0)},
                 floats);
      });
    }
  }

  float* stripOf(int group, size_t first) const {
    return strips_ + group * groupSize_ + first * p_.runs * p_.runLength;
  }

 private:
  const Patches& p_;
  float* const strips_;
  const size_t groupSize_;
};

}  // namespace localsgd::LOCALSGD_ISA
