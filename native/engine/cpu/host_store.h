#pragma once

#include <optional>

#include "../machine/float_buffer.h"
#include "../storage.h"
#include "gathered_rows.h"
#include "pixel_rows.h"
#include "sparse_rows.h"

namespace localsgd {

// Storage in the host's memory.
class HostStore final : public Storage {
 public:
  HostStore(StoreSpec spec, const Kernels& kernels);

  const Rows& rows() const { return rows_; }
  // Null unless the rows are listed.
  const GatheredRows* gathered() const { return gathered_.get(); }
  size_t bytes() const override;
  double workPerRow() const { return layout_.workPerRow(rows_.entriesPerRow); }
  // Null if no tensor is frozen.
  const FrozenBits* frozenMask() const {
    return frozenMask_.empty() ? nullptr : frozenMask_.data();
  }

  // The floats that are no padding, and those that train. Each mask is made when it is first asked
  // for, so only the engine's own thread may ask.
  const FrozenBits* valueMask();
  const FrozenBits* trainableMask();
  // The model with the loss that training descends, which has class weights and no error scales.
  const Model& trainedModel() const { return trainedModel_; }

  // Has the system clear the pages of dense rows now, which is half the cost of writing them.
  void mapRows(const bool* cancelled) const;

  double* scalars() const { return reinterpret_cast<double*>(scalars_.data()); }
  // Grows to at least these counts, which moves what there is. If it throws, nothing has changed.
  void reserve(size_t slotCount, size_t scalarCount);
  void readScalars(size_t first, std::span<double> into) override;

  uint64_t& position(size_t node) { return counters_[node]; }
  uint64_t& stepsTaken(size_t node) { return counters_[spec_.shards.size() + node]; }
  uint64_t& sharedStepsTaken() { return counters_.back(); }
  Lookahead* lookahead(size_t node) { return lookaheads_.empty() ? nullptr : &lookaheads_[node]; }

  void writeRows(size_t firstRow, std::span<const float> features,
                 std::span<const float> targets) override;
  void writeBytes(size_t firstRow, std::span<const uint8_t> bytes,
                  std::span<const float> targets) override;
  void writeSparseRows(size_t firstRow, std::span<const int32_t> starts,
                       std::span<const int32_t> indices, std::span<const float> values,
                       std::span<const float> targets) override;

  void listRows(size_t firstRow, std::span<const int32_t> rows,
                std::span<const float> targets) override;

 private:
  void copy(void* to, const void* from, size_t bytes) override;
  void noteSparseRows();
  // Turns the rows written so far into floats, and keeps floats from then on.
  void giveUpPixels();

  const std::unique_ptr<GatheredRows> gathered_;
  // The rows that it holds encoded, which are all or none.
  const size_t heldRows_;
  FloatBuffer features_;
  // The rows are kept here and not in `features_` for as long as every value written is a pixel.
  std::optional<PixelRows> pixelRows_;
  // A graph's rows of bytes. Each float of the buffer holds four.
  FloatBuffer bytes_;
  FloatBuffer targets_;
  FloatBuffer slots_;
  // Each scalar takes two floats.
  FloatBuffer scalars_;
  const std::vector<FrozenBits> frozenMask_;
  std::vector<FrozenBits> valueMask_, trainableMask_;
  const std::vector<double> unitScales_;
  const Model trainedModel_;
  SparseRows sparseRows_;
  Rows rows_;
  std::vector<uint64_t> counters_;
  // There is one for each node, or none if they would not fit in cache.
  std::vector<Lookahead> lookaheads_;
};

}  // namespace localsgd
