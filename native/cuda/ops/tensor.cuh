// A tensor as a flat value, the same in each row. It does not read its input, which is the model's.
#pragma once

#include "../graph/elementwise.cuh"

namespace localsgd::cuda {

// Each row's errors are its slice of the gradient. They are saved, since errors share memory.
template <class Kind>
__global__ void __launch_bounds__(kBlockThreads)
    saveErrors(const __grid_constant__ Wave wave, const __grid_constant__ DeviceOperation op,
               Quads quads) {
  const Pass pass(wave);
  quads.forEach(pass.rows, [&](const Place& place) {
    place.store(pass.saved(op), place.load(pass.errors(op.output)));
  });
}

struct TensorValue : Elementwise<TensorValue> {
  explicit TensorValue(const Operation&) {}

  static void plan(const Operation& op, Needs& needs) {
    needs.tensors[kWeight] = vectorOf(op.output.channels);
    needs.takesPackedInput = true;
    needs.saved = op.output.size;
  }

  static Slices slicesOf(const Operation& op, TensorKind) {
    return {0, op.needs.saved, 0, size_t(op.output.channels)};
  }

  LOCALSGD_INLINE Float4 outputAt(const Operation& op, const Pass& pass, const Place& place) const {
    return loadFloat4(pass.tensor(op, kWeight) + place.channel);
  }

  static void backward(const Launcher& launcher, const DeviceOperation& op) {
    const Quads quads(op.output);
    launcher.launch(saveErrors<TensorValue>, quads.gridFor(launcher.rows), op, quads);
  }
};

}  // namespace localsgd::cuda
