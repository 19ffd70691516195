#include "progress_thread.h"

#include <algorithm>
#include <stdexcept>

#include "backoff.h"
#include "status.h"

namespace localsgd::mpi {
namespace {

constexpr int kDataTag = 0;
// An idle thread still wakes this often, since it must answer the other ranks' heartbeats.
constexpr std::chrono::milliseconds kIdleSleep{200};
// Over TCP, MPICH with UCX can hang in MPI_Finalize. If a rank that is still polling answers the
// disconnect of one that is finalizing, the latter stops listening. So all ranks stop polling, and
// wait this long before they finalize.
constexpr std::chrono::milliseconds kPauseBeforeFinalizing{500};

bool isSend(const Transfer& transfer) { return transfer.kind == Transfer::Kind::send; }

bool isComplete(Transfer& transfer) {
  auto& requests = transfer.requests;
  while (!requests.empty() && isDone(requests.back())) requests.pop_back();
  return requests.empty();
}

}  // namespace

ProgressThread::ProgressThread(size_t mostBytes, Watchdog::Seconds timeout, Listener listener)
    : mostBytes_(mostBytes),
      timeout_(timeout),
      listener_(std::move(listener)),
      thread_(&ProgressThread::serve, this) {}

void ProgressThread::submit(Transfer transfer) {
  {
    std::lock_guard lock(mutex_);
    submitted_.push_back(std::move(transfer));
  }
  changed_.notify_one();
}

void ProgressThread::raiseAlarm(std::string cause) {
  {
    std::lock_guard lock(mutex_);
    if (!alarm_) alarm_ = std::move(cause);
  }
  changed_.notify_one();
}

void ProgressThread::stop(std::unique_ptr<ProgressThread> progress,
                          std::optional<std::string> farewell) {
  // The object is never freed, since MPI may hold its buffers until the process ends.
  ProgressThread& self = *progress.release();
  std::unique_lock lock(self.mutex_);
  self.listener_.reset();
  self.farewell_ = std::move(farewell);
  self.isStopping_ = true;
  self.changed_.notify_one();
  // MPI_Init and MPI_Finalize wait for all ranks, and nothing can interrupt them.
  self.advanced_.wait(lock, [&] { return self.phase_ != Phase::working; });
  const auto hasEnded = [&] { return self.phase_ == Phase::ended; };
  const bool isStuck =
      self.phase_ == Phase::joining || (self.timeout_ != Watchdog::Seconds::zero() &&
                                        !self.advanced_.wait_for(lock, self.timeout_, hasEnded));
  lock.unlock();
  if (isStuck) {
    self.thread_.detach();
  } else {
    self.thread_.join();
  }
}

template <class Tell>
void ProgressThread::tell(Tell tell) {
  std::lock_guard lock(mutex_);
  phase_ = std::max(phase_, Phase::working);
  if (listener_) tell(*listener_);
}

void ProgressThread::advanceTo(Phase phase) {
  std::lock_guard lock(mutex_);
  phase_ = phase;
  advanced_.notify_one();
}

void ProgressThread::serve() noexcept {
  try {
    rankInfo_ = join();
    tell([&](Listener& listener) { listener.joined(rankInfo_); });
    work();
  } catch (const std::exception& problem) {
    tell([&](Listener& listener) { listener.failed(problem.what()); });
  }
  advanceTo(Phase::ended);
}

RankInfo ProgressThread::join() {
  int isStarted = 0, threading = 0;
  MPI_Initialized(&isStarted);
  if (isStarted) {
    throw std::runtime_error("Other code in this process has started MPI, which cannot be shared");
  }
  RankInfo rankInfo{};
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading));
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rankInfo.rank));
  check(MPI_Comm_size(MPI_COMM_WORLD, &rankInfo.size));
  MPI_Comm machine;
  check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  check(MPI_Allreduce(&rankInfo.rank, &rankInfo.host, 1, MPI_INT, MPI_MIN, machine));
  int neighbours = 0;
  check(MPI_Comm_size(machine, &neighbours));
  spansMachines_ = neighbours < rankInfo.size;
  check(MPI_Comm_free(&machine));
  watchdog_.emplace(rankInfo.rank, rankInfo.size, timeout_);
  return rankInfo;
}

