#include "engine_handle.h"

#include <algorithm>
#include <utility>

#include "arguments.h"
#include "model.h"
#include "sources.h"

namespace localsgd {
namespace {

StoreSpec readSpec(const Napi::Object& from) {
  StoreSpec spec{};
  spec.model = readModel(from);
  spec.loss = static_cast<Loss>(wholeNumber(from["loss"]));
  spec.rowCount = wholeNumber(from["rowCount"]);
  spec.isSparse = from["isSparse"].ToBoolean();
  spec.slotCount = wholeNumber(from["slotCount"]);
  if (from.Has("scalarCount")) spec.scalarCount = wholeNumber(from["scalarCount"]);
  if (const Napi::Value given = from["batchSize"]; !given.IsUndefined())
    spec.batchSize = wholeNumber(given);
  spec.shuffleKey = readKey(from["shuffleKey"]);
  spec.compressionKey = readKey(from["compressionKey"]);
  spec.noiseKey = readKey(from["noiseKey"]);
  const auto scales = viewOf<double>(from["errorScales"]);
  spec.errorScales.assign(scales.begin(), scales.end());
  if (const Napi::Value given = from["classWeights"]; !given.IsUndefined()) {
    const auto weights = viewOf<float>(given);
    spec.classWeights.assign(weights.begin(), weights.end());
  }
  if (const Napi::Value given = from["sources"]; !given.IsUndefined())
    spec.sources = readSources(given);
  const auto shards = viewOf<int32_t>(from["shards"]);
  require(shards.size() % 2 == 0, "shards come as pairs");
  spec.shards.reserve(shards.size() / 2);
  for (size_t i = 0; i < shards.size(); i += 2) {
    spec.shards.push_back({static_cast<uint32_t>(shards[i]), static_cast<uint32_t>(shards[i + 1])});
  }
  return spec;
}

Napi::Object toObject(Napi::Env env, const Outcome& outcome) {
  auto results = Napi::Float64Array::New(env, outcome.results.size());
  std::copy(outcome.results.begin(), outcome.results.end(), results.Data());
  auto object = Napi::Object::New(env);
  object["rounds"] = outcome.rounds;
  object["results"] = results;
  if (outcome.faultyNode) object["faultyNode"] = *outcome.faultyNode;
  if (!outcome.error.empty()) object["error"] = outcome.error;
  return object;
}

}  // namespace

Napi::Function EngineHandle::define(Napi::Env env) {
  return DefineClass(env, "Engine",
                     {InstanceMethod<&EngineHandle::writeRows>("writeRows"),
                      InstanceMethod<&EngineHandle::writeImages>("writeImages"),
                      InstanceMethod<&EngineHandle::writeBytes>("writeBytes"),
                      InstanceMethod<&EngineHandle::predict>("predict"),
                      InstanceMethod<&EngineHandle::rowsTrained>("rowsTrained"),
                      InstanceMethod<&EngineHandle::writeSparseRows>("writeSparseRows"),
                      InstanceMethod<&EngineHandle::listRows>("listRows"),
                      InstanceMethod<&EngineHandle::readSlots>("readSlots"),
                      InstanceMethod<&EngineHandle::writeSlots>("writeSlots"),
                      InstanceMethod<&EngineHandle::readScalars>("readScalars"),
                      InstanceMethod<&EngineHandle::readCounters>("readCounters"),
                      InstanceMethod<&EngineHandle::writeCounters>("writeCounters"),
                      InstanceMethod<&EngineHandle::submit>("submit"),
                      InstanceMethod<&EngineHandle::pause>("pause"),
                      InstanceMethod<&EngineHandle::keepAlive>("keepAlive"),
                      InstanceMethod<&EngineHandle::close>("close")});
}

EngineHandle::EngineHandle(const Napi::CallbackInfo& info) : ObjectWrap(info) {
  require(info[0].IsObject() && info[3].IsFunction(), "expected a spec and a listener");
  auto backend =
      openBackend(readSpec(info[0].As<Napi::Object>()), text(info[1]), wholeNumber(info[2]));

  channel_ = Channel::New(Env(), info[3].As<Napi::Function>(), "localsgd", 0, 1);
  channel_.Unref(Env());
  const auto send = [channel = channel_](Outcome outcome) {
    // A null outcome tells the JavaScript thread that memory ran out here.
    auto* sent = new (std::nothrow) Outcome(std::move(outcome));
    if (channel.NonBlockingCall(sent) != napi_ok) delete sent;
  };
  try {
    engine_ = std::make_unique<Engine>(std::move(backend), send);
  } catch (...) {
    channel_.Release();
    throw;
  }
  // Hooks run last to first, so the engine's thread is joined before the channel is torn down.
  napi_add_env_cleanup_hook(Env(), onEnvironmentExit, this);
  reportMemory();
}

// This is called again after each write, since sparse rows take their memory only as they are
// written, and after each read, since a plan may have grown the store.
void EngineHandle::reportMemory() {
  const int64_t bytes = engine_->idleStore().bytes();
  if (bytes == reportedBytes_) return;
  Napi::MemoryManagement::AdjustExternalMemory(Env(), bytes - std::exchange(reportedBytes_, bytes));
}

EngineHandle::~EngineHandle() { release(); }

// This runs on the JavaScript thread. `env` is null when the environment is going away.
void EngineHandle::deliver(Napi::Env env, Napi::Function listener, std::nullptr_t*,
                           Outcome* outcome) {
  const std::unique_ptr<Outcome> owned(outcome);
  if (env == nullptr) return;
  try {
    Outcome lost;
    lost.error = "out of memory";
    listener.Call({toObject(env, owned ? *owned : lost)});
  } catch (...) {
    // The listener never throws, so this is a worker being terminated, with nobody left to tell.
  }
}

void EngineHandle::writeRows(const Napi::CallbackInfo& info) {
  engine().idleStore().writeUnpadded(wholeNumber(info[0]), viewOf<float>(info[1]),
                                     viewOf<float>(info[2]));
  reportMemory();
}

void EngineHandle::writeImages(const Napi::CallbackInfo& info) {
  engine().idleStore().writeImages(wholeNumber(info[0]), viewOf<uint8_t>(info[1]),
                                   viewOf<float>(info[2]), viewOf<float>(info[3]));
  reportMemory();
}

void EngineHandle::writeBytes(const Napi::CallbackInfo& info) {
  engine().idleStore().writeBytes(wholeNumber(info[0]), viewOf<uint8_t>(info[1]),
                                  viewOf<float>(info[2]));
}

void EngineHandle::predict(const Napi::CallbackInfo& info) {
  engine().idleBackend().predict(wholeNumber(info[0]), viewOf<float>(info[1]));
}

Napi::Value EngineHandle::rowsTrained(const Napi::CallbackInfo&) {
  return Napi::Number::New(Env(), engine_ ? static_cast<double>(engine_->rowsTrained()) : 0);
}

void EngineHandle::writeSparseRows(const Napi::CallbackInfo& info) {
  engine().idleStore().writeSparseRows(wholeNumber(info[0]), viewOf<int32_t>(info[1]),
                                       viewOf<int32_t>(info[2]), viewOf<float>(info[3]),
                                       viewOf<float>(info[4]));
  reportMemory();
}

void EngineHandle::listRows(const Napi::CallbackInfo& info) {
  engine().idleStore().listRows(wholeNumber(info[0]), viewOf<int32_t>(info[1]),
                                viewOf<float>(info[2]));
}

void EngineHandle::readSlots(const Napi::CallbackInfo& info) {
  engine().idleStore().readSlots(wholeNumber(info[0]), viewOf<float>(info[1]));
  reportMemory();
}

void EngineHandle::writeSlots(const Napi::CallbackInfo& info) {
  engine().idleStore().writeSlots(wholeNumber(info[0]), viewOf<float>(info[1]));
}

void EngineHandle::readScalars(const Napi::CallbackInfo& info) {
  engine().idleStore().readScalars(wholeNumber(info[0]), viewOf<double>(info[1]));
  reportMemory();
}

void EngineHandle::readCounters(const Napi::CallbackInfo& info) {
  engine().idleStore().readCounters(viewOf<double>(info[0]));
}

void EngineHandle::writeCounters(const Napi::CallbackInfo& info) {
  engine().idleStore().writeCounters(viewOf<double>(info[0]));
}

void EngineHandle::submit(const Napi::CallbackInfo& info) {
  engine().submit(viewOf<int32_t>(info[0]), viewOf<double>(info[1]));
}

void EngineHandle::pause(const Napi::CallbackInfo&) {
  if (engine_) engine_->pause();
}

void EngineHandle::keepAlive(const Napi::CallbackInfo& info) {
  if (!engine_) return;
  if (info[0].ToBoolean()) {
    channel_.Ref(Env());
  } else {
    channel_.Unref(Env());
  }
}

void EngineHandle::close(const Napi::CallbackInfo&) { release(); }

Engine& EngineHandle::engine() {
  require(engine_ != nullptr, "the engine is closed");
  return *engine_;
}

void EngineHandle::onEnvironmentExit(void* handle) { static_cast<EngineHandle*>(handle)->stop(); }

void EngineHandle::stop() {
  engine_.reset();
  channel_.Release();
}

void EngineHandle::release() {
  if (!engine_) return;
  napi_remove_env_cleanup_hook(Env(), onEnvironmentExit, this);
  stop();
  int64_t remaining = 0;
  napi_adjust_external_memory(Env(), -reportedBytes_, &remaining);
}

}  // namespace localsgd
