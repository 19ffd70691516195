#include "gathered_rows.h"

#include <algorithm>

#include "../machine/float_mode.h"
#include "../require.h"
#include "sparse_rows.h"

namespace localsgd {
namespace {

RowGoal goalOf(const RowLayout& layout) {
  const RowForm form = layout.weightPitch > 0 ? RowForm::sparse
                       : layout.isBytes       ? RowForm::bytes
                                              : RowForm::floats;
  return {form, uint32_t(layout.features), uint32_t(layout.stride), uint32_t(layout.weightPitch),
          layout.hasConstant};
}

}  // namespace

GatheredRows::GatheredRows(std::vector<SourceSpec> sources, size_t rowCount,
                           const RowLayout& layout, const Kernels& kernels)
    : Gatherer{}, layout_(layout), goal_(goalOf(layout)), kernels_(kernels), listed_(1, rowCount) {
  for (SourceSpec& spec : sources) {
    const CheckedSource& added = checked_.emplace_back(std::move(spec), sourceRows_, layout);
    sources_.push_back(added.source());
    sourceRows_ += added.source().rowCount;
    longestRow_ = std::max(longestRow_, added.longestRow());
    isCold_ |= added.isCold();
    require(!sources_.back().starts == !sources_.front().starts, "the sources are of two kinds");
  }
  // A row that is never listed is the first.
  require(sourceRows_ > 0 && sourceRows_ <= INT32_MAX, "too few or too many rows");
  gather = [](const Gatherer& self, const Gathering& work) {
    static_cast<const GatheredRows&>(self).run(work);
  };
  listed = reinterpret_cast<const uint32_t*>(listed_.data());
  blockBytes = bytesFor(kBlockRows);
}

size_t GatheredRows::bytes() const {
  size_t total = sizeof(uint32_t) * listed_.size();
  for (const CheckedSource& source : checked_) total += source.bytes();
  return total;
}

size_t GatheredRows::bytesFor(size_t rows) const {
  const size_t each = goal_.form == RowForm::sparse
                          ? sizeof(SparseEntry) * (longestRow_ + kFreeEntries)
                          : layout_.stride * (layout_.isBytes ? 1 : sizeof(float));
  return (rows * each + kGatherSlack + 63) / 64 * 64;
}

void GatheredRows::list(size_t firstRow, std::span<const int32_t> rows) {
  uint32_t* to = reinterpret_cast<uint32_t*>(listed_.data()) + firstRow;
  for (const uint32_t row : rows) {
    require(row < sourceRows_, "a listed row is out of range");
    *to++ = row;
  }
}

double GatheredRows::entriesPerRow(size_t firstRow, size_t rowCount) const {
  const size_t count = std::min<size_t>(rowCount, kBlockRows);
  const FloatBuffer buffer(1, blockBytes / sizeof(float));
  SparseRow rows[kBlockRows];
  run({listed + firstRow, count, 0, true, buffer.data(), rows, nullptr});
  double entries = 0;
  for (size_t i = 0; i < count; ++i) entries += rows[i].count;
  return entries / count;
}

void GatheredRows::requireIntact() const {
  for (const CheckedSource& source : checked_)
    require(!source.hasFailed(), "the system could not read the file that holds the rows");
}

void GatheredRows::run(const Gathering& work) const {
  // A disk serves many requests at once far faster than one after another.
  for (size_t i = 0; isCold_ && work.isFirst && i < work.count + work.upcoming; ++i) {
    for (const CheckedSource& each : checked_) {
      const uint32_t row = work.rows[i] - each.source().firstRow;
      if (each.isCold() && row < each.source().rowCount) each.fetch(row);
    }
  }
  // Rows that are stored encoded keep their subnormals too.
  const FlushSubnormals never(false);
  kernels_.sources->gather(sources_.data(), goal_, work);
  for (size_t i = 0; goal_.form == RowForm::sparse && i < work.count; ++i) {
    SparseRow& row = work.sparse[i];
    row.count = completeRow(layout_, const_cast<SparseEntry*>(row.entries), row.count);
  }
}

}  // namespace localsgd
