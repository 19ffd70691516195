#include "host_store.h"

#include <algorithm>
#include <cstring>

#include "../require.h"

namespace localsgd {
namespace {

// This is roughly the size of a core's private cache.
constexpr size_t kNearBytes = 512 << 10;

// Rows that fit in cache as floats gain nothing from being smaller.
bool mayKeepPixels(const RowLayout& row, size_t rowCount) {
  return row.suitsPixels && rowCount * row.stride * sizeof(float) > kNearBytes;
}

Model weighted(Model model, const std::vector<float>& classWeights) {
  if (!classWeights.empty()) model.classWeights = classWeights.data();
  return model;
}

constexpr size_t kFloatsPerScalar = sizeof(double) / sizeof(float);

// Returns a copy with room for `rows` rows, or nothing if the buffer has that already.
std::optional<FloatBuffer> enlarged(const FloatBuffer& buffer, size_t rows, size_t columns) {
  if (rows * columns <= buffer.size()) return std::nullopt;
  FloatBuffer larger(rows, columns);
  std::memcpy(larger.data(), buffer.data(), sizeof(float) * buffer.size());
  return larger;
}

}  // namespace

HostStore::HostStore(StoreSpec spec, const Kernels& kernels)
    : Storage(std::move(spec)),
      gathered_(spec_.sources.empty()
                    ? nullptr
                    : std::make_unique<GatheredRows>(std::move(spec_.sources), spec_.rowCount,
                                                     layout_.row(), kernels)),
      heldRows_(gathered_ ? 0 : spec_.rowCount),
      features_(spec_.isSparse || layout_.row().isBytes ? 0 : heldRows_, layout_.row().stride),
      bytes_(layout_.row().isBytes ? heldRows_ : 0,
             (layout_.row().stride + sizeof(float) - 1) / sizeof(float)),
      targets_(1, spec_.rowCount * model_.targetsPerRow + 2 * kPadding),
      slots_(spec_.slotCount, slotSize()),
      scalars_(spec_.scalarCount, kFloatsPerScalar),
      frozenMask_(layout_.frozenMask()),
      unitScales_(layout_.outputs(), 1),
      trainedModel_(weighted(layout_.model(spec_.loss, unitScales_.data()), spec_.classWeights)),
      sparseRows_(layout_.row(), spec_.isSparse ? heldRows_ : 0),
      rows_{RowForm::floats, gathered_.get(),
            nullptr,         nullptr,
            nullptr,         nullptr,
            targets_.data(), features_.size() * sizeof(float) > kNearBytes},
      counters_(counterCount()),
      lookaheads_(spec_.shards.size() * sizeof(Lookahead) <= kNearBytes ? spec_.shards.size() : 0) {
  memory_ = {features_.data(), targets_.data(), slots_.data(), counters_.data()};
  if (gathered_) {
    rows_.form = gathered_->form();
    // That also keeps the kernels from taking more than a block at once.
    rows_.distant = true;
  } else if (spec_.isSparse) {
    rows_.form = RowForm::sparse;
    rows_.sparse = sparseRows_.data();
  } else if (layout_.row().isBytes) {
    rows_.form = RowForm::bytes;
    rows_.bytes = reinterpret_cast<const uint8_t*>(bytes_.data());
  } else if (mayKeepPixels(layout_.row(), spec_.rowCount)) {
    rows_.form = RowForm::pixels;
    rows_.pixels = pixelRows_.emplace(spec_.rowCount, layout_.row().stride, kernels.lanes).data();
  } else {
    rows_.features = features_.data();
  }
}

void HostStore::mapRows(const bool* cancelled) const {
  if (!mayKeepPixels(layout_.row(), spec_.rowCount)) features_.map(cancelled);
}

size_t HostStore::bytes() const {
  return sizeof(float) * (bytes_.size() + targets_.size() + slots_.size() + scalars_.size()) +
         (pixelRows_ ? pixelRows_->bytes() : sizeof(float) * features_.size()) +
         sizeof(SparseEntry) * sparseRows_.entryCount() + (gathered_ ? gathered_->bytes() : 0);
}

const FrozenBits* HostStore::valueMask() {
  if (valueMask_.empty()) valueMask_ = layout_.maskOf([](const PlacedTensor&) { return true; });
  return valueMask_.data();
}

const FrozenBits* HostStore::trainableMask() {
  if (trainableMask_.empty())
    trainableMask_ = layout_.maskOf([](const PlacedTensor& tensor) { return !tensor.isFrozen(); });
  return trainableMask_.data();
}

void HostStore::reserve(size_t slotCount, size_t scalarCount) {
  auto slots = enlarged(slots_, slotCount, slotSize());
  auto scalars = enlarged(scalars_, scalarCount, kFloatsPerScalar);
  if (slots) slots_ = std::move(*slots);
  if (scalars) scalars_ = std::move(*scalars);
  memory_.slots = slots_.data();
  spec_.slotCount = std::max(spec_.slotCount, slotCount);
  spec_.scalarCount = std::max(spec_.scalarCount, scalarCount);
}

void HostStore::readScalars(size_t first, std::span<double> into) {
  require(rangeFits(first, into.size(), spec_.scalarCount), "no such scalars");
  std::copy_n(scalars() + first, into.size(), into.begin());
}

void HostStore::copy(void* to, const void* from, size_t bytes) {
  std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
}

void HostStore::writeRows(size_t firstRow, std::span<const float> features,
                          std::span<const float> targets) {
  require(!gathered_, "expected a list of rows");
  if (rows_.features) return Storage::writeRows(firstRow, features, targets);
  const size_t count = writeDenseTargets(firstRow, features, targets);
  const size_t stride = layout_.row().stride;
  if (pixelRows_) {
    size_t done = 0;
    while (done < count && pixelRows_->write(firstRow + done, &features[done * stride])) ++done;
    if (done == count) return;
    giveUpPixels();
    return Storage::writeRows(firstRow, features, targets);
  }
  for (size_t r = 0; r < count; ++r) sparseRows_.writeDense(firstRow + r, &features[r * stride]);
  noteSparseRows();
}

void HostStore::writeBytes(size_t firstRow, std::span<const uint8_t> bytes,
                           std::span<const float> targets) {
  require(!gathered_, "expected a list of rows");
  writeByteTargets(firstRow, bytes, targets);
  std::ranges::copy(bytes,
                    reinterpret_cast<uint8_t*>(bytes_.data()) + firstRow * layout_.row().stride);
}

void HostStore::writeSparseRows(size_t firstRow, std::span<const int32_t> starts,
                                std::span<const int32_t> indices, std::span<const float> values,
                                std::span<const float> targets) {
  require(rows_.sparse && !starts.empty() && indices.size() == values.size(),
          "expected whole sparse rows");
  writeTargets(firstRow, starts.size() - 1, targets);
  for (size_t r = 0; r + 1 < starts.size(); ++r) {
    const size_t begin = starts[r], count = starts[r + 1] - begin;
    require(rangeFits(begin, count, indices.size()), "sparse entries out of range");
    sparseRows_.write(firstRow + r, indices.subspan(begin, count), values.subspan(begin, count));
  }
  noteSparseRows();
}

void HostStore::listRows(size_t firstRow, std::span<const int32_t> rows,
                         std::span<const float> targets) {
  if (!gathered_) return Storage::listRows(firstRow, rows, targets);
  writeTargets(firstRow, rows.size(), targets);
  gathered_->list(firstRow, rows);
  if (spec_.isSparse && rows_.entriesPerRow == 0 && !rows.empty())
    rows_.entriesPerRow = gathered_->entriesPerRow(firstRow, rows.size());
}

void HostStore::giveUpPixels() {
  rows_.form = RowForm::floats;
  pixelRows_->unpack(features_.data());
  pixelRows_.reset();
  rows_.pixels = nullptr;
  rows_.features = features_.data();
}

void HostStore::noteSparseRows() {
  rows_.distant = sparseRows_.entryCount() * sizeof(SparseEntry) > kNearBytes;
  rows_.entriesPerRow = sparseRows_.entryCount() / std::max<double>(spec_.rowCount, 1);
}

}  // namespace localsgd
