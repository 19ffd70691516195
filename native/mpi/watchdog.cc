#include "watchdog.h"

#include "backoff.h"
#include "status.h"

namespace localsgd::mpi {
namespace {

constexpr int kTag = 1;
constexpr Lifeline::Seconds kBetweenCalls{1};
// A longer gap between two polls means that this rank was suspended, and the others with it.
constexpr Lifeline::Seconds kLongestGap{1};
constexpr std::chrono::seconds kAlarmTime{1};
// A call may queue behind the vectors that are under way.
constexpr double kSlowestBytesPerSecond = 1e6;

}  // namespace

Lifeline::Lifeline(int rank, int size, Seconds silence)
    : rank_(rank), silence_(silence), calls_(size, MPI_REQUEST_NULL) {
  listen();
}

void Lifeline::listen() {
  check(MPI_Irecv(heard_.data(), static_cast<int>(heard_.size()), MPI_BYTE, MPI_ANY_SOURCE, kTag,
                  MPI_COMM_WORLD, &listening_));
}

void Lifeline::hear() {
  for (; isDone(listening_); listen()) {
    if (heard_[0] != '\0') throw std::runtime_error(heard_.data());
  }
}

int Lifeline::awaited() {
  const auto found = std::find_if_not(calls_.begin(), calls_.end(), isDone);
  return found == calls_.end() ? -1 : static_cast<int>(found - calls_.begin());
}

void Lifeline::poll(size_t bytesUnderWay) {
  hear();
  const auto now = std::chrono::steady_clock::now();
  sinceCall_ += std::min<Seconds>(now - polledAt_, kLongestGap);
  polledAt_ = now;
  mostBytesSinceCall_ = std::max(mostBytesSinceCall_, bytesUnderWay);
  if (silence_ == Seconds::zero() || sinceCall_ < kBetweenCalls) return;

  if (const int silent = awaited(); silent >= 0) {
    if (sinceCall_ < silence_ + Seconds(mostBytesSinceCall_ / kSlowestBytesPerSecond)) return;
    const std::string cause =
        "Rank " + std::to_string(silent) + " has not answered for " +
        std::to_string(static_cast<long long>(sinceCall_.count())) +
        " s: it has died, or its machine or the network has failed. If it is only slow or stopped, "
        "set LOCALSGD_MPI_TIMEOUT to more seconds, or to 0 for no limit";
    if (rank_ == 0) raiseAlarm(cause);
    throw std::runtime_error(cause);
  }
  for (int peer = 0; peer < static_cast<int>(calls_.size()); ++peer) {
    if ((peer == 0) == (rank_ == 0)) continue;
    check(MPI_Issend(nullptr, 0, MPI_BYTE, peer, kTag, MPI_COMM_WORLD, &calls_[peer]));
  }
  sinceCall_ = {};
  mostBytesSinceCall_ = 0;
}

void Lifeline::raiseAlarm(const std::string& cause) {
  alarm_ = cause.substr(0, heard_.size() - 1);
  for (int peer = 0; peer < static_cast<int>(calls_.size()); ++peer) {
    calls_[peer] = MPI_REQUEST_NULL;
    if (peer == rank_) continue;
    // A rank that cannot be reached must not keep the rest from hearing.
    MPI_Isend(alarm_.data(), static_cast<int>(alarm_.size()), MPI_BYTE, peer, kTag, MPI_COMM_WORLD,
              &calls_[peer]);
  }
  const auto deadline = Patience::Clock::now() + kAlarmTime;
  pollUntil([&] { return awaited() < 0 || Patience::Clock::now() > deadline; });
}

void Lifeline::close() {
  pollUntil([this] { return hear(), awaited() < 0; });
  MPI_Request everyone;
  check(MPI_Ibarrier(MPI_COMM_WORLD, &everyone));
  pollUntil([&] { return hear(), isDone(everyone); });
  MPI_Cancel(&listening_);
  MPI_Wait(&listening_, MPI_STATUS_IGNORE);
}

}  // namespace localsgd::mpi
