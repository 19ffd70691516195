#include "checked_source.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "../require.h"

namespace localsgd {

CheckedSource::CheckedSource(SourceSpec spec, uint32_t firstRow, const RowLayout& layout)
    : spec_(std::move(spec)), scaling_(4, 2 * padded(spec_.offsets.size())) {
  source_.firstRow = firstRow;
  source_.rowCount = spec_.rowCount;
  spec_.starts.empty() ? openDense(layout) : openSparse(layout);
}

const char* CheckedSource::open(const RegionSpec& region, size_t bytes) {
  require(bytes <= (region.path.empty() ? region.copy.size() : region.size), "too few cells");
  if (region.path.empty()) return region.copy.data();
  const auto& mapping = mappings_.emplace_back(
      FileMapping::open(region.path, region.version, region.offset + region.size));
  mapping->advise(!spec_.isCold);
  return mapping->data() + region.offset;
}

void CheckedSource::openSparse(const RowLayout& layout) {
  require(layout.weightPitch > 0 && spec_.starts.size() == size_t{spec_.rowCount} + 1,
          "expected whole sparse rows");
  starts_.reserve(spec_.starts.size());
  for (const double start : spec_.starts) {
    require(start >= (starts_.empty() ? 0 : starts_.back()) && start <= 0x1p50,
            "sparse entries out of range");
    const auto own = static_cast<uint64_t>(start);
    if (!starts_.empty()) longestRow_ = std::max<size_t>(longestRow_, own - starts_.back());
    starts_.push_back(own);
  }
  spec_.starts = std::vector<double>();
  source_.starts = starts_.data();
  source_.firstIndex = spec_.firstIndex;
  source_.indices = open(spec_.indices, sizeof(int32_t) * starts_.back());
  source_.cells = open(spec_.cells, sizeof(float) * starts_.back());
}

void CheckedSource::openDense(const RowLayout& layout) {
  const size_t numbers = spec_.offsets.size();
  require(spec_.type >= CellType::uint8 && spec_.type < CellType::count, "unknown cells");
  require(spec_.inputs.size() == numbers && spec_.fills.size() == numbers &&
              spec_.means.size() == numbers && spec_.scales.size() == numbers,
          "expected a value for each column");
  require(!layout.isBytes || spec_.oneHots.empty(), "bytes have no categories");
  constexpr size_t kCellBytes[] = {1, 4, 8};
  source_.type = spec_.type;
  source_.rowBytes = kCellBytes[static_cast<int>(spec_.type)] * spec_.width;
  require(spec_.width <= 1 << 28, "too many cells");
  source_.cells = open(spec_.cells, source_.rowBytes * spec_.rowCount);
  if (layout.isBytes) {
    std::ranges::fill(spec_.means, 0);
    std::ranges::fill(spec_.scales, 1);
  }

  // The columns must give each input in turn.
  size_t input = 0, number = 0;
  auto oneHot = spec_.oneHots.begin();
  while (number < numbers || oneHot != spec_.oneHots.end()) {
    if (oneHot != spec_.oneHots.end() && oneHot->input == input) {
      addOneHot(*oneHot);
      input += oneHot++->count;
    } else {
      require(number < numbers && size_t(spec_.inputs[number]) == input++, "an input is missing");
      addNumber(number++);
    }
  }
  require(input == layout.features, "the columns do not give the model's inputs");
  longestRow_ = numbers + spec_.oneHots.size();

  const auto part = [&](size_t index) {
    return reinterpret_cast<double*>(scaling_.data()) + index * padded(numbers);
  };
  std::ranges::copy(spec_.fills, part(0));
  std::ranges::copy(spec_.means, part(1));
  std::ranges::copy(spec_.scales, part(2));
  std::ranges::transform(spec_.scales, part(3), [](double scale) { return 1 / scale; });
  const auto isModerate = [](double scale) { return scale > 1e-100 && scale < 1e100; };
  source_.fills = spec_.hasGaps ? part(0) : nullptr;
  source_.means = part(1);
  source_.scales = part(2);
  source_.reciprocals = std::ranges::all_of(spec_.scales, isModerate) ? part(3) : nullptr;
  source_.runs = runs_.data();
  source_.runCount = runs_.size();
  source_.categories = categories_.data();
}

void CheckedSource::addNumber(size_t column) {
  using Kind = ColumnRun::Kind;
  const uint32_t offset = spec_.offsets[column];
  require(offset < spec_.width, "an offset is out of range");
  const double scale = spec_.scales[column];
  const float divisor = std::abs(scale) <= FLT_MAX ? static_cast<float>(scale) : 0;
  const bool isDivided = spec_.type != CellType::float64 && divisor == scale;
  const Kind kind = spec_.hasGaps || spec_.means[column] != 0 ? Kind::scaled
                    : scale == 1                              ? Kind::copied
                    : isDivided                               ? Kind::divided
                                                              : Kind::scaled;
  ColumnRun* last = runs_.empty() ? nullptr : &runs_.back();
  if (last && last->kind != Kind::oneHot && last->offset + last->count == offset) {
    // Any column can be scaled, and one long run is faster than several short ones.
    if (last->kind != kind || last->divisor != divisor) last->kind = Kind::scaled;
    ++last->count;
    return;
  }
  runs_.push_back({kind, offset, uint32_t(spec_.inputs[column]), 1, uint32_t(column), 0, divisor});
}

void CheckedSource::addOneHot(const OneHotSpec& column) {
  require(column.offset < spec_.width && column.cells.size() == column.categories.size() &&
              categories_.size() + 8 * column.cells.size() < 1 << 30,
          "bad categories");
  // The table is at most a quarter full, so most cells are found at once.
  const uint32_t first = categories_.size(), bits = std::bit_width(4 * column.cells.size() + 1);
  const size_t size = size_t{1} << bits;
  categories_.resize(first + size, {NAN, 0});
  for (size_t i = 0; i < column.cells.size(); ++i) {
    const double cell = column.cells[i] + 0.0;
    const uint32_t category = column.categories[i];
    require(category < column.count, "a category is out of range");
    size_t at = std::bit_cast<uint64_t>(cell) * kCategoryHash >> (64 - bits);
    while (!std::isnan(categories_[first + at].cell)) at = (at + 1) % size;
    categories_[first + at] = {cell, column.input + category};
  }
  runs_.push_back(
      {ColumnRun::Kind::oneHot, column.offset, column.input, column.count, first, bits, 0});
}

bool CheckedSource::hasFailed() const {
  return std::ranges::any_of(mappings_, [](const auto& each) { return each->hasFailed(); });
}

size_t CheckedSource::bytes() const {
  return spec_.cells.copy.size() + spec_.indices.copy.size() + sizeof(uint64_t) * starts_.size();
}

void CheckedSource::fetch(size_t row) const {
  if (starts_.empty())
    return FileMapping::fetch(source_.cells + row * source_.rowBytes, source_.rowBytes);
  for (const char* list : {source_.indices, source_.cells})
    FileMapping::fetch(list + 4 * starts_[row], 4 * (starts_[row + 1] - starts_[row]));
}

}  // namespace localsgd
