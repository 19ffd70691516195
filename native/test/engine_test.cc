// The engine with no Node around it, so that ThreadSanitizer and emulated processors can run it.
// The arithmetic is tested in test/backend; this checks threads, and that instruction sets agree.
#include <cmath>
#include <cstdio>
#include <future>

#include "../engine/cpu/executor.h"
#include "../engine/engine.h"
#include "../engine/machine/dispatch.h"
#include "expect.h"

namespace localsgd {
namespace {

constexpr int kNodes = 6, kShardRows = 100, kInputs = 70, kHidden = 40, kClasses = 5;

StoreSpec spec() {
  constexpr ParameterGroup kPlain{1, -1};
  const ModelSpec model{
      {{kHidden * kInputs, kPlain},
       {kHidden, kPlain},
       {kClasses * kHidden, kPlain},
       {kClasses, kPlain}},
      {{kInputs, kHidden, Activation::tanh, 0, 1}, {kHidden, kClasses, Activation::linear, 2, 3}}};
  std::vector<Shard> shards;
  for (uint32_t node = 0; node < kNodes; ++node) shards.push_back({node * kShardRows, kShardRows});
  return {model,
          Loss::softmax,
          std::vector<double>(kClasses, 1),
          kNodes * kShardRows,
          {},
          3 * kNodes + 1,
          shards,
          {1, 2},
          {3, 4},
          {},
          2 * kNodes,
          {1, 2, 0.5, 1, 1}};
}

void fill(Storage& store) {
  const size_t stride = store.layout().row().stride;
  for (size_t row = 0; row < store.spec().rowCount; ++row) {
    std::vector<float> features(stride);
    const float label = row % kClasses;
    for (int k = 0; k < kInputs; ++k) features[k] = std::sin(row * k) / 3 + (k % kClasses == label);
    store.writeRows(row, features, {&label, 1});
  }
  for (int node = 0; node < kNodes; ++node) {
    for (size_t i = 0; i < store.slotSize(); ++i) store.slot(node)[i] = 0.1f * std::cos(i * i);
  }
}

// Rounds of training with momentum, compression and a mean, as ts/plan/builder.ts would write them.
Plan rounds(int count, int steps) {
  constexpr int kMean = 3 * kNodes, kByNode = Operand::kByNode, kByPosition = Operand::kByPosition;
  Plan plan;
  const auto add = [&](std::initializer_list<int32_t> words, std::vector<double> numbers) {
    for (const int32_t word : words) plan.words.push_back(word);
    for (const double number : numbers) plan.numbers.push_back(number);
  };
  const std::vector<double> shares(kNodes, 1.0 / kNodes);
  for (int round = 0; round < count; ++round) {
    add({0,       2,      kNodes, kByPosition, 0, Operand::kSame, steps, 0, kByNode, 0,
         kByNode, kNodes, 0,      0,           0, kByNode,        0,     0, 16,      0,
         0,       0,      0},
        {0, 0.1, 0.5, 0, 0, 0, 0});
    add({7, kNodes, kByPosition, 0, kByNode, 0, kByNode, 2 * kNodes, 1, 7, round}, {1});
    // A gradient, its squared norm, their quotient, noise and a loss, which no result depends on.
    add({20, kNodes, kByPosition, 0, kByNode, 0, kByNode, 2 * kNodes, kByNode, 0, 16, 0}, {});
    add({16, kNodes, kByPosition, 0, kByNode, 2 * kNodes, kByNode, 2 * kNodes, kByNode, kNodes},
        {});
    add({15, kNodes, kByPosition, 0, 13, kByNode, 2 * kNodes, kByNode, 2 * kNodes, 0, 0, 0, kByNode,
         kNodes, 0},
        {});
    add({18, kNodes, kByPosition, 0, 0, 5, round, kByNode, 2 * kNodes}, {});
    add({19, kNodes, kByPosition, 0, kByNode, 0, kByNode, 0}, {});
    add({3, 1, kNodes, 0, 1, 2, 3, 4, 5, 3, 0, 1, kMean}, shares);
  }
  // What is scored is a trimmed mean of the nodes, after each is mixed with its nearest.
  add({24, 2, 1, 1, kMean, -1, kNodes, 0, 1, 2, 3, 4, 5, 0, 0}, std::vector<double>(1 + kNodes, 1));
  add({4, 0, kNodes * kShardRows, 1, kMean, 5, kMean, kNodes, 0, 1, 2, 3, 4, 5}, shares);
  // The scores of two ranges, and every row's outputs.
  add({21, 2, 0, kMean, 7, 0, 300, kNodes * kShardRows}, {});
  add({22, 0, kNodes * kShardRows, kMean, kClasses}, {});
  return plan;
}

constexpr size_t kResults = 3 + 4 + kNodes * kShardRows * kClasses;

// Returns the loss, the accuracy and the spread after training, and then the other measures.
std::vector<double> train(const Kernels& kernels, int threads) {
  std::promise<Outcome> outcome;
  Engine engine(std::make_unique<Executor>(spec(), kernels, threads),
                [&](Outcome done) { outcome.set_value(std::move(done)); });
  fill(engine.idleStore());
  const Plan plan = rounds(20, 5);
  engine.submit(plan.words, plan.numbers);
  return outcome.get_future().get().results;
}

void testPoolCoversEveryItemOnce() {
  ThreadPool pool(5);
  std::vector<int> visits(97);
  for (int loop = 0; loop < 2000; ++loop) {
    pool.forRanges(visits.size(), 5e4, [&](size_t begin, size_t end, int) {
      for (size_t i = begin; i < end; ++i) ++visits[i];
    });
    // Lets the helpers fall asleep now and then.
    if (loop % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  expect(visits == std::vector<int>(97, 2000), "the pool covers every item once");
}

void testResultsAgree() {
  const std::vector<double> reference = train(baseline::kKernels, 1);
  expect(reference.size() == kResults && reference[0] < 0.2 && reference[1] > 0.99,
         "the model learns");
  for (const Kernels* kernels : supportedKernels()) {
    std::printf("%s:\n", kernels->name);
    const std::vector<double> alone = train(*kernels, 1);
    expect(alone == train(*kernels, 2) && alone == train(*kernels, 7), "threads change no bit");
    expect(alone.size() == kResults && std::abs(alone[0] / reference[0] - 1) < 1e-4,
           "it agrees with the baseline");
  }
}

void testPauseAndDestruction() {
  std::promise<Outcome> paused;
  std::atomic<int> outcomes = 0;
  Engine engine(std::make_unique<Executor>(spec(), baseline::kKernels, 3), [&](Outcome done) {
    if (outcomes++ == 0) paused.set_value(std::move(done));
  });
  fill(engine.idleStore());
  const Plan many = rounds(20000, 5), endless = rounds(1, INT32_MAX);
  engine.submit(many.words, many.numbers);
  engine.pause();
  expect(paused.get_future().get().rounds < 20000, "a plan pauses");
  // Leaving this function has to cancel these, or the test never ends.
  for (int i = 0; i < 2; ++i) engine.submit(endless.words, endless.numbers);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace
}  // namespace localsgd

int main() {
  localsgd::testPoolCoversEveryItemOnce();
  localsgd::testResultsAgree();
  localsgd::testPauseAndDestruction();
  localsgd::testCrews();
  return localsgd::failures != 0;
}
