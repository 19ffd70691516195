// The exports that read and prepare rows; ts/data declares them. They work on the caller's own
// arrays, and block, so no JavaScript can move or free an array meanwhile.
#pragma once

#include <napi.h>

#include "../engine/machine/thread_pool.h"
#include "../kernels/kernels.h"

namespace localsgd::binding {

Napi::Value countLines(const Napi::CallbackInfo& info);
Napi::Value sumColumns(const Napi::CallbackInfo& info, const Kernels& kernels);
// The last argument of these two is the count of the pool's threads.
Napi::Value takeNumberLines(const Napi::CallbackInfo& info, ThreadPool& pool);
Napi::Value scaleRows(const Napi::CallbackInfo& info, ThreadPool& pool);

}  // namespace localsgd::binding
