#pragma once

#include <mpi.h>

#include <array>
#include <chrono>
#include <string>
#include <vector>

namespace localsgd::mpi {

// Tells a rank that the job is lost, where it would otherwise wait for ever: another rank has
// raised the alarm, or has fallen silent. Launchers do not always notice a death, and by default
// srun does not.
//
// Rank 0 exchanges heartbeats with each other rank. A heartbeat is an empty synchronous message,
// which MPI completes once the receiver's progress thread has polled, however busy the rest of that
// process is.
class Watchdog {
 public:
  using Seconds = std::chrono::duration<double>;

  // If `timeout` is zero, no heartbeats are sent and only alarms count.
  Watchdog(int rank, int size, Seconds timeout);

  // Throws the cause if the job is lost. Call it several times a second.
  void poll(size_t bytesUnderWay);

  // Sends the cause to all other ranks, and waits a moment for those messages to leave.
  void raiseAlarm(const std::string& cause);

  // All ranks must call it, so that no message is left for MPI_Finalize.
  void close();

 private:
  void postReceive();
  void checkForAlarm();
  // Returns the first rank whose last message from this one has not completed, or −1.
  int firstUnanswered();

  const int rank_;
  const Seconds timeout_;
  // An alarm is cut to this size, which is small enough to be sent without waiting for its
  // receiver.
  std::array<char, 1024> received_{};
  MPI_Request receiveRequest_ = MPI_REQUEST_NULL;
  std::string alarm_;
  // The last heartbeat or alarm that was sent to each rank.
  std::vector<MPI_Request> heartbeats_;
  std::chrono::steady_clock::time_point polledAt_ = std::chrono::steady_clock::now();
  Seconds sinceHeartbeat_{};
  size_t mostBytesSinceHeartbeat_ = 0;
};

}  // namespace localsgd::mpi
