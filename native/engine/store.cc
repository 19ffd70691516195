#include "store.h"

#include <algorithm>

#include "require.h"

namespace localsgd {
namespace {

// Roughly a core's private cache.
constexpr size_t kNearBytes = 512 << 10;

}  // namespace

Store::Store(StoreSpec spec)
    : Storage(std::move(spec)),
      features_(spec_.isSparse ? 0 : spec_.rowCount, spec_.layers[0].stride),
      targets_(spec_.rowCount, model_.targetsPerRow),
      slots_(spec_.slotCount, slotSize()),
      sparseRows_(spec_.layers[0], spec_.isSparse ? spec_.rowCount : 0),
      rows_{spec_.isSparse ? nullptr : features_.data(),
            spec_.isSparse ? sparseRows_.data() : nullptr, targets_.data(),
            features_.size() * sizeof(float) > kNearBytes},
      counters_(counterCount()) {
  memory_ = {features_.data(), targets_.data(), slots_.data(), counters_.data()};
}

size_t Store::bytes() const {
  return sizeof(float) * (features_.size() + targets_.size() + slots_.size()) +
         sizeof(SparseEntry) * sparseRows_.entryCount();
}

double Store::workPerRow() const {
  // Beside the multiply-adds, and what an entry costs before its own.
  constexpr double kRowOverhead = 100, kEntryOverhead = 25;
  const Layer& first = spec_.layers[0];
  if (!spec_.isSparse) return slotSize() + kRowOverhead;
  return slotSize() - first.size + rows_.entriesPerRow * (kEntryOverhead + 2 * first.pitch) +
         kRowOverhead;
}

void Store::copy(void* to, const void* from, size_t bytes) {
  std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
}

void Store::writeRows(size_t firstRow, std::span<const float> features,
                      std::span<const float> targets) {
  if (!spec_.isSparse) return Storage::writeRows(firstRow, features, targets);
  const size_t count = writeDenseTargets(firstRow, features, targets);
  for (size_t r = 0; r < count; ++r)
    sparseRows_.writeDense(firstRow + r, &features[r * spec_.layers[0].stride]);
  noteSparseRows();
}

void Store::writeSparseRows(size_t firstRow, std::span<const int32_t> starts,
                            std::span<const int32_t> indices, std::span<const float> values,
                            std::span<const float> targets) {
  require(spec_.isSparse && !starts.empty() && indices.size() == values.size(),
          "expected whole sparse rows");
  writeTargets(firstRow, starts.size() - 1, targets);
  for (size_t r = 0; r + 1 < starts.size(); ++r) {
    const size_t begin = starts[r], count = starts[r + 1] - begin;
    require(rangeFits(begin, count, indices.size()), "sparse entries out of range");
    sparseRows_.write(firstRow + r, indices.subspan(begin, count), values.subspan(begin, count));
  }
  noteSparseRows();
}

void Store::noteSparseRows() {
  rows_.distant = sparseRows_.entryCount() * sizeof(SparseEntry) > kNearBytes;
  rows_.entriesPerRow = sparseRows_.entryCount() / std::max<double>(spec_.rowCount, 1);
}

}  // namespace localsgd
