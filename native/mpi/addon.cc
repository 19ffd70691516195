// The MPI addon's exports; see MpiAddon in ts/cluster/mpi/addon.ts. Loading it starts nothing.
#include <napi.h>

#include <algorithm>
#include <unordered_map>
#include <variant>

#include "../binding/arguments.h"
#include "progress_thread.h"

namespace localsgd::mpi {
namespace {

using Event = std::variant<RankInfo, Transfer, std::string>;

// The view lasts only until JavaScript runs again.
std::span<char> bytesOf(const Napi::Value& value) {
  require(value.IsTypedArray(), "expected a typed array");
  void* data = nullptr;
  napi_get_typedarray_info(value.Env(), value, nullptr, nullptr, &data, nullptr, nullptr);
  return {static_cast<char*>(data), value.As<Napi::TypedArray>().ByteLength()};
}

bool isShared(const Napi::Value& typedArray) {
  napi_value buffer = nullptr;
  napi_get_typedarray_info(typedArray.Env(), typedArray, nullptr, nullptr, nullptr, &buffer,
                           nullptr);
  return !Napi::Value(typedArray.Env(), buffer).IsArrayBuffer();
}

class Addon : public Napi::Addon<Addon> {
 public:
  Addon(Napi::Env, Napi::Object exports) {
    DefineAddon(
        exports,
        {InstanceMethod("library", &Addon::library), InstanceMethod("join", &Addon::join),
         InstanceMethod("submit", &Addon::submit), InstanceMethod("keepAlive", &Addon::keepAlive),
         InstanceMethod("raiseAlarm", &Addon::raiseAlarm), InstanceMethod("stop", &Addon::stop)});
  }

 private:
  // This runs on the JavaScript thread. `env` is null when the environment is going away.
  static void deliver(Napi::Env env, Napi::Function listener, Addon* addon, Event* event) {
    const std::unique_ptr<Event> owned(event);
    if (env == nullptr) return;
    listener.Call({std::visit([&](auto& each) { return addon->accept(env, each); }, *owned)});
  }
  using Channel = Napi::TypedThreadSafeFunction<Addon, Event, deliver>;

  // The standard allows this one call before MPI_Init, on any thread.
  Napi::Value library(const Napi::CallbackInfo& info) {
    char name[MPI_MAX_LIBRARY_VERSION_STRING] = {};
    int length = 0;
    MPI_Get_library_version(name, &length);
    return Napi::String::New(info.Env(), name);
  }

  void join(const Napi::CallbackInfo& info) {
    const uint32_t mostBytes = wholeNumber(info[0]);
    const Watchdog::Seconds timeout(wholeNumber(info[1]));
    require(!hasJoined_ && mostBytes > 0 && info[2].IsFunction(), "expected to join once");
    hasJoined_ = true;
    channel_ = Channel::New(info.Env(), info[2].As<Napi::Function>(), "localsgd-mpi", 0, 1, this);
    const auto send = [channel = channel_](auto happened) {
      auto* event = new Event(std::move(happened));
      if (channel.NonBlockingCall(event) != napi_ok) delete event;
    };
    progress_ = std::make_unique<ProgressThread>(mostBytes, timeout, Listener{send, send, send});
    // Hooks run last to first, so the thread is stopped before the channel is torn down.
    info.Env().AddCleanupHook([this] {
      if (progress_) ProgressThread::stop(std::move(progress_), std::nullopt);
      held_.clear();
    });
  }

  // The arguments are an id, a kind, a peer, what to send and where to receive. Either of the last
  // two may be undefined.
  void submit(const Napi::CallbackInfo& info) {
    using Kind = Transfer::Kind;
    require(progress_ && rankInfo_.size > 0, "MPI is not running");
    const uint32_t id = wholeNumber(info[0], UINT32_MAX);
    const auto kind = static_cast<Kind>(wholeNumber(info[1], static_cast<int>(Kind::allGather)));
    const int peer = wholeNumber(info[2], rankInfo_.size - 1);
    const bool sends = !info[3].IsUndefined(), receives = !info[4].IsUndefined();
    const std::span<char> given = bytesOf(sends ? info[3] : info[4]);
    const bool gathers = kind == Kind::allGather;
    const size_t total = given.size() * (gathers ? rankInfo_.size : 1);
    require(!receives || bytesOf(info[4]).size() == total, "expected room for all that arrives");
    const auto array = info[receives ? 4 : 3].As<Napi::Object>();
    Transfer transfer{id, kind, peer, given.size(), given.data(), nullptr, {}};
    // Only a shared buffer is safe from being detached or shrunk while MPI uses it, so MPI gets a
    // copy of any other.
    if (gathers || !isShared(array) || (sends && receives)) {
      transfer.owned.reset(transfer.bytes = new char[total]);
      char* const own = transfer.bytes + (gathers ? given.size() * rankInfo_.rank : 0);
      if (sends) std::copy(given.begin(), given.end(), own);
    }
    if (receives || !transfer.owned) held_[id] = {Napi::Persistent(array), total};
    progress_->submit(std::move(transfer));
  }

  void keepAlive(const Napi::CallbackInfo& info) {
    require(hasJoined_, "MPI is not running");
    if (info[0].ToBoolean()) {
      channel_.Ref(info.Env());
    } else {
      channel_.Unref(info.Env());
    }
  }

  void raiseAlarm(const Napi::CallbackInfo& info) {
    if (progress_) progress_->raiseAlarm(text(info[0]));
  }

  void stop(const Napi::CallbackInfo& info) {
    std::optional<std::string> farewell;
    if (!info[0].IsUndefined()) {
      const std::span<char> bytes = bytesOf(info[0]);
      farewell.emplace(bytes.begin(), bytes.end());
    }
    if (progress_) ProgressThread::stop(std::move(progress_), std::move(farewell));
  }

  Napi::Value accept(Napi::Env env, const RankInfo& rankInfo) {
    rankInfo_ = rankInfo;
    auto object = Napi::Object::New(env);
    object["rank"] = rankInfo.rank;
    object["size"] = rankInfo.size;
    object["host"] = rankInfo.host;
    return object;
  }

  Napi::Value accept(Napi::Env env, const Transfer& transfer) {
    if (const auto found = held_.extract(transfer.id); found && transfer.owned) {
      const std::span<char> into = bytesOf(found.mapped().array.Value());
      std::copy_n(transfer.bytes, std::min(into.size(), found.mapped().size), into.data());
    }
    return Napi::Number::New(env, transfer.id);
  }

  Napi::Value accept(Napi::Env env, const std::string& cause) {
    return Napi::String::New(env, cause);
  }

  struct HeldArray {
    Napi::ObjectReference array;
    size_t size;
  };

  bool hasJoined_ = false;
  Channel channel_;
  RankInfo rankInfo_{};
  std::unique_ptr<ProgressThread> progress_;
  std::unordered_map<uint32_t, HeldArray> held_;
};

}  // namespace

NODE_API_ADDON(Addon)

}  // namespace localsgd::mpi
