#include "device_executor.cuh"

namespace localsgd::cuda {

std::unique_ptr<Backend> openDevice(StoreSpec spec, bool onlyTiles) {
  return std::make_unique<DeviceExecutor>(std::move(spec), onlyTiles);
}

DeviceExecutor::DeviceExecutor(StoreSpec spec, bool onlyTiles)
    : store_(std::move(spec), stream_), onlyTiles_(onlyTiles) {
  faultBuffer_.reserve(sizeof fault_);
  guard_.word = faultBuffer_.as<FaultGuard::Word>();
  stream_.fill(guard_.word, 0xff, sizeof fault_);
  stream_.synchronize();
}

Outcome DeviceExecutor::run(const Plan& plan, const std::function<bool()>& shouldPause) {
  Outcome outcome;
  try {
    if (fault_ == FaultGuard::kNone) runInto(outcome, plan, shouldPause);
  } catch (...) {
    // What is still queued refers to the plan and the outcome.
    stream_.drain();
    throw;
  }
  if (fault_ != FaultGuard::kNone) outcome.faultyNode = FaultGuard::nodeOf(fault_);
  return outcome;
}

void DeviceExecutor::runInto(Outcome& outcome, const Plan& plan,
                             const std::function<bool()>& shouldPause) {
  program_.load(plan, store_, stream_);
  const std::vector<Instruction>& instructions = program_.instructions();
  const size_t resultBytes = sizeof(double) * instructions.back().firstResult;
  resultBuffer_.reserve(resultBytes);
  stream_.fill(resultBuffer_.as<double>(), 0, resultBytes);
  clockResults_.clear();
  const std::chrono::duration<double> started = std::chrono::steady_clock::now() - plan.madeAt;
  stream_.recordEvent(0);

  const size_t launched = launchAll(shouldPause);
  waitAndReadFault();
  const bool isFaulty = fault_ != FaultGuard::kNone;
  const Instruction& end = instructions[isFaulty ? FaultGuard::stageOf(fault_) : launched];
  outcome.rounds = end.roundsBegun - (isFaulty && end.roundsBegun > 0);
  outcome.results.resize(end.firstResult);
  stream_.copy(outcome.results.data(), resultBuffer_.as<double>(),
               sizeof(double) * end.firstResult);
  stream_.synchronize();
  for (size_t i = 0; i < clockResults_.size() && clockResults_[i] < end.firstResult; ++i) {
    outcome.results[clockResults_[i]] = started.count() + stream_.secondsBetween(0, i + 1);
  }
}

size_t DeviceExecutor::launchAll(const std::function<bool()>& shouldPause) {
  const std::vector<Instruction>& instructions = program_.instructions();
  for (guard_.stage = 0; guard_.stage + 1 < instructions.size() && !isAbandoned(); ++guard_.stage) {
    const Instruction& next = instructions[guard_.stage];
    if (std::holds_alternative<RoundStage>(next.stage) && shouldPause()) break;
    results_ = resultBuffer_.as<double>() + next.firstResult;
    std::visit([this](const auto& stage) { execute(stage); }, next.stage);
  }
  return guard_.stage;
}

void DeviceExecutor::execute(const ClockStage&) {
  clockResults_.push_back(program_.instructions()[guard_.stage].firstResult);
  stream_.recordEvent(clockResults_.size());
}

void* DeviceExecutor::scratch(size_t bytes) {
  if (bytes > scratch_.bytes()) {
    stream_.synchronize();
    scratch_.reserve(bytes);
  }
  return scratch_.as<void>();
}

void DeviceExecutor::throttle(double launches, double multiplyAdds) {
  queuedSeconds_ += launches * kLaunchSeconds +
                    multiplyAdds * kMultiplyAddSeconds / stream_.device().multiprocessors;
  if (queuedSeconds_ >= kMostQueuedSeconds) waitAndReadFault();
}

void DeviceExecutor::waitAndReadFault() {
  stream_.copy(&fault_, guard_.word, sizeof fault_);
  stream_.synchronize();
  queuedSeconds_ = 0;
}

}  // namespace localsgd::cuda
