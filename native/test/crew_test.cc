// One node's steps, shared among threads. A crew that runs its parts backwards on one thread shows
// that no result depends on the cuts, and real threads give ThreadSanitizer their races to find.
#include <cmath>

#include "../engine/cpu/executor.h"
#include "../engine/machine/dispatch.h"
#include "../engine/machine/float_mode.h"
#include "expect.h"

namespace localsgd {
namespace {

constexpr uint32_t kRows = 20;
constexpr size_t kClasses = 5;

size_t addTensor(ModelSpec& model, size_t length) {
  model.tensors.push_back({length, {1, -1}});
  return model.tensors.size() - 1;
}

ModelSpec stack() {
  ModelSpec model;
  const size_t widths[] = {300, 200, 150, kClasses};
  for (int i = 0; i < 3; ++i) {
    model.layers.push_back({widths[i], widths[i + 1], i < 2 ? Activation::relu : Activation::linear,
                            addTensor(model, widths[i] * widths[i + 1]),
                            addTensor(model, widths[i + 1])});
  }
  return model;
}

// A direct convolution, one by Winograd's method, a norm, a pooled one and two dense layers.
ModelSpec graph() {
  ModelSpec model;
  model.input = model.feed.image = {3, 8, 8};
  model.planOperation = baseline::planOperation;
  const auto then = [&](OperationKind kind, Activation activation, ValueSpec output, size_t weights,
                        std::array<double, kMostSettings> settings = {}) {
    OperationSpec op{int(kind), 0, activation, 0, {model.operations.size()}, output, {}, settings};
    if (weights > 0) op.tensors = {addTensor(model, weights), addTensor(model, output.channels)};
    model.operations.push_back(op);
  };
  using enum OperationKind;
  using enum Activation;
  then(conv, relu, {32, 8, 8}, 32 * 3 * 9, {3, 1, 1, 1, 3, 1, 1, 1, 1});
  then(conv, linear, {32, 8, 8}, 32 * 32 * 9, {3, 1, 1, 1, 3, 1, 1, 1, 1});
  then(groupNorm, relu, {32, 8, 8}, 32, {1e-5, 2});
  then(conv, relu, {20, 4, 4}, 20 * 32 * 9, {3, 1, 1, 1, 3, 1, 1, 1, 1, 2, 2, 0, 1, 2, 2, 0, 1});
  then(flatten, linear, {320, 1, 1}, 0);
  then(dense, relu, {70, 1, 1}, 70 * 320);
  then(dense, linear, {kClasses, 1, 1}, kClasses * 70);
  return model;
}

StoreSpec specOf(const ModelSpec& model, bool isSparse) {
  return {model,  Loss::softmax, std::vector<double>(kClasses, 1), kRows, isSparse, 1, {{0, kRows}},
          {1, 2}, {3, 4}};
}

void fill(Storage& store) {
  std::vector<float> features(store.layout().row().features);
  for (size_t row = 0; row < kRows; ++row) {
    for (size_t k = 0; k < features.size(); ++k)
      features[k] = (row + k) % 3 ? 0 : std::sin(row * k);
    const float label = row % kClasses;
    store.writeUnpadded(row, features, {&label, 1});
  }
  for (const PlacedTensor& tensor : store.layout().tensors()) {
    for (size_t i = 0; i < tensor.length(); ++i)
      store.slot(0)[tensor.placeOf(i / tensor.columns, i % tensor.columns)] =
          0.1f * std::cos(i * i);
  }
}

// Plain steps of node 0, on batches of 11 rows.
Plan steps(int count) {
  return {{2,
           1,
           Operand::kByPosition,
           0,
           Operand::kSame,
           count,
           0,
           Operand::kSame,
           0,
           0,
           0,
           0,
           0,
           0,
           0,
           11,
           0,
           0,
           0,
           0},
          {0, 0.01, 0, 0, 0, 0, 0},
          {}};
}

std::vector<float> weightsOf(const Storage& store) {
  return {store.slot(0), store.slot(0) + store.slotSize()};
}

std::vector<float> onThreads(StoreSpec spec, const Kernels& kernels, int threads, int count) {
  Executor executor(std::move(spec), kernels, threads);
  fill(executor.storage());
  executor.run(steps(count), [] { return false; });
  return weightsOf(executor.storage());
}

struct BackwardCrew : Crew {
  std::vector<Worker> workers{};
  int tasks = 0;
};

// Gives nothing if no task was shared.
std::vector<float> backwards(StoreSpec spec, const Kernels& kernels, int size, int count) {
  const FlushSubnormals flush;
  HostStore store(std::move(spec), kernels);
  fill(store);
  const auto share = [](Crew& crew, const Task& task, const Scratch&) {
    auto& own = static_cast<BackwardCrew&>(crew);
    ++own.tasks;
    for (int part = task.parts - 1; part >= 0; --part)
      task.run(task.context, part, task.parts, own.workers[part].scratch());
  };
  BackwardCrew crew{{size, share}};
  const bool cancelled = false;
  crew.workers.reserve(size);
  for (int i = 0; i < size; ++i) crew.workers.emplace_back(store, kernels, &cancelled).makeRoom(11);
  AliasCheck aliases;
  const Plan plan = steps(count);
  crew.workers[0].train(std::get<TrainStage>(PlanReader(plan, store, aliases).next()), 0, 1, &crew);
  return crew.tasks > 0 ? weightsOf(store) : std::vector<float>();
}

}  // namespace

void testCrews() {
  constexpr int kSteps = 3;
  const Kernels& kernels = *supportedKernels().front();
  for (const StoreSpec& spec :
       {specOf(stack(), false), specOf(stack(), true), specOf(graph(), false)}) {
    const std::vector<float> alone = onThreads(spec, kernels, 1, kSteps);
    expect(alone != onThreads(spec, kernels, 1, 0), "a node learns");
    expect(alone == backwards(spec, kernels, 2, kSteps) &&
               alone == backwards(spec, kernels, 7, kSteps),
           "the cuts of its steps change no bit");
    expect(alone == onThreads(spec, kernels, 3, kSteps), "nor do its helpers");
  }
}

}  // namespace localsgd
