// What the robust aggregators need of the processor. All ranges are multiples of kPadding.
#pragma once

#include "kernels.h"

namespace localsgd {

// centre = Σ weight · term, and the squared distance of some vectors from that. The centre may be
// one of the terms.
struct Centring {
  const float* const* terms;
  const float* weights;
  size_t termCount;
  float* centre;
  const float* const* measured;
  size_t measuredCount;
};

// One call takes at most so many values, which then wait in the cache to be measured.
constexpr size_t kMostCentred = 2048;

// Updates are copied this many values at a time. The pitch keeps the rows in different cache sets.
constexpr size_t kStripLength = 512, kStripPitch = kStripLength + kPadding;
constexpr size_t kMostPairedRows = 128;

// The inner products of up to kMostPairedRows updates with as many others, all less `origin`. If
// both lists are the same, only those on and below the diagonal count.
struct PairBlock {
  const float* const* rows;
  size_t rowCount;
  const float* const* columns;
  size_t columnCount;
  const float* origin;
  // The kernel adds to these, and may write on to the next multiple of four columns.
  double* products;
  size_t pitch;
};

struct RobustKernels {
  void (*findCentre)(Centring, size_t begin, size_t end, double* distances);
  // Each coordinate's mean without its `trimmed` lowest and highest values, which must be finite.
  // `lines` has room for kPadding floats for each update.
  void (*trimmedMean)(const float* const* updates, size_t count, size_t trimmed, size_t begin,
                      size_t end, float* lines, float* target);
  // `strips` has room for twice kMostPairedRows rows.
  void (*addProducts)(PairBlock, size_t begin, size_t end, float* strips);
  // Replaces update i by Σ_j weights[i · count + j] · update j. `strip` has a row for each.
  void (*mixUpdates)(float* const* updates, size_t count, const float* weights, size_t begin,
                     size_t end, float* strip);
};

}  // namespace localsgd
