#include "engine.h"

#include "require.h"

namespace localsgd {

Engine::Engine(std::unique_ptr<Backend> backend, Listener listener)
    : backend_(std::move(backend)), listener_(std::move(listener)), thread_(&Engine::serve, this) {}

Engine::~Engine() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  backend_->cancel();
  changed_.notify_one();
  thread_.join();
}

Backend& Engine::idleBackend() {
  require(finished_ == submitted_, "the engine is busy");
  return *backend_;
}

void Engine::submit(std::span<const int32_t> words, std::span<const double> numbers) {
  Plan plan{{words.begin(), words.end()},
            {numbers.begin(), numbers.end()},
            std::chrono::steady_clock::now()};
  {
    std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(plan));
  }
  ++submitted_;
  changed_.notify_one();
}

void Engine::serve() noexcept {
  backend_->prepare();
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    const Plan plan = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    Outcome outcome = runGuarded(plan, finished_ + 1);
    ++finished_;
    listener_(std::move(outcome));
    lock.lock();
  }
}

Outcome Engine::runGuarded(const Plan& plan, uint64_t ticket) {
  Outcome failed;
  try {
    return backend_->run(plan, [&] { return ticket <= pausedThrough_; });
  } catch (const std::bad_alloc&) {
    // This text fits in the string itself, so setting it allocates nothing.
    failed.error = "out of memory";
  } catch (const std::exception& problem) {
    failed.error = problem.what();
  }
  return failed;
}

}  // namespace localsgd
