#include "columns.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "../engine/require.h"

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

// JavaScript rounds a product before it adds it, so the compiler must not fuse the two.
double rounded(double product) {
#if defined(__x86_64__)
  __asm__("" : "+x"(product));
#elif defined(__aarch64__)
  __asm__("" : "+w"(product));
#else
  __asm__("" : "+m"(product));
#endif
  return product;
}

}  // namespace

template <class Cell>
void sumColumns(const Selection<Cell>& from, std::span<const double> centres, bool squares,
                std::span<double> sums, std::span<double> gaps) {
  const RowReader<Cell> reader(from);
  const size_t columns = reader.offsets.size();
  require(centres.size() == columns && sums.size() == columns && gaps.size() == columns,
          "expected a value for each column");
  for (size_t r = 0; r < reader.count(); ++r) {
    const Cell* row = reader.row(r);
    for (size_t c = 0; c < columns; ++c) {
      const double deviation = row[reader.offsets[c]] - centres[c];
      if (std::isnan(deviation)) {
        ++gaps[c];
      } else {
        sums[c] += squares ? rounded(deviation * deviation) : deviation;
      }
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

template void sumColumns(const Selection<float>&, std::span<const double>, bool, std::span<double>,
                         std::span<double>);
template void sumColumns(const Selection<double>&, std::span<const double>, bool, std::span<double>,
                         std::span<double>);
template bool scaleRows(ThreadPool&, const Selection<float>&, const ColumnScaling&,
                        std::span<float>);
template bool scaleRows(ThreadPool&, const Selection<double>&, const ColumnScaling&,
                        std::span<float>);

}  // namespace localsgd
