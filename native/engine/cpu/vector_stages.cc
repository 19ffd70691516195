// The stages that go through a slot value by value. Threads share out the strips of all items, so
// that one long vector keeps them as busy as many short ones do.
#include <algorithm>

#include "averaging.h"
#include "executor.h"

namespace localsgd {
namespace {

// An inner product is summed strip by strip, so its bits depend on this, and on no thread count.
constexpr size_t kStrip = 1 << 12;
static_assert(kStrip % kPadding == 0);

// The costs of starting on a strip, and of a value that calls the C library, in multiply-adds.
constexpr double kStripOverhead = 200;
constexpr double kLibraryWork = 300;

constexpr size_t stripsOf(size_t length) { return (length + kStrip - 1) / kStrip; }

// Calls body(item, begin, end) on each strip of `length` values of each item.
template <class Body>
void forStrips(ThreadPool& pool, size_t items, size_t length, double workPerValue, Body body) {
  const size_t strips = stripsOf(length);
  if (strips == 0) return;
  const double workEach = workPerValue * length / strips + kStripOverhead;
  pool.forRanges(items * strips, workEach, [&](size_t first, size_t last, int) {
    for (size_t i = first; i < last; ++i) {
      const size_t begin = i % strips * kStrip;
      body(i / strips, begin, std::min(begin + kStrip, length));
    }
  });
}

double workOf(Function function) {
  const bool callsLibrary = function == Function::exp || function == Function::log ||
                            function == Function::tanh || function == Function::pow;
  return callsLibrary ? kLibraryWork : kWorkPerElement * (arityOf(function) + 1);
}

size_t flatLengthOf(const Layout& layout) {
  size_t length = 0;
  for (const PlacedTensor& tensor : layout.tensors()) length += tensor.length();
  return length;
}

// Copies values [begin, end) of the flat vector to their places in a slot.
void scatter(const Layout& layout, const float* values, size_t begin, size_t end, float* slot) {
  size_t start = 0;
  for (const PlacedTensor& tensor : layout.tensors()) {
    const size_t last = std::min(end, start + tensor.length());
    for (size_t at = std::max(begin, start); at < last;) {
      const size_t row = (at - start) / tensor.columns, column = (at - start) % tensor.columns;
      const size_t count = std::min(tensor.columns - column, last - at);
      float* to = slot + tensor.placeOf(row, column);
      for (size_t i = 0; i < count; ++i) to[i * tensor.columnStride] = values[at - begin + i];
      at += count;
    }
    start += tensor.length();
  }
}

}  // namespace

void Executor::execute(const MapStage& stage, const Plan&, Outcome&) {
  const FrozenBits* kept = store_.valueMask();
  const auto mapStrip = [&](size_t item, size_t begin, size_t end) {
    if (cancelled()) return;
    const uint32_t node = stage.nodes.at(item, 0);
    Mapping mapping{stage.function, {}, {}, store_.slot(stage.target.at(item, node)), kept};
    for (int i = 0; i < kMostArguments; ++i) {
      const Operand &slot = stage.slots[i], &scalar = stage.scalars[i];
      if (slot.isPresent()) mapping.vectors[i] = store_.slot(slot.at(item, node));
      if (scalar.isPresent()) mapping.scalars[i] = store_.scalars()[scalar.at(item, node)];
    }
    kernels_.map(mapping, begin, end);
  };
  forStrips(pool_, stage.nodeCount, store_.slotSize(), workOf(stage.function), mapStrip);
}

void Executor::execute(const DotStage& stage, const Plan&, Outcome&) {
  const size_t length = store_.layout().weightSize(), strips = stripsOf(length);
  std::vector<double> partial(stage.nodeCount * strips);
  const auto sumStrip = [&](size_t item, size_t begin, size_t end) {
    const uint32_t node = stage.nodes.at(item, 0);
    partial[item * strips + begin / kStrip] =
        kernels_.dot(store_.slot(stage.first.at(item, node)) + begin,
                     store_.slot(stage.second.at(item, node)) + begin, end - begin);
  };
  forStrips(pool_, stage.nodeCount, length, 2 * kWorkPerElement, sumStrip);
  for (size_t item = 0; item < stage.nodeCount; ++item) {
    double total = 0;
    for (size_t strip = 0; strip < strips; ++strip) total += partial[item * strips + strip];
    store_.scalars()[stage.target.at(item, stage.nodes.at(item, 0))] = total;
  }
}

// This stage and the next two clear the padding too, which an overflow in the slot may have made
// NaN.
void Executor::execute(const FillStage& stage, const Plan&, Outcome&) {
  std::fill_n(stage.target, store_.slotSize(), 0.0f);
  const double* next = stage.values.data();
  for (const PlacedTensor& tensor : store_.layout().tensors()) {
    const float value = static_cast<float>(*next++);
    for (size_t row = 0; row < tensor.allRows(); ++row) {
      float* to = stage.target + tensor.placeOf(row, 0);
      for (size_t i = 0; i < tensor.columns; ++i) to[i * tensor.columnStride] = value;
    }
  }
}

void Executor::execute(const NoiseStage& stage, const Plan&, Outcome&) {
  const auto targetOf = [&](size_t item) {
    return store_.slot(stage.target.at(item, stage.nodes.at(item, 0)));
  };
  const auto clearStrip = [&](size_t item, size_t begin, size_t end) {
    std::fill(targetOf(item) + begin, targetOf(item) + end, 0.0f);
  };
  forStrips(pool_, stage.nodeCount, store_.slotSize(), kWorkPerElement, clearStrip);

  const auto drawStrip = [&](size_t item, size_t begin, size_t end) {
    if (cancelled()) return;
    const uint32_t stream = stage.nodes.isPresent() ? stage.nodes.at(item, 0) : UINT32_MAX;
    float values[kStrip];
    kernels_.draw(stage.distribution, stage.key, stream, begin, end - begin, values);
    scatter(store_.layout(), values, begin, end, targetOf(item));
  };
  forStrips(pool_, stage.nodeCount, flatLengthOf(store_.layout()), kLibraryWork, drawStrip);
}

void Executor::execute(const SecretNoiseStage& stage, const Plan&, Outcome&) {
  std::fill_n(stage.target, store_.slotSize(), 0.0f);
  const auto drawStrip = [&](size_t, size_t begin, size_t end) {
    if (cancelled()) return;
    float values[kStrip];
    kernels_.drawSecretly(stage.key, begin, padded(end - begin), values);
    scatter(store_.layout(), values, begin, end, stage.target);
  };
  forStrips(pool_, 1, flatLengthOf(store_.layout()), kLibraryWork, drawStrip);
}

}  // namespace localsgd
