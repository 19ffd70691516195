#include "watchdog.h"

#include "backoff.h"
#include "status.h"

namespace localsgd::mpi {
namespace {

constexpr int kTag = 1;
constexpr Watchdog::Seconds kHeartbeatInterval{1};
// A longer gap between two polls means that this rank was suspended, and the others with it.
constexpr Watchdog::Seconds kLongestGap{1};
constexpr std::chrono::seconds kAlarmTime{1};
// A heartbeat may queue behind the vectors that are under way, so the timeout grows with their
// size.
constexpr double kSlowestBytesPerSecond = 1e6;

}  // namespace

Watchdog::Watchdog(int rank, int size, Seconds timeout)
    : rank_(rank), timeout_(timeout), heartbeats_(size, MPI_REQUEST_NULL) {
  postReceive();
}

void Watchdog::postReceive() {
  check(MPI_Irecv(received_.data(), static_cast<int>(received_.size()), MPI_BYTE, MPI_ANY_SOURCE,
                  kTag, MPI_COMM_WORLD, &receiveRequest_));
}

void Watchdog::checkForAlarm() {
  for (; isDone(receiveRequest_); postReceive()) {
    if (received_[0] != '\0') throw std::runtime_error(received_.data());
  }
}

int Watchdog::firstUnanswered() {
  const auto found = std::find_if_not(heartbeats_.begin(), heartbeats_.end(), isDone);
  return found == heartbeats_.end() ? -1 : static_cast<int>(found - heartbeats_.begin());
}

void Watchdog::poll(size_t bytesUnderWay) {
  checkForAlarm();
  const auto now = std::chrono::steady_clock::now();
  sinceHeartbeat_ += std::min<Seconds>(now - polledAt_, kLongestGap);
  polledAt_ = now;
  mostBytesSinceHeartbeat_ = std::max(mostBytesSinceHeartbeat_, bytesUnderWay);
  if (timeout_ == Seconds::zero() || sinceHeartbeat_ < kHeartbeatInterval) return;

  if (const int silent = firstUnanswered(); silent >= 0) {
    if (sinceHeartbeat_ < timeout_ + Seconds(mostBytesSinceHeartbeat_ / kSlowestBytesPerSecond))
      return;
    const std::string cause =
        "Rank " + std::to_string(silent) + " has not answered for " +
        std::to_string(static_cast<long long>(sinceHeartbeat_.count())) +
        " s: it has died, or its machine or the network has failed. If it is only slow or stopped, "
        "set LOCALSGD_MPI_TIMEOUT to more seconds, or to 0 for no limit";
    if (rank_ == 0) raiseAlarm(cause);
    throw std::runtime_error(cause);
  }
  for (int peer = 0; peer < static_cast<int>(heartbeats_.size()); ++peer) {
    if ((peer == 0) == (rank_ == 0)) continue;
    check(MPI_Issend(nullptr, 0, MPI_BYTE, peer, kTag, MPI_COMM_WORLD, &heartbeats_[peer]));
  }
  sinceHeartbeat_ = {};
  mostBytesSinceHeartbeat_ = 0;
}

void Watchdog::raiseAlarm(const std::string& cause) {
  alarm_ = cause.substr(0, received_.size() - 1);
  for (int peer = 0; peer < static_cast<int>(heartbeats_.size()); ++peer) {
    heartbeats_[peer] = MPI_REQUEST_NULL;
    if (peer == rank_) continue;
    // The status is not checked, since a rank that cannot be reached must not keep the alarm from
    // the rest.
    MPI_Isend(alarm_.data(), static_cast<int>(alarm_.size()), MPI_BYTE, peer, kTag, MPI_COMM_WORLD,
              &heartbeats_[peer]);
  }
  const auto deadline = Backoff::Clock::now() + kAlarmTime;
  pollUntil([&] { return firstUnanswered() < 0 || Backoff::Clock::now() > deadline; });
}

void Watchdog::close() {
  pollUntil([this] { return checkForAlarm(), firstUnanswered() < 0; });
  MPI_Request everyone;
  check(MPI_Ibarrier(MPI_COMM_WORLD, &everyone));
  pollUntil([&] { return checkForAlarm(), isDone(everyone); });
  MPI_Cancel(&receiveRequest_);
  MPI_Wait(&receiveRequest_, MPI_STATUS_IGNORE);
}

}  // namespace localsgd::mpi
