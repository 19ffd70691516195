// The arithmetic of the robust stage. Sums are cut into pieces that depend on the vectors alone, so
// no result depends on the threads.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../../kernels/robust.h"
#include "../machine/float_mode.h"
#include "../robust.h"
#include "averaging.h"
#include "executor.h"

namespace localsgd {
namespace {

constexpr size_t kSortedPiece = 2048;
// Inner products are summed in up to so many parts of the vectors, each with a matrix of its own.
constexpr size_t kMostParts = 64, kLeastPart = 8192, kMostPartialProducts = 1 << 22;
// A distance that is a smaller share of its two squared norms has lost too many digits.
constexpr double kLeastTrustedShare = 1e-2;
constexpr double kSortingWork = 100;

constexpr size_t piecesOf(size_t length, size_t piece) { return (length + piece - 1) / piece; }

class HostArithmetic final : public UpdateArithmetic {
 public:
  HostArithmetic(const Kernels& kernels, ThreadPool& pool, const bool* cancelled)
      : kernels_(kernels), pool_(pool), cancelled_(cancelled) {}

  std::vector<double> findCentre(const WeightedSum& sum, float* centre, Updates measured,
                                 Extent extent) override {
    const size_t count = measured.size();
    const Centring centring{sum.terms.data(), sum.weights.data(), sum.terms.size(),
                            centre,           measured.data(),    count};
    std::vector<double> partial(piecesOf(extent.end - extent.begin, kMostCentred) * count),
        totals(count);
    forPieces(extent, kMostCentred, kWorkPerElement * (sum.terms.size() + count + 1), 0,
              [&](size_t piece, size_t begin, size_t end, float*) {
                kernels_.robust->findCentre(centring, begin, end, partial.data() + piece * count);
              });
    for (size_t at = 0; at < partial.size(); at += count) {
      for (size_t i = 0; i < count; ++i) totals[i] += partial[at + i];
    }
    return totals;
  }

  void trimmedMean(Updates updates, size_t trimmed, float* target, Extent extent) override {
    const size_t count = updates.size();
    // A short vector is cut finely, since there may be many.
    const size_t piece =
        extent.end - extent.begin > kMostParts * kSortedPiece ? kSortedPiece : 4 * kPadding;
    forPieces(extent, piece, kSortingWork * count, count * kPadding,
              [&](size_t, size_t begin, size_t end, float* scratch) {
                kernels_.robust->trimmedMean(updates.data(), count, trimmed, begin, end, scratch,
                                             target);
              });
  }

  // ‖a − b‖² = a·a + b·b − 2 a·b takes half the work of a difference. With `typical` as the origin
  // it seldom cancels, and where it does, the pair is measured again.
  std::vector<double> pairDistances(Updates updates, const float* typical, Extent extent) override {
    const size_t count = updates.size(), pitch = padded(count);
    const std::vector<double> products = productsOf(updates, typical, extent);
    std::vector<double> distances(count * count);
    std::vector<std::pair<uint32_t, uint32_t>> doubtful;
    // The first update that each is equal to. Many attackers send the same, and need no second
    // look.
    std::vector<size_t> originals(count);
    const size_t length = extent.end - extent.begin;
    for (size_t i = 0; i < count; ++i) {
      originals[i] = i;
      for (size_t j = 0; j < i; ++j) {
        const double norms = products[i * pitch + i] + products[j * pitch + j];
        const double distance = norms - 2 * products[i * pitch + j];
        if (distance == 0 && originals[i] == i &&
            std::memcmp(updates[i] + extent.begin, updates[j] + extent.begin,
                        length * sizeof(float)) == 0)
          originals[i] = j;
        // An update whose square overflows is infinitely far from all.
        distances[i * count + j] = distances[j * count + i] =
            std::isfinite(distance) ? distance : HUGE_VAL;
        if (std::isfinite(distance) && originals[i] != originals[j] &&
            distance < kLeastTrustedShare * norms)
          doubtful.emplace_back(i, j);
      }
    }
    forItems(doubtful.size(), 2 * kWorkPerElement * length, 0, [&](size_t item, float*) {
      const auto [i, j] = doubtful[item];
      distances[i * count + j] = distances[j * count + i] =
          kernels_.squaredDistance(updates[i] + extent.begin, updates[j] + extent.begin, length);
    });
    return distances;
  }

