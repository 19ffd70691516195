#include "messenger.h"

#include <algorithm>
#include <stdexcept>

#include "patience.h"

namespace localsgd::mpi {
namespace {

constexpr int kDataTag = 0;
constexpr int kAlarmTag = 1;
// Small enough to be sent without waiting for its receiver.
constexpr size_t kAlarmBytes = 1024;
constexpr std::chrono::seconds kAlarmTime{1};

void check(int status, int rank) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, text, &length);
  std::string reason(text, length);
  std::replace(reason.begin(), reason.end(), '\n', ' ');
  throw std::runtime_error("MPI failed on rank " + std::to_string(rank) +
                           ", perhaps because another rank died: " + reason);
}

template <class IsOver>
void pollUntil(IsOver isOver) {
  Patience patience;
  while (!isOver()) std::this_thread::sleep_for(patience.nextSleep());
}

}  // namespace

Messenger::Messenger(size_t mostBytes, Listener listener)
    : mostBytes_(mostBytes),
      heardAlarm_(kAlarmBytes, '\0'),
      listener_(std::move(listener)),
      thread_(&Messenger::serve, this) {}

void Messenger::submit(Transfer transfer) {
  {
    std::lock_guard lock(mutex_);
    submitted_.push_back(std::move(transfer));
  }
  changed_.notify_one();
}

void Messenger::raiseAlarm(std::string cause) {
  {
    std::lock_guard lock(mutex_);
    if (!alarm_) alarm_ = std::move(cause);
  }
  changed_.notify_one();
}

void Messenger::stop(std::unique_ptr<Messenger> messenger, std::optional<std::string> farewell) {
  // Never freed: MPI may hold its buffers until the process ends.
  Messenger& self = *messenger.release();
  std::unique_lock lock(self.mutex_);
  self.listener_.reset();
  self.farewell_ = std::move(farewell);
  self.isStopping_ = true;
  // MPI_Init waits for all ranks, and nothing can interrupt it.
  const bool isStuck = self.isJoining_;
  lock.unlock();
  self.changed_.notify_one();
  if (isStuck) {
    self.thread_.detach();
  } else {
    self.thread_.join();
  }
}

template <class Tell>
void Messenger::tell(Tell tell) {
  std::lock_guard lock(mutex_);
  isJoining_ = false;
  if (listener_) tell(*listener_);
}

void Messenger::serve() noexcept {
  try {
    place_ = join();
    tell([&](Listener& listener) { listener.joined(place_); });
    work();
  } catch (const std::exception& problem) {
    tell([&](Listener& listener) { listener.broke(problem.what()); });
  }
}