void ProgressThread::work() {
  Backoff backoff;
  while (true) {
    std::unique_lock lock(mutex_);
    const auto hasNews = [this] { return isStopping_ || alarm_ || !submitted_.empty(); };
    if (underWay_.empty()) {
      changed_.wait_for(lock, kIdleSleep, hasNews);
    } else if (const auto sleep = backoff.nextSleep(); sleep.count() > 0) {
      changed_.wait_for(lock, sleep, hasNews);
    }
    const std::optional<std::string> alarm = alarm_;
    const bool isStopping = isStopping_;
    lock.unlock();
    if (alarm) return watchdog_->raiseAlarm(*alarm);
    if (isStopping) break;

    const bool hasStarted = startSubmitted();
    const auto began = Backoff::Clock::now();
    if (deliverCompleted() || hasStarted) {
      backoff.noteProgress();
      if (!std::ranges::all_of(underWay_, isSend)) backoff.stayAwake();
    }
    size_t bytes = 0;
    for (const Transfer& transfer : underWay_) bytes += transfer.size;
    watchdog_->poll(bytes);
    backoff.notePoll(began);
    if (!underWay_.empty()) std::this_thread::yield();
  }
  if (farewell_) leave(*farewell_);
}

bool ProgressThread::startSubmitted() {
  std::unique_lock lock(mutex_);
  if (submitted_.empty()) return false;
  auto next = submitted_.begin();
  underWay_.splice(underWay_.end(), submitted_);
  lock.unlock();
  for (; next != underWay_.end(); ++next) start(*next);
  return true;
}

// MPI counts in ints, so a long transfer is several messages, which MPI matches in order.
void ProgressThread::start(Transfer& transfer) {
  for (size_t at = 0; at < transfer.size; at += mostBytes_) {
    char* const bytes = transfer.bytes + at;
    const int count = static_cast<int>(std::min(mostBytes_, transfer.size - at));
    MPI_Request* const request = &transfer.requests.emplace_back(MPI_REQUEST_NULL);
    if (transfer.kind == Transfer::Kind::send) {
      check(MPI_Isend(bytes, count, MPI_BYTE, transfer.peer, kDataTag, MPI_COMM_WORLD, request));
    } else if (transfer.kind == Transfer::Kind::receive) {
      check(MPI_Irecv(bytes, count, MPI_BYTE, transfer.peer, kDataTag, MPI_COMM_WORLD, request));
    } else if (transfer.kind == Transfer::Kind::broadcast) {
      check(MPI_Ibcast(bytes, count, MPI_BYTE, transfer.peer, MPI_COMM_WORLD, request));
    } else if (transfer.size * rankInfo_.size <= mostBytes_) {
      check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, bytes, count, MPI_BYTE, MPI_COMM_WORLD,
                           request));
    } else {
      // An all-gather may pass all parts on as one message, which would be too long. So each rank
      // broadcasts its part.
      for (int root = 0; root < rankInfo_.size; ++root) {
        check(MPI_Ibcast(bytes + root * transfer.size, count, MPI_BYTE, root, MPI_COMM_WORLD,
                         &transfer.requests.emplace_back(MPI_REQUEST_NULL)));
      }
    }
  }
}

bool ProgressThread::deliverCompleted() {
  const size_t before = underWay_.size();
  underWay_.remove_if([this](Transfer& transfer) {
    if (!isComplete(transfer)) return false;
    tell([&](Listener& listener) { listener.completed(std::move(transfer)); });
    return true;
  });
  return underWay_.size() < before;
}

void ProgressThread::leave(const std::string& farewell) {
  const size_t size = farewell.size();
  auto all = std::make_unique<char[]>(size * rankInfo_.size);
  Transfer& gather = underWay_.emplace_back(
      Transfer{0, Transfer::Kind::allGather, 0, size, all.get(), std::move(all), {}});
  for (int leaving = 0; leaving < rankInfo_.size;) {
    farewell.copy(gather.bytes + size * rankInfo_.rank, size);
    start(gather);
    pollUntil([&] {
      watchdog_->poll(0);
      return isComplete(gather);
    });
    leaving = 0;
    for (int rank = 0; rank < rankInfo_.size; ++rank) {
      leaving += std::string_view(gather.bytes + size * rank, size) == farewell;
    }
  }
  watchdog_->close();
  if (spansMachines_) std::this_thread::sleep_for(kPauseBeforeFinalizing);
  advanceTo(Phase::finalizing);
  MPI_Finalize();
}

}  // namespace localsgd::mpi
