#pragma once

#include <napi.h>

#include <memory>

#include "../engine/engine.h"

namespace localsgd {

// Each addon defines this for its own processor. The CPU's takes an instruction set and a count
// of threads, and the GPU's a precision and the process's rank on its machine.
std::unique_ptr<Backend> openBackend(StoreSpec spec, const std::string& kernels, int threadsOrRank);

// An Engine as a JavaScript object; see NativeEngine in ts/backend/addon.ts.
class EngineHandle : public Napi::ObjectWrap<EngineHandle> {
 public:
  static Napi::Function define(Napi::Env env);

  explicit EngineHandle(const Napi::CallbackInfo& info);
  ~EngineHandle() override;

 private:
  static void deliver(Napi::Env env, Napi::Function listener, std::nullptr_t*, Outcome* outcome);
  using Channel = Napi::TypedThreadSafeFunction<std::nullptr_t, Outcome, deliver>;

  void writeRows(const Napi::CallbackInfo& info);
  void writeImages(const Napi::CallbackInfo& info);
  void writeBytes(const Napi::CallbackInfo& info);
  void predict(const Napi::CallbackInfo& info);
  Napi::Value rowsTrained(const Napi::CallbackInfo& info);
  void writeSparseRows(const Napi::CallbackInfo& info);
  void listRows(const Napi::CallbackInfo& info);
  void readSlots(const Napi::CallbackInfo& info);
  void writeSlots(const Napi::CallbackInfo& info);
  void readScalars(const Napi::CallbackInfo& info);
  void readCounters(const Napi::CallbackInfo& info);
  void writeCounters(const Napi::CallbackInfo& info);
  void submit(const Napi::CallbackInfo& info);
  void pause(const Napi::CallbackInfo& info);
  void keepAlive(const Napi::CallbackInfo& info);
  void close(const Napi::CallbackInfo& info);

  Engine& engine();
  void reportMemory();
  static void onEnvironmentExit(void* handle);
  void stop();
  void release();

  std::unique_ptr<Engine> engine_;
  Channel channel_;
  int64_t reportedBytes_ = 0;
};

}  // namespace localsgd
