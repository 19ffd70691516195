#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plan.h"
#include "require.h"

namespace localsgd {

struct Outcome {
  // Rounds that were run to their end.
  uint32_t rounds = 0;
  // The lowest node whose weights stopped being finite, which happened in the round after the
  // finished ones. It is −1 if a step stage was at fault.
  std::optional<int32_t> faultyNode;
  std::vector<double> results;
  // Set when the plan could not be carried out at all.
  std::string error;
};

// A backend is storage, and a processor that runs plans on it. Only prepare(), cancel() and
// rowsTrained() may be called while another thread uses it.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Storage& storage() = 0;

  // The engine's thread calls this first, while another may be writing the rows.
  virtual void prepare() {}

  // Asks `shouldPause` before each round. After a fault, every later plan reports it and runs
  // nothing, so non-finite weights never spread.
  virtual Outcome run(const Plan& plan, const std::function<bool()>& shouldPause) = 0;

  // Runs a graph with the weights in `slot` on the first rows, as many as `outputs` has room for.
  virtual void predict(size_t /*slot*/, std::span<float> /*outputs*/) {
    require(false, "nothing to predict with");
  }

  // The rows that all training so far has read, which grows within a round. 0 if it is not known.
  virtual uint64_t rowsTrained() const { return 0; }

  // Ends the running plan as soon as possible, even in mid-round. No plan can run afterwards.
  virtual void cancel() = 0;
};

}  // namespace localsgd
