// Convolution. Its settings are a window, the number of groups, and perhaps the window of a max
// pooling that is fused into it. It picks among the methods in ../conv, by its shapes alone.
#pragma once

#include "../conv/batched.h"
#include "../conv/depthwise.h"
#include "../conv/listed.h"
#include "../conv/winograd.h"
#include "max_pool.h"

namespace localsgd::LOCALSGD_ISA {

class Conv {
 public:
  static constexpr TakesWhole kTakesWhole = TakesWhole::backward;

  static void plan(const Operation& op, Needs& needs) {
    needs.tensors[kBias] = vectorOf(op.output.channels);
    if (Depthwise::suits(op)) return Depthwise::plan(op, needs);
    const Memory memory(op);
    const Patches& p = memory.patches;
    const size_t lines = p.window.down.size, columns = p.window.across.size;
    const size_t perColumn = p.runsPerLine == 1 ? p.inputs : p.runPitch;
    const size_t channels = op.output.channels;
    needs.tensors[kWeight] = {{channels, p.inputs, lines, columns},
                              {p.weightPitch, 1, p.runsPerLine * p.runPitch, perColumn},
                              channels * p.weightPitch};
    needs.saved = hasFusedPool(op) ? op.output.size : 0;
    needs.prepared = memory.prepared.size;
    needs.workspace = memory.workspace.size;
    needs.work = double(p.pixels) * channels * p.runs * p.runLength;
    needs.takesPackedInput = !memory.usesWinograd;
  }

  static void prepare(const Operation& op, const Pass& pass) {
    if (!Depthwise::suits(op)) Conv(op, pass).prepare();
  }

  static void forward(const Operation& op, const Pass& pass) {
    Depthwise::suits(op) ? Depthwise(op, pass).forward() : Conv(op, pass).forward();
  }

  // Threads take rows to pass the errors down, and output channels to sum the gradient.
  static void backward(const Operation& op, const Pass& pass) {
    const int parts = partsFor(pass.scratch, op.needs.work * pass.rows / 4, op.output.channels);
    share(pass.scratch, parts, [&](const Part& part) {
      addBiasGradient(op, pass, part);
      const Pass own = pass.on(part, {0, pass.rows});
      Depthwise::suits(op) ? Depthwise(op, own).backward(part) : Conv(op, own).backward(part);
    });
  }

 private:
  // A method that is not used takes its places from `unused`.
  struct Memory {
    Patches patches;
    bool usesWinograd, usesBatched;
    Places prepared{}, workspace{}, unused{};
    size_t biases, sums;
    DirectPlaces direct;
    ListedPlaces listed;
    WinogradPlaces winograd;
    BatchedPlaces batched;

    explicit Memory(const Operation& op)
        : patches(op),
          usesWinograd(suitsWinograd(patches)),
          usesBatched(!usesWinograd && !hasFusedPool(op) && suitsBatched(patches)),
          biases(prepared.take(patches.groups * paddedTo(patches.outputs))),
          sums(workspace.take(hasFusedPool(op) || patches.groups > 1
                                  ? patches.pixels * paddedTo(patches.outputs)
                                  : 0)),
          direct(patches, prepared, workspace),
          listed(patches, op.output.size, hasFusedPool(op) ? prepared : unused,
                 hasFusedPool(op) ? workspace : unused),
          winograd(patches, usesWinograd ? prepared : unused, usesWinograd ? workspace : unused),
          batched(patches, usesBatched ? workspace : unused) {}
  };

  Conv(const Operation& op, const Pass& pass)
      : op_(op),
        pass_(pass),
        at_(op),
        p_(at_.patches),
        prepared_(pass.prepared(op)),
        workspace_(pass.workspace),
        direct_(p_, at_.direct, prepared_) {}

  Listed listed() const { return Listed(p_, direct_, at_.listed, prepared_, workspace_); }

  Batched batched() const { return Batched(op_, pass_, p_, at_.batched); }

  template <class Use>
  void withWinograd(Use use) const {
    if (p_.window.down.size == 3) return use(Winograd<3>(p_, at_.winograd, prepared_, workspace_));
    use(Winograd<5>(p_, at_.winograd, prepared_, workspace_));
  }

  const float* weightsOf(int group) const {
    return pass_.tensor(op_, kWeight) + group * p_.outputs * p_.weightPitch;
  }
  float* biasOf(int group) const { return prepared_ + at_.biases + group * paddedTo(p_.outputs); }

  void clearStaging() const {
    if (!p_.isInPlace()) zero(workspace_ + at_.direct.staged, p_.stagedSize);
  }
  const float* stage(size_t row, int group) const {
    return p_.stage(pass_.values(op_.inputs[0], row), group, workspace_ + at_.direct.staged);
  }

  void prepare() const {
    const float* bias = pass_.tensor(op_, kBias);
    for (int group = 0; group < p_.groups; ++group) {
      if (bias) copy(biasOf(group), bias + group * p_.outputs, p_.outputs);
      if (!at_.usesWinograd && !at_.usesBatched) direct_.prepare(group, weightsOf(group));
    }
    if (at_.usesBatched) return batched().prepare(direct_);
    if (at_.usesWinograd) withWinograd([&](const auto& method) { method.prepare(weightsOf(0)); });
    direct_.writeTables();
    if (hasFusedPool(op_)) listed().writeTables();
  }

  void forwardByWinograd(size_t row, size_t count, float* sums) const {
    withWinograd([&](const auto& method) {
      method.forward(pass_.values(op_.inputs[0], row), count, biasOf(0), sums);
    });
  }

