// A function of each value by itself.
#pragma once

#include "../graph/pass.h"
#include "../shared/mapping.h"

namespace localsgd::LOCALSGD_ISA {

struct Map {
  static void plan(const Operation& op, Needs& needs) { needs.work = 32.0 * op.output.size; }

  static void forward(const Operation& op, const Pass& pass) {
    const MapRule f(op);
    const float* inputs = pass.values(op.inputs[0]);
    float* outputs = pass.values(op.output);
    const auto map = [&](auto valueAt) LOCALSGD_INLINE_LAMBDA {
      forEachVector(op, pass, [=](size_t at, int real) LOCALSGD_INLINE_LAMBDA {
        store(outputs + at, firstLanes(valueAt(load(inputs + at), real), real));
      });
    };
    const Floats a = splat(f.a), b = splat(f.b);
    if (f.function == MapFunction::affine) return map([=](Floats x, int) { return a * x + b; });
    if (f.function == MapFunction::clip)
      return map([=](Floats x, int) { return x < a ? a : x > b ? b : x; });
    map([=](Floats x, int real) {
      for (int i = 0; i < lesser(real, kLanes); ++i) x[i] = f.valueAt(x[i]);
      return x;
    });
  }

  static void backward(const Operation& op, const Pass& pass) {
    const MapRule f(op);
    const float *inputs = pass.values(op.inputs[0]), *errors = pass.errors(op.output);
    float* below = pass.errors(op.inputs[0]);
    const auto map = [&](auto slopeAt) LOCALSGD_INLINE_LAMBDA {
      forEachVector(op, pass, [=](size_t at, int real) LOCALSGD_INLINE_LAMBDA {
        addTo(below + at, slopeAt(load(inputs + at), real) * load(errors + at));
      });
    };
    const Floats a = splat(f.a), b = splat(f.b);
    if (f.function == MapFunction::affine) return map([=](Floats, int) { return a; });
    if (f.function == MapFunction::clip)
      return map([=](Floats x, int) { return (x > a) & (x < b) ? splat(1) : Floats{}; });
    map([=](Floats x, int real) {
      for (int i = 0; i < lesser(real, kLanes); ++i) x[i] = f.slopeAt(x[i]);
      return x;
    });
  }

 private:
  // Calls visit(at, real), where the first `real` lanes are no padding.
  template <class Visit>
  static LOCALSGD_INLINE void forEachVector(const Operation& op, const Pass& pass, Visit visit) {
    const int channels = op.output.channels, pitch = op.output.pitch;
    const size_t end = pass.rows * op.output.size;
    for (size_t pixel = 0; pixel < end; pixel += pitch) {
      for (int c = 0; c < channels; c += kLanes) visit(pixel + c, channels - c);
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
