#pragma once

#include <span>
#include <vector>

#include "require.h"
#include "stages.h"
#include "storage.h"

namespace localsgd {

// Refuses a stage whose result would depend on the order in which its items, or the parts of one
// item, are run. It goes only by the uses that the stage declares, and throws if
//
// - a node appears twice,
// - one item writes a slot that another reads or writes, or
// - an item writes a slot that it names more than once, unless all those uses are in place.
//
// Most stages of nodes pass by the ranges of their operands alone. For the rest it marks each slot
// as it meets it. The marks take four bytes a slot, so a backend keeps one check for all its plans.
class AliasCheck {
 public:
  // The stage's nodes and slots must be known to lie within the store.
  template <class AnyStage>
  void check(const AnyStage& stage, const Storage& store) {
    if constexpr (requires { stage.nodes; }) {
      checkNodes(stage.nodeCount, stage.nodes, stage.uses(), store);
    } else {
      checkItems(stage, store);
    }
  }

 private:
  // A mark is the serial number of the first item that met a slot, with these two flags below it.
  // Serial numbers rise from stage to stage, so earlier stages' marks need no clearing.
  static constexpr uint32_t kWritten = 1, kNotInPlace = 2, kMarksPerItem = 4;

  // Marks the slots of one stage, to which the marks from `firstMark` on belong.
  struct Marker {
    uint32_t* marks;
    uint32_t firstMark;

    // Items must come in order, so that a slot's first item is done before any other meets it.
    void markSlot(size_t slot, uint32_t item, Access access) const {
      const uint32_t own = firstMark + item * kMarksPerItem;
      const uint32_t flags =
          (writes(access) ? kWritten : 0) | (isInPlace(access) ? 0 : kNotInPlace);
      uint32_t& mark = marks[slot];
      if (mark < firstMark) {
        mark = own | flags;
      } else if (mark < own) {
        require(!((mark | flags) & kWritten),
                "a stage writes a slot that another of its items uses");
      } else {
        mark |= flags;
        require(!(mark & kWritten && mark & kNotInPlace), "a stage uses one slot in two roles");
      }
    }
  };

  // The values of an operand lie from `lowest` to `highest`.
  struct Extent {
    uint32_t lowest;
    uint32_t highest;
    // Values that do not ascend may still all differ, but only marks can tell.
    bool areDistinct;
  };

  // `count` is not 0. `nodes` matters only to an operand that goes by node.
  static Extent extentOf(const Operand& operand, uint32_t count, const Extent& nodes) {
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
  static Extent extentOf(std::span<const int32_t> list);

  // Whether two uses give each node one slot to work on in place.
  static bool areOneSlot(const OperandUse& a, const OperandUse& b) {
    return isInPlace(a.access) && isInPlace(b.access) && a.slots.mode != Operand::kListed &&
           a.slots.mode == b.slots.mode && a.slots.value == b.slots.value;
  }

  // True proves that the operands do not conflict; false proves nothing.
  template <size_t Size>
  static bool areApart(const std::array<OperandUse, Size>& uses, uint32_t count,
                       const Extent& nodes) {
    Extent extents[Size] = {};
#pragma GCC unroll 8
    for (size_t i = 0; i < Size; ++i) {
      if (!uses[i].slots.isPresent()) continue;
      extents[i] = extentOf(uses[i].slots, count, nodes);
      if (writes(uses[i].access) && !extents[i].areDistinct) return false;
#pragma GCC unroll 8
      for (size_t j = 0; j < i; ++j) {
        if (!uses[j].slots.isPresent() || !(writes(uses[i].access) || writes(uses[j].access)))
          continue;
        const bool overlap =
            extents[i].lowest <= extents[j].highest && extents[j].lowest <= extents[i].highest;
        if (overlap && !areOneSlot(uses[i], uses[j])) return false;
      }
    }
    return true;
  }

  template <size_t Size>
  void checkNodes(uint32_t count, const Operand& nodes, const std::array<OperandUse, Size>& uses,
                  const Storage& store) {
    if (count == 0) return;
    const Extent extent = extentOf(nodes, count, {});
    if (!extent.areDistinct) markNodes(count, nodes, store);
    if (!areApart(uses, count, extent)) markOperands(count, nodes, uses, store);
  }

  // Whether an item that is alone in its stage could conflict with itself, whatever its slots.
  template <size_t Size>
  static bool canConflictAlone(const std::array<ListUse, Size>& uses) {
    bool anyWrites = false, areAllInPlace = true;
    for (const ListUse& use : uses) {
      anyWrites |= writes(use.access);
      areAllInPlace &= isInPlace(use.access);
    }
    return anyWrites && !areAllInPlace;
  }

  template <class AnyStage>
  void checkItems(const AnyStage& stage, const Storage& store) {
    const size_t count = stage.itemCount();
    if (count == 0 || (count == 1 && !canConflictAlone(stage.uses(0)))) return;
    const Marker marker = beginMarking(count, store.spec().slotCount);
    // Dividing each address by the slot size would cost more than the rest of the check.
    const double slotsPerFloat = 1.0 / store.slotSize();
    const float* const first = store.slot(0);
    for (size_t item = 0; item < count; ++item) {
      const auto uses = stage.uses(item);
#pragma GCC unroll 8
      for (size_t i = 0; i < uses.size(); ++i) {
        for (const float* slot : uses[i].slots) {
          if (!slot) continue;
          const auto index = static_cast<int32_t>((slot - first) * slotsPerFloat + 0.5);
          marker.markSlot(index, item, uses[i].access);
        }
      }
    }
  }

  // Starts a stage of that many items, in which no index below `indices` is marked yet.
  Marker beginMarking(size_t items, size_t indices);
  void markNodes(uint32_t count, const Operand& nodes, const Storage& store);
  void markOperands(uint32_t count, const Operand& nodes, std::span<const OperandUse> uses,
                    const Storage& store);

  std::vector<uint32_t> marks_;
  // No stage so far has used this mark, or any above it.
  uint32_t nextMark_ = kMarksPerItem;
};

}  // namespace localsgd
