#pragma once

#include <vector>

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
// The same holds for scalars.
//
// Most stages of nodes pass by the ranges of their operands alone. For the rest it marks each slot
// as it meets it. The marks take four bytes a slot, so a backend keeps one check for all its plans.
class AliasCheck {
 public:
  // The stage's nodes and slots must be known to lie within the store.
  void check(const Stage& stage, const Storage& store);

 private:
  struct Marker;

  template <class NodeStage>
  void checkNodes(const NodeStage& stage, const StoreSpec& spec);
  template <class NodeStage, size_t Size>
  void markOperands(const NodeStage& stage, const std::array<OperandUse, Size>& uses,
                    size_t indices, bool areScalars);
  template <class ListStage>
  void checkLists(const ListStage& stage, const Storage& store);
  // Starts a stage of that many items, in which no index below `indices` is marked yet.
  Marker beginMarking(size_t items, size_t indices);

  std::vector<uint32_t> marks_;
  // The items that have been given serial numbers since the marks were cleared.
  size_t itemsSoFar_ = 0;
};

}  // namespace localsgd
