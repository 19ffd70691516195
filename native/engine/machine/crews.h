#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "../../kernels/kernels.h"

namespace localsgd {

// Lets threads that have no node left to train help those that have. Each worker leads one crew,
// and a helper keeps its seat there until that leader is done, so that its cache stays of use.
class Crews {
 public:
  static constexpr int kMostSeats = 32;

  explicit Crews(int workers);

  // Between these two, helpers may join the worker, up to `seats` threads in all.
  Crew& open(int worker, int seats);
  void close(int worker);
  // Helps the smallest crew, and then the next, until none has a seat left.
  void help(const Scratch& own);

 private:
  enum State : int { kEmpty, kOffered, kTaken };

  // The leader offers part i of a task at seat i. Either of the two may take it, so a helper that
  // has lost its core holds up no later task.
  struct alignas(64) Seat {
    std::atomic<State> state{kEmpty};
    Task task;
  };

  struct alignas(64) Led : Crew {
    // It is 0 while the crew is closed. It and Crew::size change only under the lock.
    int room = 0;
    // It counts the closings, by which a helper knows that its seat is gone.
    std::atomic<uint64_t> term{0};
    Seat seats[kMostSeats];
  };

  static void share(Crew& crew, const Task& task, const Scratch& own);

  const int workers_;
  const std::unique_ptr<Led[]> crews_;
  std::mutex mutex_;
};

}  // namespace localsgd
