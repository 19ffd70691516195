// The stages that measure slots. Sums are taken over pieces of fixed sizes and then in order, so
// they do not depend on the thread count.
#include <algorithm>

#include "../machine/float_mode.h"
#include "../require.h"
#include "averaging.h"
#include "executor.h"

namespace localsgd {
namespace {

// As in ts/plan/stages.ts, where ranks rely on it and on the order of the sums.
constexpr size_t kSpreadSlots = 16;

// What it costs to start on a piece, in multiply-adds. It counts where pieces have a few rows.
constexpr double kPieceOverhead = 2000;

size_t piecesOf(size_t count, size_t size) { return (count + size - 1) / size; }

}  // namespace

void Executor::execute(const ScoreStage& stage, const Plan&, Outcome& outcome) {
  const size_t pieces = piecesOf(stage.rowCount, kScoreRows);
  makeRoom(1);
  // Slots are scored in batches, which bounds the memory for partial sums.
  constexpr size_t kSlotsAtOnce = 64;
  for (size_t firstSlot = 0; firstSlot < stage.slots.size(); firstSlot += kSlotsAtOnce) {
    const size_t slots = std::min(kSlotsAtOnce, stage.slots.size() - firstSlot);
    // Slots vary fastest, so that a piece's rows come from memory once.
    std::vector<Score> partial(pieces * slots);
    const double workEach = std::min(kScoreRows, stage.rowCount) * store_.workPerRow();
    pool_.forRanges(partial.size(), workEach, [&](size_t begin, size_t end, int worker) {
      const FlushSubnormals flush;
      for (size_t i = begin; i < end && !cancelled(); ++i) {
        const size_t offset = i / slots * kScoreRows;
        partial[i] = workers_[worker].score(store_.model(), stage.slots[firstSlot + i % slots],
                                            stage.firstRow + offset,
                                            std::min(kScoreRows, stage.rowCount - offset));
      }
    });
    for (size_t slot = 0; slot < slots; ++slot) {
      Score total{};
      for (size_t i = slot; i < partial.size(); i += slots) {
        total.loss += partial[i].loss;
        total.correct += partial[i].correct;
        if (!stage.givesPieces) continue;
        outcome.results.push_back(partial[i].loss);
        outcome.results.push_back(partial[i].correct);
      }
      if (stage.givesPieces) continue;
      outcome.results.push_back(total.loss / stage.rowCount);
      outcome.results.push_back(total.correct / stage.rowCount);
    }
  }
}

std::vector<Score> Executor::scoreEach(const Model& model, std::span<const ScoredRange> ranges) {
  if (ranges.empty()) return {};
  std::vector<ScoredRange> pieces;
  pieces.reserve(ranges.size());
  double rows = 0;
  for (const auto& [weights, firstRow, rowCount] : ranges) {
    for (size_t done = 0; done < rowCount; done += kScoreRows)
      pieces.push_back({weights, firstRow + done, std::min(kScoreRows, rowCount - done)});
    rows += rowCount;
  }
  makeRoom(1);
  std::vector<Score> partial(pieces.size());
  const double workEach = rows / pieces.size() * store_.workPerRow() + kPieceOverhead;
  pool_.forRanges(pieces.size(), workEach, [&](size_t begin, size_t end, int worker) {
    const FlushSubnormals flush;
    for (size_t i = begin; i < end && !cancelled(); ++i) {
      const auto& [weights, firstRow, rowCount] = pieces[i];
      partial[i] = workers_[worker].score(model, weights, firstRow, rowCount);
    }
  });
  std::vector<Score> sums(ranges.size());
  const Score* next = partial.data();
  for (size_t i = 0; i < ranges.size(); ++i) {
    for (size_t done = 0; done < ranges[i].rowCount; done += kScoreRows, ++next)
      sums[i] = {sums[i].loss + next->loss, sums[i].correct + next->correct};
  }
  return sums;
}

void Executor::execute(const ScoreRangesStage& stage, const Plan&, Outcome& outcome) {
  std::vector<ScoredRange> ranges(stage.slots.size());
  for (size_t i = 0; i < ranges.size(); ++i)
    ranges[i] = {stage.slots[i], stage.firstRows.at(i, 0), stage.rowCounts.at(i, 0)};
  const std::vector<Score> sums = scoreEach(store_.model(), ranges);
  for (size_t i = 0; i < ranges.size(); ++i) {
    outcome.results.push_back(sums[i].loss / ranges[i].rowCount);
    outcome.results.push_back(sums[i].correct / ranges[i].rowCount);
  }
}

// A row's outputs may be rounded by its place in a block, so the pieces are those of a score stage.
void Executor::execute(const PredictStage& stage, const Plan&, Outcome& outcome) {
  const size_t width = store_.model().outputs;
  std::vector<float> outputs(stage.rowCount * width);
  makeRoom(1);
  const double workEach = std::min(kScoreRows, stage.rowCount) * store_.workPerRow();
  const size_t pieces = piecesOf(stage.rowCount, kScoreRows);
  pool_.forRanges(pieces, workEach, [&](size_t begin, size_t end, int worker) {
    const FlushSubnormals flush;
    for (size_t i = begin; i < end && !cancelled(); ++i) {
      const size_t offset = i * kScoreRows;
      workers_[worker].predict(stage.weights, stage.firstRow + offset,
                               std::min(kScoreRows, stage.rowCount - offset),
                               &outputs[offset * width]);
    }
  });
  outcome.results.insert(outcome.results.end(), outputs.begin(), outputs.end());
}

void Executor::predict(size_t slot, std::span<float> outputs) {
  const size_t width = store_.model().outputs, rowCount = outputs.size() / width;
  require(store_.model().graph && slot < store_.spec().slotCount && outputs.size() % width == 0 &&
              rowCount <= store_.spec().rowCount,
          "nothing to predict with");
  makeRoom(1);
  // Each piece prepares the weights again, so a thread takes just one.
  const size_t pieces = std::min<size_t>(pool_.threads(), rowCount);
  const double workEach = piecesOf(rowCount, pool_.threads()) * store_.workPerRow();
  pool_.forRanges(pieces, workEach, [&](size_t begin, size_t end, int worker) {
    const FlushSubnormals flush;
    if (begin == end) return;
    const size_t first = begin * rowCount / pieces, count = end * rowCount / pieces - first;
    workers_[worker].predict(store_.slot(slot), first, count, &outputs[first * width]);
  });
}

void Executor::execute(const SpreadStage& stage, const Plan&, Outcome& outcome) {
  const size_t length = store_.layout().weightSize();
  std::vector<double> partial(piecesOf(stage.slots.size(), kSpreadSlots));
  const double workEach = kWorkPerElement * length * std::min(kSpreadSlots, stage.slots.size());
  pool_.forRanges(partial.size(), workEach, [&](size_t begin, size_t end, int) {
    const size_t last = std::min(end * kSpreadSlots, stage.slots.size());
    for (size_t i = begin * kSpreadSlots; i < last; ++i) {
      partial[i / kSpreadSlots] +=
          stage.coefficients[i] * kernels_.squaredDistance(stage.slots[i], stage.centre, length);
    }
  });
  double total = 0;
  for (const double part : partial) total += part;
  outcome.results.push_back(total);
}

}  // namespace localsgd
