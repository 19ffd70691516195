// Two values, joined along their channels.
#pragma once

#include "../graph/pass.h"

namespace localsgd::LOCALSGD_ISA {

struct Concat {
  static void plan(const Operation& op, Needs& needs) { needs.work = 16.0 * op.output.size; }

  static void forward(const Operation& op, const Pass& pass) {
    float* joined = pass.values(op.output);
    for (const Value& part : op.inputs) {
      const float* values = pass.values(part);
      for (size_t pixel = 0; pixel < pass.rows * pixelsOf(part); ++pixel)
        copy(joined + pixel * op.output.pitch, values + pixel * part.pitch, part.channels);
      joined += part.channels;
    }
  }

  static void backward(const Operation& op, const Pass& pass) {
    const float* errors = pass.errors(op.output);
    for (const Value& part : op.inputs) {
      float* below = pass.errors(part);
      for (size_t pixel = 0; part.hasErrors && pixel < pass.rows * pixelsOf(part); ++pixel)
        addFloats(below + pixel * part.pitch, errors + pixel * op.output.pitch, part.channels,
                  below + pass.rows * part.size);
      errors += part.channels;
    }
  }
};

}  // namespace localsgd::LOCALSGD_ISA
