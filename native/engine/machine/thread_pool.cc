#include "thread_pool.h"

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "spin.h"

namespace localsgd {

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  if (threads < 1 || threads > kMaxThreads) throw std::invalid_argument("bad thread count");
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  wake(workReady_);
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::run(const Loop& loop) {
  const size_t pieces = loop.pieces();
  startHelpers(std::min<size_t>(threads_, pieces) - 1);
  loop_ = loop;
  unfinished_ = pieces;
  unclaimed_ = pieces;
  wake(workReady_);
  claimPieces(0);
  await(workDone_, [this] { return unfinished_ == 0; });
}

void ThreadPool::startHelpers(size_t wanted) {
  try {
    while (helpers_.size() < wanted) {
      helpers_.emplace_back(&ThreadPool::help, this, static_cast<int>(helpers_.size()) + 1);
    }
  } catch (const std::system_error&) {
    // The system allows no more threads. Fewer give the same results.
  }
}

void ThreadPool::help(int worker) {
  while (!stopping_) {
    claimPieces(worker);
    await(workReady_, [this] { return unclaimed_ > 0 || stopping_; });
  }
}

void ThreadPool::claimPieces(int worker) {
  size_t left = unclaimed_;
  while (left > 0) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    const size_t begin = (loop_.pieces() - left) * loop_.pieceSize;
    loop_.call(loop_.context, begin, std::min(begin + loop_.pieceSize, loop_.count), worker);
    if (--unfinished_ == 0 && worker != 0) wake(workDone_);
    left = unclaimed_;
  }
}

template <class Condition>
void ThreadPool::await(std::condition_variable& signal, Condition condition) {
  if (spinUntil(condition)) return;
  std::unique_lock lock(mutex_);
  signal.wait(lock, condition);
}

void ThreadPool::wake(std::condition_variable& signal) {
  // Taking the lock orders this after a sleeper's last look at its condition.
  { std::lock_guard lock(mutex_); }
  signal.notify_all();
}

}  // namespace localsgd
