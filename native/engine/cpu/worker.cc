#include "worker.h"

#include <algorithm>
#include <utility>

namespace localsgd {
namespace {

// Memory for `count` buffers of so many gathered rows of a stack, or of a graph's `graphRows`.
FloatBuffer gatherBuffer(const HostStore& store, size_t count, size_t rows, size_t graphRows) {
  const GatheredRows* gathered = store.gathered();
  const size_t bytes = gathered ? gathered->bytesFor(store.model().graph ? graphRows : rows) : 0;
  return FloatBuffer(count, bytes / sizeof(float));
}

}  // namespace

Worker::Worker(HostStore& store, const Kernels& kernels, const bool* cancelled)
    : store_(store),
      kernels_(kernels),
      cancelled_(cancelled),
      together_(!store.model().graph && store.slotSize() <= kMostNarrowStride ? kMostTogether : 1),
      outputs_(store.model().outputs, kBlockPitch),
      targets_(std::max(store.model().targetsPerRow, kMostTogether), kWindowPitch),
      gradient_(1, store.slotSize()),
      hidden_(1, store.layout().scratch().hidden),
      errors_(1, store.layout().scratch().hidden),
      passed_(1, store.layout().scratch().passed),
      strip_(store.spec().isSparse ? kBlockRows : 0, kMostStripOutputs),
      chains_(store.spec().isSparse, sizeof(InputChains) / sizeof(float)),
      decoded_(store.layout().row().suitsPixels ? kBlockRows + 1 : 0,
               store.slotSize() + kVectorGroup * kPadding),
      start_(3 * together_, store.slotSize()),
      arena_(0, 0),
      prepared_(1, store.layout().scratch().prepared),
      workspace_(1, store.layout().scratch().workspace + kPadding),
      gathered_(gatherBuffer(store, together_, kBlockRows, 1)),
      piece_{gatherBuffer(store, 1, kScoreRows, 0),
             std::vector<SparseRow>(store.gathered() ? kScoreRows : 0)},
      weightRows_(store.layout().scratch().weightRows),
      hiddenRows_(store.layout().scratch().hiddenRows),
      compression_(store, kernels) {}

Scratch Worker::scratch(Crew* crew) {
  return {outputs_.data(),
          targets_.data(),
          gradient_.data(),
          hidden_.data(),
          errors_.data(),
          passed_.data(),
          weightRows_.data(),
          hiddenRows_.data(),
          strip_.data(),
          reinterpret_cast<InputChains*>(chains_.data()),
          decoded_.data(),
          crew,
          arena_.data(),
          arenaRows_,
          prepared_.data(),
          workspace_.data(),
          reinterpret_cast<char*>(gathered_.data())};
}

void Worker::makeRoom(size_t batchSize) {
  const size_t rows = store_.layout().blockRows(batchSize);
  if (!store_.model().graph || rows <= arenaRows_) return;
  // Vectors may run past the last value.
  arena_ = FloatBuffer(rows, store_.layout().scratch().arenaPerRow + kPadding);
  arenaRows_ = rows;
}

uint64_t Worker::rowsTrained() const {
  return __atomic_load_n(&rowsBefore_, __ATOMIC_RELAXED) +
         __atomic_load_n(&rowsDone_, __ATOMIC_RELAXED);
}

Faults Worker::train(const TrainStage& stage, size_t begin, size_t end, Crew* crew) {
  const auto startOf = [&](size_t i) { return start_.data() + 3 * i * store_.slotSize(); };
  Faults faults;
  while (begin < end && !__atomic_load_n(cancelled_, __ATOMIC_RELAXED)) {
    // Four nodes go as two and two, not as three and one, since a lone node's steps overlap with
    // nothing.
    const size_t count =
        std::min(end - begin == together_ + 1 ? (together_ + 1) / 2 : end - begin, together_);
    LocalPhase phases[kMostTogether];
    Score scores[kMostTogether];
    bool areFinite[kMostTogether];
    for (size_t i = 0; i < count; ++i)
      phases[i] = beginPhase(stage, begin + i, startOf(i), scores[i]);
    runPhases(phases, count, crew, areFinite);
    for (size_t i = 0; i < count; ++i) {
      endPhase(stage, phases[i], startOf(i), areFinite[i]);
      reportLoss(stage.loss, begin + i, phases[i]);
      if (stage.undone.isPresent()) {
        store_.scalars()[stage.undone.at(begin + i, phases[i].stream.node)] =
            stage.undoesFaults && !areFinite[i];
      }
      if (!areFinite[i])
        faults = {faults.count + 1, std::min(faults.lowestNode, phases[i].stream.node)};
    }
    begin += count;
  }
  return faults;
}

void Worker::findGradient(const GradientStage& stage, size_t position,
                          const FrozenBits* trainable) {
  constexpr Optimizer kUnused{};
  const uint32_t node = stage.nodes.at(position, 0);
  float* target = store_.slot(stage.target.at(position, node));
  Score score{};
  uint64_t rowsDone = 0;
  LocalPhase phase = nextSteps(node, 1, stage.batchSize);
  phase.optimizer = &kUnused;
  phase.state.weights = store_.slot(stage.weights.at(position, node));
  phase.state.keptGradient = target;
  phase.rowsDone = &rowsDone;
  if (stage.loss.isPresent()) phase.score = &score;
  bool isFinite;
  runPhases(&phase, 1, nullptr, &isFinite);
  kernels_.map({Function::copy, {target}, {}, target, trainable}, 0, store_.slotSize());
  reportLoss(stage.loss, position, phase);
  if (stage.advances) advance(phase);
}

inline LocalPhase Worker::nextSteps(uint32_t node, uint32_t steps, uint32_t batchSize) {
  const Shard shard = store_.spec().shards[node];
  return {.stream = {store_.spec().shuffleKey, node, shard.firstRow, shard.rowCount,
                     store_.position(node)},
          .lookahead = store_.lookahead(node),
          .steps = steps,
          .batchSize = std::min(batchSize, shard.rowCount),
          .optimizer = nullptr,
          .state = {},
          .cancelled = cancelled_,
          .noiseKey = store_.spec().noiseKey,
          .rowsDone = &rowsDone_,
          .score = nullptr};
}

inline void Worker::runPhases(const LocalPhase* phases, size_t count, Crew* crew, bool* areFinite) {
  const Model& model = store_.trainedModel();
  if (model.graph) {
    areFinite[0] = kernels_.trainGraph(model, store_.rows(), phases[0], scratch(crew));
  } else {
    kernels_.train(model, store_.rows(), phases, count, scratch(crew), areFinite);
  }
}

inline void Worker::advance(const LocalPhase& phase) {
  const uint64_t rows = uint64_t{phase.steps} * phase.batchSize;
  __atomic_store_n(&rowsDone_, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&rowsBefore_, rowsBefore_ + rows, __ATOMIC_RELAXED);
  store_.position(phase.stream.node) += rows;
}

inline void Worker::reportLoss(const Operand& scalars, size_t position, const LocalPhase& phase) {
  if (!phase.score) return;
  const double rows = std::max(1.0 * phase.steps * phase.batchSize, 1.0);
  store_.scalars()[scalars.at(position, phase.stream.node)] = phase.score->loss / rows;
}

LocalPhase Worker::beginPhase(const TrainStage& stage, size_t position, float* start,
                              Score& score) {
  const uint32_t node = stage.nodes.at(position, 0);
  const size_t size = store_.slotSize();
  const auto slot = [&](const Operand& operand) {
    return operand.isPresent() ? store_.slot(operand.at(position, node)) : nullptr;
  };
  float* const vectors[] = {slot(stage.weights), slot(stage.firstMoment), slot(stage.secondMoment)};
  uint64_t& stepsTaken = store_.stepsTaken(node);

  if (const float* from = slot(stage.from); from && from != vectors[0]) {
    std::copy_n(from, size, vectors[0]);
  }
  if (stage.resetsState) {
    stepsTaken = 0;
    for (float* moment : {vectors[1], vectors[2]}) {
      if (moment) std::fill_n(moment, size, 0.0f);
    }
  }
  const float* anchor = stage.proximal == 0        ? nullptr
                        : stage.anchor.isPresent() ? slot(stage.anchor)
                                                   : start;
  const int copied = stage.undoesFaults ? 3 : anchor == start ? 1 : 0;
  for (int i = 0; i < copied; ++i) {
    if (vectors[i]) std::copy_n(vectors[i], size, start + i * size);
  }

  score = {};
  LocalPhase phase = nextSteps(node, stage.steps.at(position, node), stage.batchSize);
  phase.optimizer = &stage.optimizer;
  phase.state = {vectors[0],
                 vectors[1],
                 vectors[2],
                 stepsTaken,
                 anchor,
                 stage.proximal,
                 slot(stage.correction)};
  if (stage.loss.isPresent()) phase.score = &score;
  return phase;
}

void Worker::endPhase(const TrainStage& stage, const LocalPhase& phase, const float* start,
                      bool isFinite) {
  const size_t size = store_.slotSize();
  const TrainState& state = phase.state;
  // The stream goes on even after an undo, or the node would meet the same rows for ever.
  advance(phase);
  if (isFinite) store_.stepsTaken(phase.stream.node) += phase.steps;
  if (isFinite || !stage.undoesFaults) return;
  for (float* vector : {state.weights, state.firstMoment, state.secondMoment}) {
    if (vector) std::copy_n(start, size, vector);
    start += size;
  }
}

Rows Worker::rowsToScore(size_t& firstRow, size_t rowCount) {
  Rows rows = store_.rows();
  const Gatherer* gatherer = rows.gatherer;
  if (!gatherer || store_.model().graph) return rows;
  if (piece_.firstRow != firstRow || piece_.rowCount != rowCount) {
    gatherer->gather(*gatherer, {gatherer->listed + firstRow, rowCount, 0, true,
                                 piece_.buffer.data(), piece_.sparse.data(), nullptr});
    piece_.firstRow = firstRow;
    piece_.rowCount = rowCount;
  }
  rows.gatherer = nullptr;
  if (rows.form == RowForm::floats) rows.features = piece_.buffer.data();
  if (rows.form == RowForm::sparse) rows.sparse = piece_.sparse.data();
  rows.targets += std::exchange(firstRow, 0) * store_.model().targetsPerRow;
  return rows;
}

Score Worker::score(const Model& model, const float* weights, size_t firstRow, size_t rowCount) {
  const auto kernel = model.graph ? kernels_.scoreGraph : kernels_.score;
  const Rows rows = rowsToScore(firstRow, rowCount);
  return kernel(model, rows, weights, firstRow, rowCount, scratch());
}

void Worker::predict(const float* weights, size_t firstRow, size_t rowCount, float* outputs) {
  const auto kernel = store_.model().graph ? kernels_.predictGraph : kernels_.predict;
  const Rows rows = rowsToScore(firstRow, rowCount);
  kernel(store_.model(), rows, weights, firstRow, rowCount, scratch(), outputs);
}

}  // namespace localsgd
