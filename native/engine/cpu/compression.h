#pragma once

#include "../plan.h"
#include "host_store.h"

namespace localsgd {

// Replaces the `length` values by those that are sent, and returns the unit by which a receiver
// multiplies them. `values` must be padded with zeros to a multiple of kPadding.
float compress(const Kernels& kernels, const Compressor& compressor, RandomKey key, uint32_t node,
               float* values, size_t length, float* scratch);

// The floats of scratch that `compress` needs, which are never more than `length`.
size_t compressionScratch(const Compressor& compressor, size_t length);

// Encodes a slot and decodes it again, with no bytes in between. Each thread has its own.
class Compression {
 public:
  Compression(const HostStore& store, const Kernels& kernels);

  // `target` may be `source`. Its frozen parameters become 0, since they are never sent.
  void apply(const Compressor& compressor, uint32_t node, const float* source, float* target);

 private:
  // Calls visit(place in a slot, count, stride) on runs of trainable values, in their flat order.
  template <class Visit>
  void forEachTrainableRun(Visit visit) const;

  const HostStore& store_;
  const Kernels& kernels_;
  FloatBuffer values_;
  FloatBuffer scratch_;
};

}  // namespace localsgd