  void mix(Updates updates, std::span<const float> weights, Extent extent) override {
    const size_t count = updates.size();
    forPieces(extent, kStripLength, weights.size(), count * kStripPitch,
              [&](size_t, size_t begin, size_t end, float* scratch) {
                kernels_.robust->mixUpdates(updates.data(), count, weights.data(), begin, end,
                                            scratch);
              });
  }

 private:
  // Calls body(item, scratch), where each thread has so many floats of scratch.
  template <class Body>
  void forItems(size_t items, double workEach, size_t scratchSize, Body body) {
    const size_t pitch = padded(scratchSize) + kPadding;
    if (scratch_.size() < pool_.threads() * pitch) scratch_ = FloatBuffer(pool_.threads(), pitch);
    pool_.forRanges(items, workEach + 1, [&](size_t first, size_t last, int worker) {
      const FlushSubnormals flush;
      for (size_t i = first; i < last && !__atomic_load_n(cancelled_, __ATOMIC_RELAXED); ++i)
        body(i, scratch_.data() + worker * pitch);
    });
  }

  template <class Body>
  void forPieces(Extent extent, size_t piece, double workPerValue, size_t scratchSize, Body body) {
    const size_t length = extent.end - extent.begin;
    forItems(piecesOf(length, piece), workPerValue * std::min(piece, length), scratchSize,
             [&](size_t i, float* scratch) {
               const size_t begin = extent.begin + i * piece;
               body(i, begin, std::min(begin + piece, extent.end), scratch);
             });
  }

  // The lower triangle of the updates' inner products, in rows of padded(count).
  std::vector<double> productsOf(Updates updates, const float* origin, Extent extent) {
    const size_t count = updates.size(), pitch = padded(count), size = count * pitch;
    const size_t length = extent.end - extent.begin, blocks = piecesOf(count, kMostPairedRows);
    const size_t parts = std::clamp<size_t>(
        std::min(length / kLeastPart, kMostPartialProducts / size), 1, kMostParts);
    const size_t part = kStripLength * piecesOf(length, parts * kStripLength);
    const double side = std::min(count, kMostPairedRows);
    std::vector<double> products(parts * size);
    const auto addBlock = [&](size_t item, float* scratch) {
      const size_t index = item / (blocks * blocks), begin = extent.begin + index * part;
      const size_t row = item / blocks % blocks * kMostPairedRows;
      const size_t column = item % blocks * kMostPairedRows;
      if (column > row) return;
      const PairBlock block{updates.data() + row,
                            std::min(count - row, kMostPairedRows),
                            updates.data() + column,
                            std::min(count - column, kMostPairedRows),
                            origin,
                            products.data() + index * size + row * pitch + column,
                            pitch};
      kernels_.robust->addProducts(block, begin, std::min(begin + part, extent.end), scratch);
    };
    forItems(parts * blocks * blocks, side * side * std::min(part, length) / 2,
             2 * kMostPairedRows * kStripPitch, addBlock);
    for (size_t first = size; first < products.size(); first += size) {
      for (size_t at = 0; at < size; ++at) products[at] += products[first + at];
    }
    products.resize(size);
    return products;
  }

  const Kernels& kernels_;
  ThreadPool& pool_;
  const bool* const cancelled_;
  FloatBuffer scratch_{0, 0};
};

}  // namespace

void Executor::execute(const RobustStage& stage, const Plan&, Outcome&) {
  HostArithmetic arithmetic(kernels_, pool_, &cancelled_);
  aggregateRobustly(stage, store_.scalars(), store_.layout(), arithmetic);
}

}  // namespace localsgd
