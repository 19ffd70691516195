#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "../machine/float_buffer.h"

namespace localsgd {

// Memory for rows of unlike lengths. It never moves, since the rows point into it.
template <class Item>
class RowHeap {
 public:
  size_t used() const { return used_; }

  // Returns where the next row starts, with room for that many items.
  Item* roomFor(size_t items) {
    if (free_.size() < items) {
      // Blocks grow with the whole, so that few rows take little and many get huge pages.
      constexpr size_t kLeast = 1 << 10;
      const size_t size = std::max({2 * items, used_, kLeast});
      float* block = blocks_.emplace_back(1, size * sizeof(Item) / sizeof(float) + 1).data();
      free_ = {reinterpret_cast<Item*>(block), size};
    }
    return free_.data();
  }

  // The row at that place ends after so many items.
  void keep(size_t items) {
    free_ = free_.subspan(items);
    used_ += items;
  }

 private:
  std::vector<FloatBuffer> blocks_;
  std::span<Item> free_;
  size_t used_ = 0;
};

}  // namespace localsgd
