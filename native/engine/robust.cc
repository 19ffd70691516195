#include "robust.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace localsgd {
namespace {

constexpr int kWeiszfeldSteps = 8;
constexpr double kLeastDistance = 1e-6;
// Once no weight moves by this share, further steps would change only the centre's rounding.
constexpr double kSettled = 1e-6;
constexpr int kClippingSteps = 3;
// Eight steps would not come back from a mean that holds an update so many times the median's size.
constexpr double kHugeFactor = 100;

// The indices of the values, from the least up. Ties go to the lower index.
std::vector<size_t> ascending(std::span<const double> values) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return values[a] < values[b] || (values[a] == values[b] && a < b);
  });
  return order;
}

class Aggregation {
 public:
  Aggregation(const RobustStage& stage, double* scalars, const Layout& layout,
              UpdateArithmetic& arithmetic)
      : stage_(stage),
        scalars_(scalars),
        weights_{0, layout.weightSize()},
        buffers_{layout.weightSize(), layout.slotSize()},
        arithmetic_(arithmetic) {}

  void run() {
    keepFinite();
    if (updates_.empty()) return;
    // A median lies between the nodes' own values, so a running variance stays positive.
    arithmetic_.trimmedMean(updates_, (updates_.size() - 1) / 2, stage_.target, buffers_);
    if (stage_.premix == Premix::nnm) mixNearest();
    if (stage_.premix == Premix::buckets) averageBuckets();
    const size_t count = updates_.size();
    switch (stage_.rule) {
      case Aggregator::mean:
        meanOf(shares_);
        break;
      case Aggregator::median:
        arithmetic_.trimmedMean(updates_, (count - 1) / 2, stage_.target, weights_);
        break;
      case Aggregator::trimmed:
        arithmetic_.trimmedMean(updates_, suspects(stage_.amount, (count - 1) / 2), stage_.target,
                                weights_);
        break;
      case Aggregator::krum:
      case Aggregator::multikrum:
        krum();
        break;
      case Aggregator::geomedian:
        geometricMedian();
        break;
      case Aggregator::cclip:
        centredClipping();
        break;
    }
  }

 private:
  // With no terms the centre is 0, so this also clears the target.
  std::vector<double> squaredNorms(Updates updates, Extent extent) {
    return arithmetic_.findCentre({}, stage_.target, updates, extent);
  }

  void keepFinite() {
    const auto norms = squaredNorms(stage_.sources, weights_);
    const auto ofBuffers = squaredNorms(stage_.sources, buffers_);
    for (size_t i = 0; i < stage_.sources.size(); ++i) {
      const bool isAbsent = !stage_.absences.empty() && scalars_[stage_.absences[i]] != 0;
      if (isAbsent || !std::isfinite(norms[i] + ofBuffers[i])) continue;
      positions_.push_back(i);
      updates_.push_back(stage_.sources[i]);
      norms_.push_back(norms[i]);
      shares_.push_back(stage_.coefficients[i]);
    }
  }

  // An update that has been left out is one of a rule's K.
  size_t suspects(double allowed, size_t most) const {
    const double leftOut = stage_.sources.size() - positions_.size();
    return static_cast<size_t>(std::clamp<double>(allowed - leftOut, 0, most));
  }

  size_t indexOfMedianNorm() const { return ascending(norms_)[(norms_.size() - 1) / 2]; }

  std::vector<double> pairDistances() {
    return arithmetic_.pairDistances(updates_, updates_[indexOfMedianNorm()], weights_);
  }

  // Sets the target to the updates' mean, by weights that need not sum to 1.
  std::vector<double> meanOf(std::span<const double> weights, Updates measured = {}) {
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    WeightedSum sum;
    for (size_t i = 0; i < weights.size(); ++i) sum.add(updates_[i], weights[i] / total);
    return arithmetic_.findCentre(sum, stage_.target, measured, weights_);
  }

  void mixNearest() {
    const size_t count = updates_.size(), kept = count - suspects(stage_.premixAmount, count - 1);
    std::vector<double> distances = pairDistances();
    std::vector<float> weights(count * count);
    for (size_t i = 0; i < count; ++i) {
      distances[i * count + i] = -1;
      const auto nearest = ascending(std::span(distances).subspan(i * count, count));
      for (size_t k = 0; k < kept; ++k) weights[i * count + nearest[k]] = 1.0 / kept;
    }
    arithmetic_.mix(updates_, weights, weights_);
    norms_ = squaredNorms(updates_, weights_);
  }

