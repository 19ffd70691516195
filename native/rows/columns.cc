#include "columns.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "../engine/require.h"
#include "../kernels/row_source.h"

namespace localsgd {
namespace {

// What a value costs, in the pool's multiply-adds.
constexpr double kValueWork = 60;

// Reads the rows of a selection. It checks copies of the indices, which no other thread can change.
template <class Cell>
class RowReader {
 public:
  explicit RowReader(const Selection<Cell>& from)
      : offsets(from.offsets.begin(), from.offsets.end()), from_(from) {
    require(from.shift < 32, "bad blocks");
    for (const uint32_t offset : offsets) require(offset < from.width, "an offset is out of range");
    rows_.reserve(from.rows.size());
    for (const uint32_t row : from.rows) {
      const size_t block = row >> from.shift, start = (row - (block << from.shift)) * from.width;
      require(block < from.blocks.size() && rangeFits(start, from.width, from.blocks[block].size()),
              "a row is out of range");
      rows_.push_back(from.blocks[block].data() + start);
    }
  }

  const std::vector<uint32_t> offsets;

  size_t count() const { return rows_.size(); }

  // Scattered rows each miss the cache, so it asks for the start of a later one.
  const Cell* row(size_t index) const {
    constexpr size_t kAhead = 12, kMostBytes = 256;
    const auto* later = reinterpret_cast<const char*>(rows_[std::min(index + kAhead, count() - 1)]);
    const size_t bytes = std::min(sizeof(Cell) * from_.width, kMostBytes);
    for (size_t at = 0; at < bytes; at += 64) __builtin_prefetch(later + at);
    __builtin_prefetch(later + bytes - 1);
    return rows_[index];
  }

 private:
  const Selection<Cell>& from_;
  std::vector<const Cell*> rows_;
};

}  // namespace

template <class Cell>
void sumColumns(const Kernels& kernels, const Selection<Cell>& from,
                std::span<const double> centres, bool squares, std::span<double> sums,
                std::span<double> gaps) {
  const RowReader<Cell> reader(from);
  const size_t columns = reader.offsets.size();
  require(centres.size() == columns && sums.size() == columns && gaps.size() == columns,
          "expected a value for each column");
  constexpr CellType kType = sizeof(Cell) == 1   ? CellType::uint8
                             : sizeof(Cell) == 4 ? CellType::float32
                                                 : CellType::float64;
  // Where each stretch of neighbouring columns ends.
  std::vector<size_t> ends;
  for (size_t c = 1; c <= columns; ++c) {
    if (c == columns || reader.offsets[c] != reader.offsets[c - 1] + 1) ends.push_back(c);
  }
  constexpr size_t kTileRows = 16;
  const char* rows[kTileRows];
  for (size_t first = 0; first < reader.count(); first += kTileRows) {
    const size_t count = std::min(kTileRows, reader.count() - first);
    for (size_t r = 0; r < count; ++r)
      rows[r] = reinterpret_cast<const char*>(reader.row(first + r));
    size_t c = 0;
    for (const size_t end : ends) {
      kernels.sources->sumCells({rows, count, kType, reader.offsets[c], end - c}, &centres[c],
                                squares, &sums[c], &gaps[c]);
      c = end;
    }
  }
}

template <class Cell>
bool scaleRows(ThreadPool& pool, const Selection<Cell>& from, const ColumnScaling& scaling,
               std::span<float> encoded) {
  const RowReader<Cell> reader(from);
  const std::vector<uint32_t> inputs(scaling.inputs.begin(), scaling.inputs.end());
  const size_t columns = reader.offsets.size(),
               width = encoded.size() / std::max<size_t>(reader.count(), 1);
  require(inputs.size() == columns && scaling.fills.size() == columns &&
              scaling.means.size() == columns && scaling.scales.size() == columns,
          "expected a value for each column");
  for (const uint32_t input : inputs) require(input < width, "an input is out of range");
  std::atomic<bool> allFit = true;
  pool.forRanges(reader.count(), kValueWork * (columns + 1), [&](size_t begin, size_t end, int) {
    bool fits = true;
    for (size_t r = begin; r < end; ++r) {
      const Cell* row = reader.row(r);
      float* const to = encoded.data() + r * width;
      for (size_t c = 0; c < columns; ++c) {
        const double cell = row[reader.offsets[c]];
        const double value =
            ((std::isnan(cell) ? scaling.fills[c] : cell) - scaling.means[c]) / scaling.scales[c];
        fits &= !(std::abs(value) > FLT_MAX);
        to[inputs[c]] = static_cast<float>(value);
      }
    }
    if (!fits) allFit = false;
  });
  return allFit;
}

template void sumColumns(const Kernels&, const Selection<uint8_t>&, std::span<const double>, bool,
                         std::span<double>, std::span<double>);
template bool scaleRows(ThreadPool&, const Selection<uint8_t>&, const ColumnScaling&,
                        std::span<float>);
template void sumColumns(const Kernels&, const Selection<float>&, std::span<const double>, bool,
                         std::span<double>, std::span<double>);
template bool scaleRows(ThreadPool&, const Selection<float>&, const ColumnScaling&,
                        std::span<float>);
template void sumColumns(const Kernels&, const Selection<double>&, std::span<const double>, bool,
                         std::span<double>, std::span<double>);
template bool scaleRows(ThreadPool&, const Selection<double>&, const ColumnScaling&,
                        std::span<float>);

}  // namespace localsgd
