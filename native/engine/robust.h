// The robust aggregators' rules, for the cpu and cuda backends. ts/backend/js/robust.ts has them in
// JavaScript. A rule works on the host with distances and weights, and leaves all that touches a
// vector to its backend.
#pragma once

#include <span>
#include <vector>

#include "layout.h"
#include "stages.h"

namespace localsgd {

using Updates = std::span<float* const>;

// Values [begin, end) of a slot. Both are multiples of kPadding.
struct Extent {
  size_t begin, end;
};

struct WeightedSum {
  std::vector<const float*> terms;
  std::vector<float> weights;

  // A term with no weight is left out, which spares reading it.
  void add(const float* term, double weight) {
    if (!(weight > 0)) return;
    terms.push_back(term);
    weights.push_back(static_cast<float>(weight));
  }
};

class UpdateArithmetic {
 public:
  // Sets `centre`, which may be a term, to the sum. Returns the squared distance from it of each
  // measured vector, which is finite if the two are.
  virtual std::vector<double> findCentre(const WeightedSum& sum, float* centre, Updates measured,
                                         Extent extent) = 0;
  virtual void trimmedMean(Updates updates, size_t trimmed, float* target, Extent extent) = 0;
  // The symmetric matrix of squared distances. `typical` is an update that lies among the others.
  virtual std::vector<double> pairDistances(Updates updates, const float* typical,
                                            Extent extent) = 0;
  // Replaces update i by Σ_j weights[i · count + j] · update j.
  virtual void mix(Updates updates, std::span<const float> weights, Extent extent) = 0;

 protected:
  ~UpdateArithmetic() = default;
};

// `scalars` are all of the store's, in the host's memory.
void aggregateRobustly(const RobustStage& stage, double* scalars, const Layout& layout,
                       UpdateArithmetic& arithmetic);

}  // namespace localsgd
