// The stages that find a node's loss or its gradient, and take no step.
#include <algorithm>

#include "../machine/float_mode.h"
#include "averaging.h"
#include "executor.h"

namespace localsgd {
namespace {

// A shard is summed in pieces of this many rows and then in order, whatever the thread count.
constexpr size_t kPieceRows = 256;

}  // namespace

void Executor::execute(const LossStage& stage, const Plan&, Outcome&) {
  if (stage.nodeCount == 0) return;
  struct Piece {
    const float* weights;
    size_t firstRow, rowCount;
    double loss;
  };
  std::vector<Piece> pieces;
  double rows = 0;
  for (uint32_t i = 0; i < stage.nodeCount; ++i) {
    const uint32_t node = stage.nodes.at(i, 0);
    const auto [firstRow, rowCount] = store_.spec().shards[node];
    const float* weights = store_.slot(stage.weights.at(i, node));
    for (size_t done = 0; done < rowCount; done += kPieceRows)
      pieces.push_back({weights, firstRow + done, std::min(kPieceRows, rowCount - done), 0});
    rows += rowCount;
  }
  makeRoom(1);
  const double workEach = rows / pieces.size() * store_.workPerRow();
  pool_.forRanges(pieces.size(), workEach, [&](size_t begin, size_t end, int worker) {
    const FlushSubnormals flush;
    for (size_t i = begin; i < end && !cancelled(); ++i) {
      auto& [weights, firstRow, rowCount, loss] = pieces[i];
      loss = workers_[worker].score(store_.trainedModel(), weights, firstRow, rowCount).loss;
    }
  });
  const Piece* next = pieces.data();
  for (uint32_t i = 0; i < stage.nodeCount; ++i) {
    const uint32_t node = stage.nodes.at(i, 0), rowCount = store_.spec().shards[node].rowCount;
    double total = 0;
    for (size_t done = 0; done < rowCount; done += kPieceRows) total += next++->loss;
    store_.scalars()[stage.target.at(i, node)] = total / rowCount;
  }
}

void Executor::execute(const GradientStage& stage, const Plan&, Outcome&) {
  if (stage.nodeCount == 0) return;
  const size_t batchSize = largestBatch(stage.nodes, stage.nodeCount, stage.batchSize);
  makeRoom(batchSize);
  const FrozenBits* trainable = store_.trainableMask();
  const double workEach =
      2 * batchSize * store_.workPerRow() + 2 * kWorkPerElement * store_.slotSize();
  pool_.forRanges(stage.nodeCount, workEach, [&](size_t begin, size_t end, int worker) {
    const FlushSubnormals flush;
    for (size_t i = begin; i < end && !cancelled(); ++i)
      workers_[worker].findGradient(stage, i, trainable);
  });
}

}  // namespace localsgd
