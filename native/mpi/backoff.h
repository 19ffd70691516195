#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace localsgd::mpi {

// MPI's own waiting spins, which takes a core from training. So the progress thread polls, and this
// says how long to sleep between polls: not at all while data moves, and then for a share of the
// time waited so far.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  void noteProgress() { lastProgress_ = Clock::now(); }

  // Puts off sleeping for a while. A rank that waits to receive has no other use for its core, and
  // would be slow to wake.
  void stayAwake() { awakeUntil_ = Clock::now() + kAwakeTime; }

  // Counts a slow poll as progress. MPI does not report a message that is partly moved, but a poll
  // that copies takes longer. The first poll after a sleep is slow anyway, with its caches cold.
  void notePoll(Clock::time_point began) {
    if (Clock::now() - began > (hasSlept_ ? kBusyColdPoll : kBusyPoll)) noteProgress();
  }

  Clock::duration nextSleep() {
    const Clock::time_point now = Clock::now();
    const Clock::duration waited = now - lastProgress_;
    hasSlept_ = waited > kSpin && now > awakeUntil_;
    return hasSlept_ ? std::min<Clock::duration>(waited / kShare, kLongestSleep)
                     : Clock::duration::zero();
  }

 private:
  static constexpr std::chrono::microseconds kSpin{100};
  static constexpr std::chrono::milliseconds kAwakeTime{10};
  static constexpr std::chrono::microseconds kBusyPoll{20};
  static constexpr std::chrono::microseconds kBusyColdPoll{60};
  static constexpr std::chrono::milliseconds kLongestSleep{2};
  static constexpr int kShare = 64;

  Clock::time_point lastProgress_ = Clock::now();
  Clock::time_point awakeUntil_;
  bool hasSlept_ = false;
};

template <class IsOver>
void pollUntil(IsOver isOver) {
  Backoff backoff;
  while (!isOver()) std::this_thread::sleep_for(backoff.nextSleep());
}

}  // namespace localsgd::mpi
