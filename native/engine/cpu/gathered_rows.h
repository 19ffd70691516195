#pragma once

#include <deque>
#include <span>

#include "checked_source.h"

namespace localsgd {

// A store's rows as a list of rows of some sources. They are encoded as a batch is gathered, into
// the form that the store would else keep, so every result is the same.
class GatheredRows : public Gatherer {
 public:
  GatheredRows(std::vector<SourceSpec> sources, size_t rowCount, const RowLayout& layout,
               const Kernels& kernels);
  GatheredRows(const GatheredRows&) = delete;
  GatheredRows& operator=(const GatheredRows&) = delete;

  RowForm form() const { return goal_.form; }
  size_t bytes() const;
  // The size of a buffer for so many rows, in whole cache lines.
  size_t bytesFor(size_t rows) const;
  // The mean length of a few of the sparse rows from `firstRow` on.
  double entriesPerRow(size_t firstRow, size_t rowCount) const;
  void list(size_t firstRow, std::span<const int32_t> rows);
  // Throws if some rows were read as zeros, since their file had failed.
  void requireIntact() const;

 private:
  void run(const Gathering& work) const;

  const RowLayout layout_;
  const RowGoal goal_;
  const Kernels& kernels_;
  std::deque<CheckedSource> checked_;
  std::vector<RowSource> sources_;
  size_t sourceRows_ = 0, longestRow_ = 0;
  bool isCold_ = false;
  // Each float holds a row's number.
  FloatBuffer listed_;
};

}  // namespace localsgd
