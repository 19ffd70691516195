// The kernels of operations in which one thread works out one quad by itself.
#pragma once

#include "../divisor.cuh"
#include "activate.cuh"

namespace localsgd::cuda {

// A quad of a value, with where it is.
struct Place : Quad {
  uint32_t row, pixel, channel;

  // Returns where another value has this row's `otherPixel`.
  LOCALSGD_INLINE uint32_t pixelIn(const Value& value, uint32_t otherPixel) const {
    return row * static_cast<uint32_t>(value.size) + otherPixel * value.pitch;
  }

  // Gives of(channel) for each of its real channels. In a flat value, those are its places.
  template <class Of>
  LOCALSGD_INLINE Float4 byChannel(Of of) const {
    return byLane([&](int i) { return i < real ? float(of(channel + i)) : 0.0f; });
  }
};

// All quads of a value.
class Quads {
 public:
  explicit Quads(const Value& value)
      : value_(value), perPixel_(piecesOf(value.channels, 4)), pixels_(pixelsOf(value)) {}

  LaunchConfig gridFor(uint32_t rows) const {
    return {blocksFor(countIn(rows)), threadsFor(countIn(rows))};
  }

  // Shares them out over a row of the grid.
  template <class Visit>
  LOCALSGD_INLINE void forEach(uint32_t rows, Visit visit) const {
    const ThreadGroup group = thisGridRow();
    for (uint32_t index = group.rank; index < countIn(rows); index += group.size) {
      const auto [line, quad] = perPixel_.split(index);
      const auto [row, pixel] = pixels_.split(line);
      const int real = lesser<int>(value_.channels - 4 * quad, 4);
      Place place{{0, real, real, true}, row, pixel, 4 * quad};
      place.at = place.pixelIn(value_, pixel) + place.channel;
      visit(place);
    }
  }

 private:
  constexpr uint32_t countIn(uint32_t rows) const {
    return rows * pixels_.value() * perPixel_.value();
  }

  Value value_;
  Divisor perPixel_, pixels_;
};

template <class Kind>
__global__ void __launch_bounds__(kBlockThreads)
    findOutputs(const __grid_constant__ Wave wave, const __grid_constant__ DeviceOperation op,
                Kind kind, Quads quads) {
  const Pass pass(wave);
  quads.forEach(pass.rows, [&](const Place& place) {
    storeOutput(op, pass, place, kind.outputAt(op, pass, place));
  });
}

// Where both inputs are one value, each of its quads falls to the same thread both times.
template <class Kind>
__global__ void __launch_bounds__(kBlockThreads)
    findErrors(const __grid_constant__ Wave wave, const __grid_constant__ DeviceOperation op,
               Kind kind, Quads first, Quads last) {
  const Pass pass(wave);
  LOCALSGD_ROLLED
  for (int index = 0; index < op.inputCount; ++index) {
    const Quads quads = index == 0 ? first : last;
    quads.forEach(op.inputs[index].hasErrors ? pass.rows : 0, [&](const Place& place) {
      addErrors(op, pass, index, place, kind.errorsAt(op, pass, index, place));
    });
  }
}

// `Kind` is made from the operation on the host. Its outputAt gives a quad of the output before the
// activation, and its errorsAt gives what is added to a quad of an input's errors.
template <class Kind>
struct Elementwise {
  static void plan(const Operation&, Needs&) {}

  static void forward(const Launcher& launcher, const DeviceOperation& op) {
    const Quads quads(op.output);
    launcher.launch(findOutputs<Kind>, quads.gridFor(launcher.rows), op, Kind(op), quads);
  }

  static void backward(const Launcher& launcher, const DeviceOperation& op) {
    const Quads first(op.inputs[0]), last(op.inputs[op.inputCount - 1]);
    launcher.launch(findErrors<Kind>, first.gridFor(launcher.rows), op, Kind(op), first, last);
  }
};

}  // namespace localsgd::cuda