Place Messenger::join() {
  int isStarted = 0, threading = 0;
  MPI_Initialized(&isStarted);
  if (isStarted) {
    throw std::runtime_error("Other code in this process has started MPI, which cannot be shared");
  }
  Place place{};
  const auto must = [&](int status) { check(status, place.rank); };
  must(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading));
  communicator_ = MPI_COMM_WORLD;
  must(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
  must(MPI_Comm_rank(communicator_, &place.rank));
  must(MPI_Comm_size(communicator_, &place.size));
  MPI_Comm machine;
  must(MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  must(MPI_Allreduce(&place.rank, &place.host, 1, MPI_INT, MPI_MIN, machine));
  must(MPI_Comm_free(&machine));
  must(MPI_Irecv(heardAlarm_.data(), kAlarmBytes, MPI_BYTE, MPI_ANY_SOURCE, kAlarmTag,
                 communicator_, &alarmRequest_));
  return place;
}

void Messenger::work() {
  Patience patience;
  while (true) {
    std::unique_lock lock(mutex_);
    const auto hasNews = [this] { return isStopping_ || alarm_ || !submitted_.empty(); };
    if (underWay_.empty()) {
      changed_.wait(lock, hasNews);
    } else if (const auto sleep = patience.nextSleep(); sleep.count() > 0) {
      changed_.wait_for(lock, sleep, hasNews);
    }
    const std::optional<std::string> alarm = alarm_;
    const bool isStopping = isStopping_;
    lock.unlock();
    if (alarm) return sendAlarm(*alarm);
    if (isStopping) break;

    const bool hasStarted = startSubmitted();
    const auto began = Patience::Clock::now();
    if (deliverCompleted() || hasStarted) {
      patience.noteProgress();
    } else {
      checkAlarm();
      patience.notePoll(began);
      std::this_thread::yield();
    }
  }
  if (farewell_) leave(*farewell_);
}

bool Messenger::startSubmitted() {
  std::unique_lock lock(mutex_);
  if (submitted_.empty()) return false;
  auto next = submitted_.begin();
  underWay_.splice(underWay_.end(), submitted_);
  lock.unlock();
  for (; next != underWay_.end(); ++next) start(*next);
  return true;
}

// MPI counts in ints, so a long transfer is several messages, which MPI matches in order.
void Messenger::start(Transfer& transfer) {
  const auto must = [this](int status) { check(status, place_.rank); };
  for (size_t at = 0; at < transfer.size; at += mostBytes_) {
    char* const bytes = transfer.bytes + at;
    const int count = static_cast<int>(std::min(mostBytes_, transfer.size - at));
    MPI_Request* const request = &transfer.requests.emplace_back(MPI_REQUEST_NULL);
    if (transfer.kind == Transfer::Kind::send) {
      must(MPI_Isend(bytes, count, MPI_BYTE, transfer.peer, kDataTag, communicator_, request));
    } else if (transfer.kind == Transfer::Kind::receive) {
      must(MPI_Irecv(bytes, count, MPI_BYTE, transfer.peer, kDataTag, communicator_, request));
    } else if (transfer.kind == Transfer::Kind::broadcast) {
      must(MPI_Ibcast(bytes, count, MPI_BYTE, transfer.peer, communicator_, request));
    } else if (transfer.size * place_.size <= mostBytes_) {
      must(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, bytes, count, MPI_BYTE, communicator_,
                          request));
    } else {
      // An all-gather may pass all parts on as one message.
      for (int root = 0; root < place_.size; ++root) {
        must(MPI_Ibcast(bytes + root * transfer.size, count, MPI_BYTE, root, communicator_,
                        &transfer.requests.emplace_back(MPI_REQUEST_NULL)));
      }
    }
  }
}

bool Messenger::isDone(Transfer& transfer) {
  for (int done = 1; !transfer.requests.empty(); transfer.requests.pop_back()) {
    check(MPI_Test(&transfer.requests.back(), &done, MPI_STATUS_IGNORE), place_.rank);
    if (!done) return false;
  }
  return true;
}

bool Messenger::deliverCompleted() {
  const size_t before = underWay_.size();
  underWay_.remove_if([this](Transfer& transfer) {
    if (!isDone(transfer)) return false;
    tell([&](Listener& listener) { listener.completed(std::move(transfer)); });
    return true;
  });
  return underWay_.size() < before;
}

void Messenger::checkAlarm() {
  int isHeard = 0;
  check(MPI_Test(&alarmRequest_, &isHeard, MPI_STATUS_IGNORE), place_.rank);
  if (isHeard) throw std::runtime_error(heardAlarm_.c_str());
}

void Messenger::sendAlarm(const std::string& cause) {
  sentAlarm_ = cause.substr(0, kAlarmBytes - 1);
  Transfer& alarms = underWay_.emplace_back();
  for (int rank = 0; rank < place_.size; ++rank) {
    if (rank == place_.rank) continue;
    // A rank that cannot be reached must not keep the rest from hearing.
    MPI_Isend(sentAlarm_.data(), static_cast<int>(sentAlarm_.size()), MPI_BYTE, rank, kAlarmTag,
              communicator_, &alarms.requests.emplace_back(MPI_REQUEST_NULL));
  }
  const auto deadline = Patience::Clock::now() + kAlarmTime;
  pollUntil([&] { return isDone(alarms) || Patience::Clock::now() > deadline; });
}

void Messenger::leave(const std::string& farewell) {
  const size_t size = farewell.size();
  auto all = std::make_unique<char[]>(size * place_.size);
  Transfer& roll = underWay_.emplace_back(
      Transfer{0, Transfer::Kind::allGather, 0, size, all.get(), std::move(all), {}});
  for (int leaving = 0; leaving < place_.size;) {
    farewell.copy(roll.bytes + size * place_.rank, size);
    start(roll);
    pollUntil([&] {
      checkAlarm();
      return isDone(roll);
    });
    leaving = 0;
    for (int rank = 0; rank < place_.size; ++rank) {
      leaving += std::string_view(roll.bytes + size * rank, size) == farewell;
    }
  }
  MPI_Cancel(&alarmRequest_);
  MPI_Wait(&alarmRequest_, MPI_STATUS_IGNORE);
  MPI_Finalize();
}

}  // namespace localsgd::mpi
