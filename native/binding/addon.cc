// The addon's exports; see Addon in ts/backend/addon.ts. All state is per environment, so any
// number of worker threads can load it.
#include <napi.h>

#include <algorithm>

#include "../engine/compressors.h"
#include "../engine/cpu/averaging.h"
#include "../engine/cpu/compression.h"
#include "../engine/cpu/executor.h"
#include "../engine/cpu/stepping.h"
#include "../engine/machine/dispatch.h"
#include "arguments.h"
#include "engine_handle.h"
#include "model.h"
#include "rows.h"

namespace localsgd {
namespace {

class Addon : public Napi::Addon<Addon> {
 public:
  Addon(Napi::Env env, Napi::Object exports) {
    auto names = Napi::Array::New(env);
    for (const Kernels* kernels : supportedKernels()) names[names.Length()] = kernels->name;
    DefineAddon(exports,
                {InstanceValue("instructionSets", names),
                 InstanceValue("Engine", EngineHandle::define(env)),
                 InstanceValue("layOut", Napi::Function::New<layOut>(env)),
                 InstanceMethod("combine", &Addon::combine), InstanceMethod("step", &Addon::step),
                 InstanceMethod("compress", &Addon::compress),
                 InstanceValue("countLines", Napi::Function::New<binding::countLines>(env)),
                 InstanceMethod("shuffle", &Addon::shuffle),
                 InstanceMethod("sumColumns", &Addon::sumColumns),
                 InstanceMethod("takeNumberLines", &Addon::withPool<binding::takeNumberLines>),
                 InstanceMethod("scaleRows", &Addon::withPool<binding::scaleRows>)});
  }

 private:
  // These three work on the caller's own arrays. They block, so no JavaScript can move or free an
  // array meanwhile.
  void combine(const Napi::CallbackInfo& info) {
    const auto vectors = itemsOf(info[0]);
    const auto coefficients = viewOf<double>(info[1]);
    const auto out = viewOf<float>(info[2]);
    require(coefficients.size() == vectors.size(), "expected a coefficient for each vector");
    std::vector<const float*> sources;
    for (const Napi::Value& vector : vectors) {
      const auto source = viewOf<float>(vector);
      require(source.size() == out.size(), "vectors differ in length");
      sources.push_back(source.data());
    }
    float* const target = out.data();
    combineByRange(kernels(text(info[3])), pool(wholeNumber(info[4])),
                   {sources.data(), coefficients.data(), sources.size(), &target, 1}, out.size());
  }

  Napi::Value step(const Napi::CallbackInfo& info) {
    const auto weights = viewOf<float>(info[0]);
    const auto beside = [&](size_t argument) -> float* {
      if (info[argument].IsUndefined()) return nullptr;
      const auto vector = viewOf<float>(info[argument]);
      require(vector.size() == weights.size(), "vectors differ in length");
      return vector.data();
    };
    const auto numbers = viewOf<double>(info[6]);
    require(numbers.size() == 10 && numbers[9] >= 0 && numbers[9] <= 0x1p53, "bad settings");
    const Optimizer optimizer{numbers[0] != 0 ? OptimizerKind::adamw : OptimizerKind::sgd,
                              numbers[1] != 0,
                              numbers[2],
                              numbers[3],
                              numbers[4],
                              numbers[5],
                              numbers[6],
                              numbers[7]};
    const TrainState state{weights.data(), beside(2),
                           beside(3),      static_cast<uint64_t>(numbers[9]),
                           beside(4),      static_cast<float>(numbers[8]),
                           beside(5)};
    const float* gradient = beside(1);
    const bool hasMoments = state.firstMoment && state.secondMoment;
    require(weights.empty() || (gradient && (optimizer.kind == OptimizerKind::sgd || hasMoments)),
            "a vector is missing");
    return Napi::Boolean::New(
        info.Env(), stepByRange(kernels(text(info[7])), pool(wholeNumber(info[8])), optimizer,
                                state, gradient, weights.size()));
  }

  Napi::Value compress(const Napi::CallbackInfo& info) {
    const RandomKey key = readKey(info[5]);
    require(info[4].IsNumber(), "expected a divisor");
    Compressor compressor{};
    compressor.kind = static_cast<CompressorKind>(wholeNumber(info[2]));
    compressor.amount = wholeNumber(info[3]);
    compressor.divisor = info[4].As<Napi::Number>();
    compressor.round = wholeNumber(info[7]);
    const auto values = viewOf<float>(info[0]);
    const size_t length = wholeNumber(info[1]);
    require(isValid(compressor), "unknown compressor");
    require(values.size() == padded(length), "expected padded values");
    const FloatBuffer scratch(1, compressionScratch(compressor, length));
    return Napi::Number::New(info.Env(), localsgd::compress(kernels(text(info[8])), compressor, key,
                                                            wholeNumber(info[6]), values.data(),
                                                            length, scratch.data()));
  }

  // Fills the array as shuffledRange of ts/random/shuffle.ts does.
  void shuffle(const Napi::CallbackInfo& info) {
    const RandomKey key = readKey(info[0]);
    const auto order = viewOf<int32_t>(info[1]);
    require(order.size() <= 1 << 30, "too many rows");
    const Stream stream{key, 0, 0, static_cast<uint32_t>(order.size()), 0};
    alignas(64) uint32_t found[kWindowPitch];
    for (size_t first = 0; first < order.size(); first += kWindowRows) {
      const int count = static_cast<int>(std::min<size_t>(order.size() - first, kWindowRows));
      fastest_.shuffle(stream, first, count, found);
      std::copy_n(found, count, &order[first]);
    }
  }

  Napi::Value sumColumns(const Napi::CallbackInfo& info) {
    return binding::sumColumns(info, fastest_);
  }

  template <auto Function>
  Napi::Value withPool(const Napi::CallbackInfo& info) {
    return Function(info, pool(wholeNumber(info[info.Length() - 1])));
  }

  // The answer is kept between calls, since asking the processor takes microseconds under a
  // hypervisor.
  const Kernels& kernels(const std::string& name) {
    if (!kernels_ || name != kernels_->name) kernels_ = &kernelsNamed(name);
    return *kernels_;
  }

  ThreadPool& pool(int threads) {
    if (!pool_ || pool_->threads() != threads) pool_ = std::make_unique<ThreadPool>(threads);
    return *pool_;
  }

  const Kernels& fastest_ = *supportedKernels().front();
  const Kernels* kernels_ = nullptr;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace

const PlanOperation kPlanOperation = baseline::planOperation;

std::unique_ptr<Backend> openBackend(StoreSpec spec, const std::string& kernels, int threads) {
  return std::make_unique<Executor>(std::move(spec), kernelsNamed(kernels), threads);
}

NODE_API_ADDON(Addon)

}  // namespace localsgd
