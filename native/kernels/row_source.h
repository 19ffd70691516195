// Rows as they were read, which are encoded each time that they are used. Like kernels.h, this
// holds plain data only. The cells may lie in a file that another program changes, so no kernel
// trusts their values.
#pragma once

#include "kernels.h"

namespace localsgd {

// In the order of CELL_TYPES in ts/data/rows/cell-types.ts.
enum class CellType : int32_t { uint8, float32, float64, count };

// Neighbouring cells that become neighbouring inputs in the same way.
struct ColumnRun {
  enum class Kind : int32_t {
    copied,
    // By `divisor`, in single precision. That has the bits of `scaled`, since a double has more
    // than twice a float's digits.
    divided,
    // (cell − mean) / scale, in double precision.
    scaled,
    // A single cell, which sets at most one of `count` inputs to 1.
    oneHot
  } kind;
  uint32_t offset, input, count;
  // Where its values start in the source's scaling, or its hash table in `categories`.
  uint32_t first;
  // That table has 2^bits entries.
  uint32_t bits;
  float divisor;
};

// An entry whose cell is NaN is free. A cell is sought from the top bits of its own times this.
constexpr uint64_t kCategoryHash = 0x9e3779b97f4a7c15;
struct Category {
  double cell;
  uint32_t input;
};

struct RowSource {
  // The rows of all sources are numbered together. This one's start here.
  uint32_t firstRow, rowCount;
  // For a sparse source, these are its non-zeros.
  const char* cells;
  CellType type;
  size_t rowBytes;
  // They are in the order of their inputs.
  const ColumnRun* runs;
  size_t runCount;
  // `fills` stands in for a NaN, and is null if there is none. `reciprocals` is null if a scale is
  // too large or too small to be divided by in that way.
  const double *fills, *means, *scales, *reciprocals;
  const Category* categories;
  // Only a sparse source has these. Row r has the entries from starts[r] up to starts[r + 1].
  const uint64_t* starts;
  const char* indices;
  uint32_t firstIndex;
};

// What a gathered row looks like. These are the fields of the engine's RowLayout.
struct RowGoal {
  RowForm form;
  uint32_t features, stride, weightPitch;
  bool hasConstant;
};

// After each gathered sparse row, this many entries are left free for its constant and its fillers.
constexpr size_t kFreeEntries = kEntryGroup;
// Gathering may write this many bytes past the last row.
constexpr size_t kGatherSlack = 512;

// Rows of a matrix, and a stretch of each.
struct CellTile {
  const char* const* rows;
  size_t rowCount;
  CellType type;
  size_t offset, count;
};

struct SourceKernels {
  void (*gather)(const RowSource* sources, const RowGoal&, const Gathering&);
  // Adds to each column's sum, row after row, its cells less its centre, or the squares of those.
  // A NaN is left out, and counted in `gaps`. The bits are the same for every instruction set.
  void (*sumCells)(const CellTile&, const double* centres, bool squares, double* sums,
                   double* gaps);
};

}  // namespace localsgd
