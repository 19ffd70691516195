// The loops over a stage's uses are unrolled, so that each use's access is known at compile time.
#include "alias_check.h"

#include <algorithm>
#include <functional>

#include "require.h"

namespace localsgd {
namespace {

// A mark is the serial number of the first item that met a slot, with these two flags below it.
// Serial numbers start at 1 and rise from stage to stage, so earlier stages' marks do no harm.
constexpr uint32_t kWritten = 1, kNotInPlace = 2, kMarksPerItem = 4;

// The marks are cleared after this many items. With the limit on one stage, they fit in 32 bits.
constexpr size_t kItemsBetweenClears = 1 << 22;
constexpr size_t kMostItems = 1'000'000'000;
static_assert((kItemsBetweenClears + kMostItems + 1) * kMarksPerItem <= UINT32_MAX);

constexpr bool writes(Access access) {
  return access == Access::write || access == Access::writeInPlace;
}

constexpr bool isInPlace(Access access) {
  return access == Access::readInPlace || access == Access::writeInPlace;
}

// The values of an operand lie from `lowest` to `highest`.
struct Extent {
  uint32_t lowest;
  uint32_t highest;
  // This is false for a list that does not ascend, since only marks can tell if its values differ.
  bool areDistinct;

  bool overlaps(const Extent& other) const {
    return lowest <= other.highest && other.lowest <= highest;
  }
};

Extent extentOf(std::span<const int32_t> list) {
  if (std::adjacent_find(list.begin(), list.end(), std::greater_equal<>()) == list.end()) {
    return {static_cast<uint32_t>(list.front()), static_cast<uint32_t>(list.back()), true};
  }
  const auto [lowest, highest] = std::minmax_element(list.begin(), list.end());
  return {static_cast<uint32_t>(*lowest), static_cast<uint32_t>(*highest), false};
}

// `count` is not 0. `nodes` matters only to an operand that goes by node, and they must all differ.
inline Extent extentOf(const Operand& operand, uint32_t count, const Extent& nodes) {
  switch (operand.mode) {
    case Operand::kByNode:
      return {operand.value + nodes.lowest, operand.value + nodes.highest, true};
    case Operand::kByPosition:
      return {operand.value, operand.value + count - 1, true};
    case Operand::kListed:
      return extentOf({operand.list, count});
    default:
      return {operand.value, operand.value, count == 1};
  }
}

// Whether two uses are the same range, on which each node works in place.
inline bool areOneRange(const OperandUse& a, const OperandUse& b) {
  return isInPlace(a.access) && isInPlace(b.access) && a.slots.mode != Operand::kListed &&
         a.slots.mode == b.slots.mode && a.slots.value == b.slots.value;
}

// True proves that the operands do not conflict; false proves nothing.
template <size_t Size>
inline bool areApart(const std::array<OperandUse, Size>& uses, uint32_t count,
                     const Extent& nodes) {
  std::array<Extent, Size> extents{};
#pragma GCC unroll 8
  for (size_t i = 0; i < Size; ++i) {
    if (!uses[i].slots.isPresent()) continue;
    extents[i] = extentOf(uses[i].slots, count, nodes);
    if (writes(uses[i].access) && !extents[i].areDistinct) return false;
#pragma GCC unroll 8
    for (size_t j = 0; j < i; ++j) {
      const bool matters =
          uses[j].slots.isPresent() && (writes(uses[i].access) || writes(uses[j].access));
      if (matters && extents[i].overlaps(extents[j]) && !areOneRange(uses[i], uses[j]))
        return false;
    }
  }
  return true;
}

// Whether there are slots with which an item of these uses would conflict with itself.
template <size_t Size>
inline bool canConflictAlone(const std::array<ListUse, Size>& uses) {
  bool anyWrites = false, areAllInPlace = true;
  for (const ListUse& use : uses) {
    anyWrites |= writes(use.access);
    areAllInPlace &= isInPlace(use.access);
  }
  return anyWrites && !areAllInPlace;
}

}  // namespace

// Marks the nodes, the slots or the scalars of one stage, to which the marks from `firstMark` on
// belong.
struct AliasCheck::Marker {
  uint32_t* marks;
  uint32_t firstMark;
  bool areScalars = false;

