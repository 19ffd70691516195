#include "storage.h"

#include <algorithm>
#include <cmath>

#include "require.h"

namespace localsgd {
namespace {

// The shuffle takes no more rows than this.
constexpr size_t kMaxRows = 1 << 30;

Layout checkedLayout(const StoreSpec& spec) {
  Layout layout(spec.model, spec.isSparse);
  layout.requireWithinLimits();
  const size_t outputs = layout.outputs();
  require(spec.loss >= Loss::squared && spec.loss < Loss::count, "unknown loss");
  require(spec.loss == Loss::squared || (spec.loss == Loss::logistic) == (outputs == 1),
          "the loss does not fit the outputs");
  require(spec.errorScales.size() == outputs, "bad error scales");
  require(spec.classWeights.empty() || (spec.loss != Loss::squared &&
                                        spec.classWeights.size() == std::max<size_t>(outputs, 2)),
          "expected a weight for each class");
  for (const float weight : spec.classWeights)
    require(std::isfinite(weight) && weight >= 0, "a class's weight is out of range");
  require(spec.rowCount <= kMaxRows && spec.slotCount <= INT32_MAX, "too many rows or slots");
  for (const Shard& shard : spec.shards) {
    require(shard.rowCount > 0 && rangeFits(shard.firstRow, shard.rowCount, spec.rowCount),
            "a shard is empty or lies outside the rows");
  }
  return layout;
}

}  // namespace

Storage::Storage(StoreSpec spec)
    : spec_(std::move(spec)),
      layout_(checkedLayout(spec_)),
      model_(layout_.model(spec_.loss, spec_.errorScales.data())) {}

void Storage::writeRows(size_t firstRow, std::span<const float> features,
                        std::span<const float> targets) {
  writeDenseTargets(firstRow, features, targets);
  copy(memory_.features + firstRow * layout_.row().stride, features.data(), features.size_bytes());
}

template <class Cell, class ToFloat>
void Storage::padAndWrite(size_t firstRow, std::span<const Cell> cells,
                          std::span<const float> targets, ToFloat toFloat) {
  // Rows are converted a few at a time, so that they are still in cache when they are stored.
  constexpr size_t kFloatsAtOnce = 1 << 15;
  const size_t inputs = layout_.row().features, stride = layout_.row().stride;
  const size_t rowCount = cells.size() / inputs, perRow = model_.targetsPerRow;
  require(cells.size() % inputs == 0 && targets.size() == rowCount * perRow, "expected whole rows");
  const size_t rowsAtOnce = std::min(kFloatsAtOnce / stride + 1, rowCount);
  std::vector<float> rows(rowsAtOnce * stride);
  for (size_t first = 0; first < rowCount; first += rowsAtOnce) {
    const size_t count = std::min(rowsAtOnce, rowCount - first);
    for (size_t r = 0; r < count; ++r) {
      float* row = &rows[r * stride];
      std::ranges::transform(cells.subspan((first + r) * inputs, inputs), row, toFloat);
      if (layout_.row().hasConstant) row[inputs] = 1;
    }
    writeRows(firstRow + first, std::span(rows).first(count * stride),
              targets.subspan(first * perRow, count * perRow));
  }
}

void Storage::writeUnpadded(size_t firstRow, std::span<const float> features,
                            std::span<const float> targets) {
  padAndWrite(firstRow, features, targets, [](float value) { return value; });
}

void Storage::writeImages(size_t firstRow, std::span<const uint8_t> pixels,
                          std::span<const float> values, std::span<const float> targets) {
  require(values.size() == 256, "expected a value for each byte");
  padAndWrite(firstRow, pixels, targets, [&](uint8_t pixel) { return values[pixel]; });
}

size_t Storage::writeDenseTargets(size_t firstRow, std::span<const float> features,
                                  std::span<const float> targets) {
  const size_t stride = layout_.row().stride;
  require(!layout_.row().isBytes && features.size() % stride == 0, "expected whole dense rows");
  writeTargets(firstRow, features.size() / stride, targets);
  return features.size() / stride;
}

void Storage::writeByteTargets(size_t firstRow, std::span<const uint8_t> bytes,
                               std::span<const float> targets) {
  const size_t stride = layout_.row().stride;
  require(layout_.row().isBytes && bytes.size() % stride == 0, "expected whole rows of bytes");
  writeTargets(firstRow, bytes.size() / stride, targets);
}

void Storage::writeSparseRows(size_t, std::span<const int32_t>, std::span<const int32_t>,
                              std::span<const float>, std::span<const float>) {
  require(false, "expected whole dense rows");
}

void Storage::listRows(size_t, std::span<const int32_t>, std::span<const float>) {
  require(false, "the rows have no source");
}

void Storage::writeTargets(size_t firstRow, size_t rowCount, std::span<const float> targets) {
  require(targets.size() == rowCount * model_.targetsPerRow &&
              rangeFits(firstRow, rowCount, spec_.rowCount),
          "rows out of range");
  // Scoring indexes by the label, so what is checked is a copy that no other thread can change.
  const std::vector<float> own(targets.begin(), targets.end());
  const float classes = static_cast<float>(std::max(model_.outputs, 2));
  for (const float target : own) {
    require(model_.loss == Loss::squared || (target >= 0 && target < classes),
            "a label is out of range");
  }
  copy(memory_.targets + firstRow * model_.targetsPerRow, own.data(), targets.size_bytes());
}

float* Storage::checkedSlots(size_t first, size_t length) const {
  require(length % slotSize() == 0 && rangeFits(first, length / slotSize(), spec_.slotCount),
          "slots out of range");
  return slot(first);
}

void Storage::readSlots(size_t first, std::span<float> into) {
  copy(into.data(), checkedSlots(first, into.size()), into.size_bytes());
}

void Storage::writeSlots(size_t first, std::span<const float> from) {
  copy(checkedSlots(first, from.size()), from.data(), from.size_bytes());
}

void Storage::readCounters(std::span<double> into) {
  require(into.size() == counterCount(), "expected every counter");
  std::vector<uint64_t> counters(into.size());
  copy(counters.data(), memory_.counters, sizeof(uint64_t) * counters.size());
  std::copy(counters.begin(), counters.end(), into.begin());
}

void Storage::writeCounters(std::span<const double> from) {
  require(from.size() == counterCount(), "expected every counter");
  std::vector<uint64_t> counters(from.size());
  std::transform(from.begin(), from.end(), counters.begin(), [](double counter) {
    require(counter >= 0 && counter <= 0x1p53, "a counter is out of range");
    return static_cast<uint64_t>(counter);
  });
  copy(memory_.counters, counters.data(), sizeof(uint64_t) * counters.size());
}

}  // namespace localsgd
