#include "alias_check.h"

#include <algorithm>
#include <functional>

namespace localsgd {
namespace {

// The marks are cleared after this many items. With the limit on one stage, they fit in 32 bits.
constexpr size_t kItemsBetweenClears = 1 << 22;
constexpr size_t kMostItems = 1'000'000'000;

}  // namespace

AliasCheck::Extent AliasCheck::extentOf(std::span<const int32_t> list) {
  if (std::adjacent_find(list.begin(), list.end(), std::greater_equal<>()) == list.end()) {
    return {static_cast<uint32_t>(list.front()), static_cast<uint32_t>(list.back()), true};
  }
  const auto [lowest, highest] = std::minmax_element(list.begin(), list.end());
  return {static_cast<uint32_t>(*lowest), static_cast<uint32_t>(*highest), false};
}

AliasCheck::Marker AliasCheck::beginMarking(size_t items, size_t indices) {
  static_assert((kItemsBetweenClears + kMostItems) * kMarksPerItem <= UINT32_MAX);
  require(items <= kMostItems, "a stage has too many items");
  if (nextMark_ > kItemsBetweenClears * kMarksPerItem) {
    marks_.clear();
    nextMark_ = kMarksPerItem;
  }
  if (marks_.size() < indices) marks_.resize(indices);
  const Marker marker{marks_.data(), nextMark_};
  nextMark_ += items * kMarksPerItem;
  return marker;
}

void AliasCheck::markNodes(uint32_t count, const Operand& nodes, const Storage& store) {
  const auto [marks, firstMark] = beginMarking(1, store.spec().shards.size());
  for (uint32_t position = 0; position < count; ++position) {
    uint32_t& mark = marks[nodes.at(position, 0)];
    require(mark < firstMark, "a stage names a node twice");
    mark = firstMark;
  }
}

void AliasCheck::markOperands(uint32_t count, const Operand& nodes,
                              std::span<const OperandUse> uses, const Storage& store) {
  const Marker marker = beginMarking(count, store.spec().slotCount);
  for (uint32_t position = 0; position < count; ++position) {
    const uint32_t node = nodes.at(position, 0);
    for (const OperandUse& use : uses) {
      if (use.slots.isPresent())
        marker.markSlot(use.slots.at(position, node), position, use.access);
    }
  }
}

}  // namespace localsgd
