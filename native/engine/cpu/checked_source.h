#pragma once

#include "../layout.h"
#include "../machine/file_mapping.h"
#include "../machine/float_buffer.h"
#include "../source_spec.h"

namespace localsgd {

// Owns all that a RowSource points to, and has made sure that no row of it can lead a kernel
// astray.
class CheckedSource {
 public:
  CheckedSource(SourceSpec spec, uint32_t firstRow, const RowLayout& layout);

  const RowSource& source() const { return source_; }
  // The most non-zeros that a row can have.
  size_t longestRow() const { return longestRow_; }
  bool isCold() const { return spec_.isCold; }
  bool hasFailed() const;
  size_t bytes() const;
  // Has the system start to read a row from its disk.
  void fetch(size_t row) const;

 private:
  const char* open(const RegionSpec& region, size_t bytes);
  void openSparse(const RowLayout& layout);
  void openDense(const RowLayout& layout);
  void addNumber(size_t column);
  void addOneHot(const OneHotSpec& column);

  SourceSpec spec_;
  RowSource source_{};
  size_t longestRow_ = 0;
  std::vector<std::shared_ptr<const FileMapping>> mappings_;
  std::vector<ColumnRun> runs_;
  std::vector<Category> categories_;
  std::vector<uint64_t> starts_;
  // The fills, the means, the scales and their reciprocals, each from a cache line's start.
  FloatBuffer scaling_;
};

}  // namespace localsgd
