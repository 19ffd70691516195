#pragma once

#include "../plan.h"
#include "host_store.h"

namespace localsgd {

// Leaves the `length` values as they are sent, and returns the factor by which a receiver
// multiplies them. Both buffers need room for padding, and `values` must hold zeros there.
float compress(const Kernels& kernels, const Compressor& compressor, RandomKey key, uint32_t node,
               float* values, size_t length, float* scratch);

// The floats of scratch that `compress` needs, which are never more than `length`.
size_t compressionScratch(const Compressor& compressor, size_t length);

// Encodes a slot and decodes it again, with no bytes in between. One for each thread.
class Compression {
 public:
  Compression(const HostStore& store, const Kernels& kernels);

  // `target` may be `source`. Its frozen parameters become 0, since they are never sent.
  void apply(const Compressor& compressor, uint32_t node, const float* source, float* target);

 private:
  // Calls visit(place in a slot, length, step) over the trainable values, in their unpadded order.
  template <class Visit>
  void forEachTrainableRun(Visit visit) const;

  const HostStore& store_;
  const Kernels& kernels_;
  FloatBuffer values_;
  FloatBuffer scratch_;
};

}  // namespace localsgd
