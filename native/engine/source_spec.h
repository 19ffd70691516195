// Rows as they were read, and how each becomes a model's inputs. See RowSource in
// ts/data/row-sources.ts. Nothing here has been checked yet.
#pragma once

#include <string>
#include <vector>

#include "../kernels/row_source.h"

namespace localsgd {

// Bytes of a file if there is a path, and else those in `copy`.
struct RegionSpec {
  std::string path, version;
  size_t offset = 0, size = 0;
  std::vector<char> copy{};
};

struct OneHotSpec {
  uint32_t offset, input, count;
  // Each cell that has a category, and the index of that.
  std::vector<double> cells;
  std::vector<int32_t> categories;
};

struct SourceSpec {
  uint32_t rowCount;
  RegionSpec cells;
  // Whether its files are too large to stay in memory.
  bool isCold = false;
  CellType type = CellType::float32;
  uint32_t width = 0;
  bool hasGaps = false;
  // One of each for every numeric column, in the order of the inputs.
  std::vector<int32_t> offsets{}, inputs{};
  std::vector<double> fills{}, means{}, scales{};
  std::vector<OneHotSpec> oneHots{};
  // Only a sparse source has these.
  std::vector<double> starts{};
  RegionSpec indices{};
  uint32_t firstIndex = 0;
};

}  // namespace localsgd