  // The sources come in their shuffled order. A bucket's mean takes the place of its first member.
  void averageBuckets() {
    bucketSize_ = stage_.premixAmount;
    size_t buckets = 0;
    for (size_t first = 0; first < updates_.size(); first += bucketSize_, ++buckets) {
      const size_t end = std::min(first + bucketSize_, updates_.size());
      WeightedSum sum;
      for (size_t i = first; i < end; ++i) sum.add(updates_[i], 1.0 / (end - first));
      arithmetic_.findCentre(sum, updates_[first], {}, weights_);
      updates_[buckets] = updates_[first];
      shares_[buckets] = std::accumulate(shares_.begin() + first, shares_.begin() + end, 0.0);
    }
    updates_.resize(buckets);
    shares_.resize(buckets);
    norms_ = squaredNorms(updates_, weights_);
  }

  void krum() {
    const size_t count = updates_.size();
    const size_t trusted = count - suspects(stage_.amount, count - 1);
    const size_t neighbours = std::min(std::max<size_t>(trusted, 3) - 2, count - 1);
    std::vector<double> distances = pairDistances(), scores(count), weights(count);
    for (size_t i = 0; i < count; ++i) {
      // The first of the sorted row is the update's distance from itself.
      const auto row = std::span(distances).subspan(i * count, count);
      std::ranges::sort(row);
      scores[i] = std::accumulate(row.begin() + 1, row.begin() + 1 + neighbours, 0.0);
    }
    const auto best = ascending(scores);
    for (size_t k = 0; k < (stage_.rule == Aggregator::krum ? 1 : trusted); ++k)
      weights[best[k]] = 1;
    meanOf(weights);
    for (size_t i = 0; i < positions_.size() && !stage_.tallies.empty(); ++i)
      scalars_[stage_.tallies[positions_[i]]] += weights[i / bucketSize_];
  }

  void geometricMedian() {
    const double limit = kHugeFactor * kHugeFactor * norms_[indexOfMedianNorm()];
    std::vector<double> weights;
    for (const double norm : norms_) weights.push_back(norm <= limit);
    for (int step = 0; step < kWeiszfeldSteps; ++step) {
      std::vector<double> next = meanOf(weights, updates_);
      for (double& each : next) each = 1 / std::max(std::sqrt(each), kLeastDistance);
      const auto isSettled = [](double was, double is) {
        return std::abs(is - was) < kSettled * is;
      };
      if (step > 0 && std::ranges::equal(weights, next, isSettled)) return;
      weights = std::move(next);
    }
    meanOf(weights);
  }

  void centredClipping() {
    WeightedSum sum;
    if (stage_.start) sum.add(stage_.start, 1);
    for (int step = 0; step < kClippingSteps; ++step) {
      const auto distances = arithmetic_.findCentre(sum, stage_.target, updates_, weights_);
      sum = {};
      double kept = 1;
      for (size_t i = 0; i < updates_.size(); ++i) {
        const double pull = std::min(1.0, stage_.amount / std::sqrt(distances[i]));
        sum.add(updates_[i], pull / updates_.size());
        kept -= pull / updates_.size();
      }
      sum.add(stage_.target, kept);
    }
    arithmetic_.findCentre(sum, stage_.target, {}, weights_);
  }

  const RobustStage& stage_;
  double* const scalars_;
  const Extent weights_, buffers_;
  UpdateArithmetic& arithmetic_;
  // Where the sources that count lie among all. Update i stands for `bucketSize_` of them.
  std::vector<size_t> positions_;
  size_t bucketSize_ = 1;
  std::vector<float*> updates_;
  std::vector<double> norms_, shares_;
};

}  // namespace

void aggregateRobustly(const RobustStage& stage, double* scalars, const Layout& layout,
                       UpdateArithmetic& arithmetic) {
  Aggregation(stage, scalars, layout, arithmetic).run();
}

}  // namespace localsgd
