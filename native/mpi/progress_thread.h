#pragma once

#include <mpi.h>

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "watchdog.h"

namespace localsgd::mpi {

// One send, receive or collective.
struct Transfer {
  enum class Kind { send, receive, broadcast, allGather };

  uint32_t id;
  Kind kind;
  // The other rank, or a broadcast's root.
  int peer;
  // Of an all-gather, that of one rank's part; `bytes` then holds all parts in rank order.
  size_t size;
  char* bytes;
  // Null where the submitter keeps the bytes in rankInfo until completion.
  std::unique_ptr<char[]> owned;
  std::vector<MPI_Request> requests;
};

struct RankInfo {
  int rank;
  int size;
  // The lowest rank on this machine.
  int host;
};

// Its methods are called on the messenger's thread.
struct Listener {
  std::function<void(RankInfo)> joined;
  std::function<void(Transfer)> completed;
  // Nothing completes after this.
  std::function<void(std::string)> failed;
};

// The one thread of the process that calls MPI, from MPI_Init to MPI_Finalize. Transfers start in
// the order given. All methods belong to the thread that owns the messenger.
class ProgressThread {
 public:
  // No single MPI message exceeds `mostBytes`.
  ProgressThread(size_t mostBytes, Watchdog::Seconds timeout, Listener listener);

  void submit(Transfer transfer);

  // Breaks every rank's messenger with this cause.
  void raiseAlarm(std::string cause);

  // Ends the thread. With a farewell, it all-gathers that until every rank gives the same, and then
  // finalizes MPI, for `timeout` at most. Without, MPI is left as it is, so that the launcher ends
  // the other ranks.
  static void stop(std::unique_ptr<ProgressThread> progress, std::optional<std::string> farewell);

 private:
  enum class Phase { joining, working, finalizing, ended };

  void serve() noexcept;
  RankInfo join();
  void work();
  // Returns whether there was any.
  bool startSubmitted();
  void start(Transfer& transfer);
  // Returns whether any was done.
  bool deliverCompleted();
  void leave(const std::string& farewell);
  template <class Tell>
  void tell(Tell tell);
  void advanceTo(Phase phase);

  const size_t mostBytes_;
  const Watchdog::Seconds timeout_;
  RankInfo rankInfo_{};
  bool spansMachines_ = false;
  // Those that never complete stay here for good, since MPI may still use their bytes.
  std::list<Transfer> underWay_;
  std::optional<Watchdog> watchdog_;

  // Guards all below.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable advanced_;
  std::optional<Listener> listener_;
  std::list<Transfer> submitted_;
  std::optional<std::string> alarm_;
  std::optional<std::string> farewell_;
  Phase phase_ = Phase::joining;
  bool isStopping_ = false;
  // Last, so that it starts when all else is ready.
  std::thread thread_;
};

}  // namespace localsgd::mpi
