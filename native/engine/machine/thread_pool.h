#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

namespace localsgd {

// Parallel loops for one calling thread, which works too. Pieces are claimed one at a time and the
// caller waits for pieces, not threads, so a helper that has lost its core holds nothing up.
//
// Work is counted in multiply-adds of the dense kernels, about 30 to a nanosecond.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  // Calls body(begin, end, worker) on pieces that cover [0, count); worker < threads(). The cuts
  // depend on the thread count, so results must not. `body` must not throw.
  template <class Body>
  void forRanges(size_t count, double workPerItem, Body body) {
    const double work = count * workPerItem;
    if (threads_ == 1 || count < 2 || work < kParallelWork) return body(size_t{0}, count, 0);
    const auto call = [](void* context, size_t begin, size_t end, int worker) {
      (*static_cast<Body*>(context))(begin, end, worker);
    };
    run({call, &body, count, static_cast<size_t>(kPieceWork / workPerItem) + 1});
  }

 private:
  // With less work than this, handing it to other threads costs more than it saves.
  static constexpr double kParallelWork = 600e3;
  static constexpr double kPieceWork = 150e3;

  struct Loop {
    void (*call)(void* context, size_t begin, size_t end, int worker);
    void* context;
    size_t count;
    size_t pieceSize;
    size_t pieces() const { return (count + pieceSize - 1) / pieceSize; }
  };

  void run(const Loop& loop);
  void startHelpers(size_t wanted);
  void help(int worker);
  void claimPieces(int worker);
  template <class Condition>
  void await(std::condition_variable& signal, Condition condition);
  void wake(std::condition_variable& signal);

  const int threads_;
  // It needs no lock: it is written while no piece is claimed, and read only by a thread that has
  // one.
  Loop loop_{};
  alignas(64) std::atomic<size_t> unclaimed_{0};
  alignas(64) std::atomic<size_t> unfinished_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable workReady_;
  std::condition_variable workDone_;
  std::vector<std::thread> helpers_;
};

}  // namespace localsgd