  void markNode(uint32_t node) const {
    require(marks[node] < firstMark, "a stage names a node twice");
    marks[node] = firstMark;
  }

  // Items must come in order, so that a slot's first item is done before any other meets it.
  void markSlot(uint32_t slot, uint32_t item, Access access) const {
    const uint32_t own = firstMark + item * kMarksPerItem;
    const uint32_t flags = (writes(access) ? kWritten : 0) | (isInPlace(access) ? 0 : kNotInPlace);
    uint32_t& mark = marks[slot];
    if (mark < firstMark) {
      mark = own | flags;
    } else if (mark < own) {
      require(!((mark | flags) & kWritten),
              areScalars ? "a stage writes a scalar that another of its items uses"
                         : "a stage writes a slot that another of its items uses");
    } else {
      mark |= flags;
      require(!(mark & kWritten && mark & kNotInPlace), areScalars
                                                            ? "a stage uses one scalar in two roles"
                                                            : "a stage uses one slot in two roles");
    }
  }
};

AliasCheck::Marker AliasCheck::beginMarking(size_t items, size_t indices) {
  require(items <= kMostItems, "a stage has too many items");
  if (itemsSoFar_ > kItemsBetweenClears) {
    marks_.clear();
    itemsSoFar_ = 0;
  }
  if (marks_.size() < indices) marks_.resize(indices);
  const uint32_t firstMark = (itemsSoFar_ + 1) * kMarksPerItem;
  itemsSoFar_ += items;
  return {marks_.data(), firstMark};
}

template <class NodeStage>
void AliasCheck::checkNodes(const NodeStage& stage, const StoreSpec& spec) {
  const uint32_t count = stage.nodeCount;
  if (count == 0) return;
  const Extent nodes = extentOf(stage.nodes, count, {});
  if (!nodes.areDistinct) {
    const Marker marker = beginMarking(1, spec.shards.size());
    for (uint32_t i = 0; i < count; ++i) marker.markNode(stage.nodes.at(i, 0));
  }
  if constexpr (std::tuple_size_v < decltype(stage.uses()) >> 0) {
    if (!areApart(stage.uses(), count, nodes))
      markOperands(stage, stage.uses(), spec.slotCount, false);
  }
  if constexpr (requires { stage.scalarUses(); }) {
    if (!areApart(stage.scalarUses(), count, nodes))
      markOperands(stage, stage.scalarUses(), spec.scalarCount, true);
  }
}

template <class NodeStage, size_t Size>
void AliasCheck::markOperands(const NodeStage& stage, const std::array<OperandUse, Size>& uses,
                              size_t indices, bool areScalars) {
  Marker marker = beginMarking(stage.nodeCount, indices);
  marker.areScalars = areScalars;
  for (uint32_t i = 0; i < stage.nodeCount; ++i) {
    const uint32_t node = stage.nodes.at(i, 0);
    for (const OperandUse& use : uses) {
      if (use.slots.isPresent()) marker.markSlot(use.slots.at(i, node), i, use.access);
    }
  }
}

template <class ListStage>
void AliasCheck::checkLists(const ListStage& stage, const Storage& store) {
  const size_t count = stage.itemCount();
  if (count == 0 || (count == 1 && !canConflictAlone(stage.uses(0)))) return;
  const Marker marker = beginMarking(count, store.spec().slotCount);
  // Dividing each address by the slot size would cost more than the rest of the check.
  const double slotsPerFloat = 1.0 / store.slotSize();
  const float* const first = store.slot(0);
  for (size_t item = 0; item < count; ++item) {
    const auto uses = stage.uses(item);
#pragma GCC unroll 8
    for (const ListUse& use : uses) {
      for (const float* slot : use.slots) {
        if (!slot) continue;
        const auto index = static_cast<uint32_t>((slot - first) * slotsPerFloat + 0.5);
        marker.markSlot(index, item, use.access);
      }
    }
  }
}

void AliasCheck::check(const Stage& stage, const Storage& store) {
  std::visit(
      [&](const auto& each) {
        if constexpr (requires { each.nodes; }) {
          checkNodes(each, store.spec());
        } else {
          checkLists(each, store);
        }
      },
      stage);
}

}  // namespace localsgd
