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
  // The count of bytes. In an all-gather it is that of one rank's part, and `bytes` holds all parts
  // in rank order.
  size_t size;
  char* bytes;
  // It owns `bytes`, or is null if the submitter keeps them alive until the transfer completes.
  std::unique_ptr<char[]> owned;
  std::vector<MPI_Request> requests;
};

struct RankInfo {
  int rank;
  int size;
  // The lowest rank on this machine.
  int host;
};

// These functions are called on the progress thread.
struct Listener {
  std::function<void(RankInfo)> joined;
  std::function<void(Transfer)> completed;
  // Nothing completes after this.
  std::function<void(std::string)> failed;
};

// The one thread of the process that calls MPI, from MPI_Init to MPI_Finalize. Transfers start in
// the order given. The public methods are for the thread that owns this object.
class ProgressThread {
 public:
  // No single MPI message exceeds `mostBytes`.
  ProgressThread(size_t mostBytes, Watchdog::Seconds timeout, Listener listener);

  void submit(Transfer transfer);

  // Makes every other rank fail with this cause, and ends this rank's transfers.
  void raiseAlarm(std::string cause);

  // Ends the thread. With a farewell message, it all-gathers that until every rank gives the same,
  // and then finalizes MPI, waiting `timeout` at most. Without one, MPI is left as it is, so that
  // the launcher ends the other ranks.
  static void stop(std::unique_ptr<ProgressThread> progress, std::optional<std::string> farewell);

 private:
  enum class Phase { joining, working, finalizing, ended };

  void serve() noexcept;
  RankInfo join();
  void work();
  // Returns whether any transfer was waiting to start.
  bool startSubmitted();
  void start(Transfer& transfer);
  // Returns whether any transfer had completed.
  bool deliverCompleted();
  void leave(const std::string& farewell);
  template <class Tell>
  void tell(Tell tell);
  void advanceTo(Phase phase);

  const size_t mostBytes_;
  const Watchdog::Seconds timeout_;
  RankInfo rankInfo_{};
  bool spansMachines_ = false;
  // A transfer that never completes stays here for good, since MPI may still use its bytes.
  std::list<Transfer> underWay_;
  std::optional<Watchdog> watchdog_;

  // The mutex guards all members below it.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable advanced_;
  std::optional<Listener> listener_;
  std::list<Transfer> submitted_;
  std::optional<std::string> alarm_;
  std::optional<std::string> farewell_;
  Phase phase_ = Phase::joining;
  bool isStopping_ = false;
  // The thread is the last member, so that it starts when all else is ready.
  std::thread thread_;
};

}  // namespace localsgd::mpi
