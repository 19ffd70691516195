#pragma once

#include <mpi.h>

#include <array>
#include <chrono>
#include <string>
#include <vector>

namespace localsgd::mpi {

// Tells a rank that the job is lost, where it would otherwise wait for ever: another rank has
// raised the alarm, or has fallen silent. Launchers do not always notice a death, srun by default
// among them.
//
// Rank 0 and each other rank send each other an empty synchronous message now and then. MPI
// completes it once the receiver's messenger has polled, however busy the rest of that process is.
class Watchdog {
 public:
  using Seconds = std::chrono::duration<double>;

  // With no `timeout`, only alarms count.
  Watchdog(int rank, int size, Seconds timeout);

  // Throws the cause if the job is lost. Call it several times a second.
  void poll(size_t bytesUnderWay);

  // Gives the other ranks a moment to hear it.
  void raiseAlarm(const std::string& cause);

  // On all ranks together, so that no message is left for MPI_Finalize.
  void close();

 private:
  void postReceive();
  void checkForAlarm();
  // The first rank that has yet to answer, or −1.
  int firstUnanswered();

  const int rank_;
  const Seconds timeout_;
  // Small enough to be sent without waiting for its receiver.
  std::array<char, 1024> received_{};
  MPI_Request receiveRequest_ = MPI_REQUEST_NULL;
  std::string alarm_;
  // By rank.
  std::vector<MPI_Request> heartbeats_;
  std::chrono::steady_clock::time_point polledAt_ = std::chrono::steady_clock::now();
  Seconds sinceHeartbeat_{};
  size_t mostBytesSinceHeartbeat_ = 0;
};

}  // namespace localsgd::mpi
