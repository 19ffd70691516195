#include "crews.h"

#include <algorithm>
#include <thread>

#include "spin.h"

namespace localsgd {
namespace {

// Nobody wakes a waiter, since that would cost a system call in every task. It gives its core to
// any thread that wants it, and after a long wait it naps between looks.
template <class Condition>
void waitUntil(Condition condition) {
  using namespace std::chrono_literals;
  if (spinUntil(condition)) return;
  const auto start = std::chrono::steady_clock::now();
  while (!condition()) {
    if (std::chrono::steady_clock::now() - start < 5ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(100us);
    }
  }
}

}  // namespace

Crews::Crews(int workers) : workers_(workers), crews_(new Led[workers]) {
  for (int worker = 0; worker < workers; ++worker) static_cast<Crew&>(crews_[worker]) = {1, share};
}

Crew& Crews::open(int worker, int seats) {
  const std::lock_guard lock(mutex_);
  crews_[worker].room = std::min(seats, kMostSeats);
  return crews_[worker];
}

void Crews::close(int worker) {
  const std::lock_guard lock(mutex_);
  Led& crew = crews_[worker];
  crew.room = 0;
  __atomic_store_n(&crew.size, 1, __ATOMIC_RELAXED);
  ++crew.term;
}

void Crews::help(const Scratch& own) {
  while (true) {
    std::unique_lock lock(mutex_);
    Led* smallest = nullptr;
    for (Led* crew = crews_.get(); crew < crews_.get() + workers_; ++crew) {
      if (crew->size < crew->room && (!smallest || crew->size < smallest->size)) smallest = crew;
    }
    if (!smallest) return;
    const int index = __atomic_fetch_add(&smallest->size, 1, __ATOMIC_RELAXED);
    const uint64_t term = smallest->term;
    lock.unlock();

    Seat& seat = smallest->seats[index];
    while (smallest->term == term) {
      waitUntil([&] { return seat.state == kOffered || smallest->term != term; });
      State offered = kOffered;
      if (!seat.state.compare_exchange_strong(offered, kTaken)) continue;
      seat.task.run(seat.task.context, index, seat.task.parts, own);
      seat.state.store(kEmpty, std::memory_order_release);
    }
  }
}

void Crews::share(Crew& crew, const Task& task, const Scratch& own) {
  Seat* const seats = static_cast<Led&>(crew).seats;
  for (int part = 1; part < task.parts; ++part) {
    seats[part].task = task;
    seats[part].state.store(kOffered, std::memory_order_release);
  }
  task.run(task.context, 0, task.parts, own);
  for (int part = 1; part < task.parts; ++part) {
    State offered = kOffered;
    if (seats[part].state == kOffered && seats[part].state.compare_exchange_strong(offered, kEmpty))
      task.run(task.context, part, task.parts, own);
  }
  for (int part = 1; part < task.parts; ++part)
    waitUntil([&] { return seats[part].state == kEmpty; });
}

}  // namespace localsgd
