#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plan.h"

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

// A backend is storage, and a processor that runs plans on it. Only cancel() may be called while
// another thread uses it.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Storage& storage() = 0;

  // Asks `shouldPause` before each round. After a fault, every later plan reports it and runs
  // nothing, so non-finite weights never spread.
  virtual Outcome run(const Plan& plan, const std::function<bool()>& shouldPause) = 0;

  // Ends the running plan as soon as possible, even in mid-round. No plan can run afterwards.
  virtual void cancel() = 0;
};

}  // namespace localsgd