  void forward() const {
    const Value& output = op_.output;
    if (at_.usesBatched) return batched().forward(direct_, biasOf(0));
    if (at_.usesWinograd && !hasFusedPool(op_))
      return forwardByWinograd(0, pass_.rows, pass_.values(output));
    if (!at_.usesWinograd) clearStaging();
    for (size_t row = 0; row < pass_.rows; ++row) {
      float* outputs = pass_.values(output, row);
      float* sums = hasFusedPool(op_) || p_.groups > 1 ? workspace_ + at_.sums : outputs;
      if (at_.usesWinograd) forwardByWinograd(row, 1, sums);
      for (int group = 0; !at_.usesWinograd && group < p_.groups; ++group) {
        direct_.forward(group, stage(row, group), biasOf(group), sums);
        for (size_t pixel = 0; p_.groups > 1 && pixel < p_.pixels; ++pixel) {
          copy(outputs + pixel * output.pitch + group * p_.outputs,
               sums + pixel * paddedTo(p_.outputs), p_.outputs);
        }
      }
      if (!hasFusedPool(op_)) continue;
      MaxPool::poolImage(Window(op_.settings + kPoolSettings), sums, p_.height, p_.width, output,
                         outputs, pass_.saved(op_, row));
    }
  }

  void backward(const Part& part) const {
    if (at_.usesWinograd && !hasFusedPool(op_)) return backwardByWinograd(part);
    float* gradient = pass_.gradient(op_, kWeight);
    const Range channels = gradient ? part.of(op_.output.channels) : Range{};
    const Range rows = op_.inputs[0].hasErrors ? part.of(pass_.rows) : Range{};
    if (at_.usesBatched) {
      if (rows.size() > 0) batched().passErrorsDown(rows);
      if (channels.size() > 0) batched().addGradient(channels, gradient);
      return;
    }
    clearStaging();
    for (size_t row = 0; row < pass_.rows; ++row) {
      for (size_t group = 0, first = 0; group < size_t(p_.groups); ++group, first += p_.outputs) {
        const auto within = [&](size_t c) { return lesser(greater(c, first) - first, p_.outputs); };
        backwardImage(row, group, {within(channels.begin), within(channels.end)},
                      row >= rows.begin && row < rows.end);
      }
    }
    // Vectors ran past the end of each run, into its padding.
    if (p_.runPitch == p_.runLength) return;
    for (size_t run = channels.begin * p_.runs; run < channels.end * p_.runs; ++run) {
      for (size_t k = p_.runLength / kLanes * kLanes; k < p_.runLength; k += kLanes) {
        float* last = gradient + run * p_.runPitch + k;
        store(last, firstLanes(load(last), p_.runLength - k));
      }
    }
  }

  // Each part of the gradient transforms all images again, so the threads divide the two jobs
  // before they divide either.
  void backwardByWinograd(const Part& part) const {
    const Value& input = op_.inputs[0];
    float* gradient = pass_.gradient(op_, kWeight);
    const auto run = [&](Range rows, Range channels, bool passesDown) {
      if (rows.size() == 0 || (channels.size() == 0 && !passesDown)) return;
      withWinograd([&](const auto& method) {
        method.backward(pass_.values(input, rows.begin), rows.size(),
                        pass_.errors(op_.output, rows.begin), gradient, channels,
                        passesDown ? pass_.errors(input, rows.begin) : nullptr);
      });
    };
    const Range all{0, pass_.rows};
    if (part.count == 1) return run(all, {0, gradient ? p_.outputs : 0}, input.hasErrors);
    const int summing = !gradient ? 0 : input.hasErrors ? part.count / 2 : part.count;
    if (part.index < summing)
      return run(all, Part{part.index, summing, part.own}.of(p_.outputs, kPadding), false);
    run(Part{part.index - summing, part.count - summing, part.own}.of(pass_.rows), {},
        input.hasErrors);
  }

  // Sums the gradient of some of the group's outputs, and may pass the image's errors down.
  void backwardImage(size_t row, int group, Range outputs, bool passesDown) const {
    const float* errors = pass_.errors(op_.output, row) + group * p_.outputs;
    const size_t pitch = op_.output.pitch;
    if (hasFusedPool(op_))
      listed().list(op_.output, errors, pass_.saved(op_, row),
                    passesDown ? Range{0, p_.outputs} : outputs);
    if (outputs.size() > 0) {
      float* gradient = pass_.gradient(op_, kWeight) + group * p_.outputs * p_.weightPitch;
      const float* staged = stage(row, group);
      hasFusedPool(op_) ? listed().addGradient(staged, outputs, gradient)
                        : direct_.addGradient(errors, pitch, staged, outputs, gradient);
    }
    if (!passesDown) return;
    float* below = pass_.errors(op_.inputs[0], row);
    float* staged = p_.isInPlace() ? below : workspace_ + at_.direct.stagedErrors;
    if (staged != below) zero(staged, p_.stagedSize);
    hasFusedPool(op_) ? listed().passErrorsDown(weightsOf(0), staged)
                      : direct_.passErrorsDown(errors, pitch, weightsOf(group), staged);
    if (staged != below) p_.unstage(staged, group, below);
  }

  const Operation& op_;
  const Pass& pass_;
  const Memory at_;
  const Patches& p_;
  float* const prepared_;
  float* const workspace_;
  const Direct direct_;
};

}  // namespace localsgd::LOCALSGD_ISA
