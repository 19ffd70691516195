// Trains, scores and runs a graph of operations, a block of rows at a time.
#pragma once

#include "../ops/loss.h"
#include "activate.h"
#include "feed.h"
#include "operations.h"

namespace localsgd::LOCALSGD_ISA {

class GraphRunner {
 public:
  GraphRunner(const Model& model, const Rows& rows, const float* weights, const Scratch& scratch)
      : model_(model),
        graph_(*model.graph),
        rows_(rows),
        weights_(weights),
        scratch_(scratch),
        output_(graph_.operations[graph_.operationCount - 1].output),
        indices_(
            reinterpret_cast<Offset*>(scratch.arena + graph_.indicesOffset * scratch.arenaRows)) {}

  // Returns whether the weights and the optimizer's state are still finite.
  bool train(const LocalPhase& phase) const {
    const size_t batch = phase.batchSize;
    const size_t blocks = graph_.needsWholeBatch ? 1 : (batch - 1) / graph_.blockRows + 1;
    uint64_t position = phase.stream.position;
    for (uint32_t done = 0; done < phase.steps; ++done) {
      const OptimizerStep step(*phase.optimizer, phase.state, phase.state.stepsTaken + done + 1);
      prepare();
      for (size_t block = 0; block < blocks; ++block) {
        const Training training{phase, step, position, blocks == 1};
        const Pass pass{scratch_, weights_, batch / blocks + (block < batch % blocks), &training};
        lookUp(phase, position, pass.rows);
        forward(pass);
        findErrors(pass, 1.0f / batch);
        backward(pass);
        position += pass.rows;
        __atomic_store_n(phase.rowsDone, position - phase.stream.position, __ATOMIC_RELAXED);
        // The gradient must be left zero, so even a cancelled step is applied.
        if (isCancelled(phase)) break;
      }
      applyGradient(step, blocks == 1);
      if (isCancelled(phase)) break;
    }
    return isFinite(phase.state, model_.slotSize);
  }

  Score score(size_t firstRow, size_t rowCount) const {
    Score total{};
    runInOrder(firstRow, rowCount, [&](const Pass& pass, size_t) {
      addScores(model_, outputsOf(pass, 0), scratch_.outputs, total);
    });
    return total;
  }

  void predict(size_t firstRow, size_t rowCount, float* outputs) const {
    runInOrder(firstRow, rowCount, [&](const Pass& pass, size_t done) {
      for (size_t row = 0; row < pass.rows; ++row)
        copy(outputs + (done + row) * model_.outputs, pass.values(output_, row), model_.outputs);
    });
  }

 private:
  static bool isCancelled(const LocalPhase& phase) {
    return __atomic_load_n(phase.cancelled, __ATOMIC_RELAXED);
  }

  template <class Use>
  void runInOrder(size_t firstRow, size_t rowCount, Use use) const {
    prepare();
    for (size_t done = 0; done < rowCount; done += graph_.blockRows) {
      const Pass pass{scratch_, weights_, lesser<size_t>(rowCount - done, graph_.blockRows),
                      nullptr};
      for (size_t row = 0; row < pass.rows; ++row) indices_[row] = firstRow + done + row;
      forward(pass);
      use(pass, done);
    }
  }

  void lookUp(const LocalPhase& phase, uint64_t position, size_t count) const {
    const Stream& stream = phase.stream;
    alignas(64) uint32_t found[kWindowPitch];
    for (size_t done = 0; done < count; done += kWindowRows) {
      const int part = lesser<size_t>(count - done, kWindowRows);
      // A batch of the whole shard keeps the shard's order.
      const bool isShuffled = phase.batchSize < stream.rowCount;
      if (isShuffled) shuffledRows(stream, position + done, part, found);
      for (int i = 0; i < part; ++i) {
        indices_[done + i] =
            stream.firstRow + (isShuffled ? found[i] : (position + done + i) % stream.rowCount);
      }
    }
  }

  void prepare() const {
    const Pass pass{scratch_, weights_, 0, nullptr};
    const Operation& last = graph_.operations[graph_.operationCount - 1];
    const int parts = partsFor(scratch_, kElementWork * last.preparedOffset, graph_.operationCount);
    int next = 0;
    share(scratch_, parts, [&](const Part&) {
      for (int i; (i = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < graph_.operationCount;) {
        const Operation& op = graph_.operations[i];
        if (kOperations[op.kind].prepare) kOperations[op.kind].prepare(op, pass);
      }
    });
  }

  // Each thread takes its rows through all operations up to the next that needs the whole block.
  void forward(const Pass& pass) const {
    const Operation* const ops = graph_.operations;
    for (int first = 0, end; first <= graph_.operationCount; first = end + 1) {
      double work = kElementWork * (first == 0 ? graph_.input : ops[first - 1].output).size;
      for (end = first; end < graph_.operationCount &&
                        kOperations[ops[end].kind].takesWhole != TakesWhole::always;
           ++end)
        work += ops[end].needs.work;
      pass.shareRows(work, [&](const Pass& some) {
        first == 0 ? feed(some) : activateOutput(ops[first - 1], some);
        for (int index = first; index < end; ++index) {
          kOperations[ops[index].kind].forward(ops[index], some);
          activateOutput(ops[index], some);
        }
      });
      if (end < graph_.operationCount) kOperations[ops[end].kind].forward(ops[end], pass);
    }
  }

  void feed(const Pass& pass) const { feedRows(graph_, rows_, indices_ + pass.firstRow, pass); }

  // Lays out the outputs and the targets of the rows from `first` on, as the losses take them.
  Block outputsOf(const Pass& pass, size_t first) const {
    const int count = lesser<size_t>(pass.rows - first, kBlockRows);
    const size_t perRow = model_.targetsPerRow;
    transposeMatrix(pass.values(output_, first), output_.size, scratch_.outputs, kBlockPitch, count,
                    model_.outputs);
    for (int r = 0; r < count; ++r) {
      for (size_t t = 0; t < perRow; ++t)
        scratch_.targets[t * kWindowPitch + r] = rows_.targets[indices_[first + r] * perRow + t];
    }
    return {nullptr, nullptr, nullptr, scratch_.targets, count, false};
  }

  void findErrors(const Pass& pass, float scale) const {
    zero(pass.errors(output_), pass.rows * output_.size);
    for (size_t first = 0; first < pass.rows; first += kBlockRows) {
      const Block block = outputsOf(pass, first);
      if (Score* total = pass.training->phase.score)
        addScores(model_, block, scratch_.outputs, *total);
      outputsToErrors(model_, block, scale, scratch_.outputs);
      transposeMatrix(scratch_.outputs, kBlockPitch, pass.errors(output_, first), output_.size,
                      model_.outputs, block.count);
    }
  }

  // Errors share memory, so all rows must be done with one operation before any starts the next.
  void backward(const Pass& pass) const {
    for (int index = graph_.operationCount - 1; index >= 0; --index) {
      const Operation& op = graph_.operations[index];
      if (!op.output.hasErrors) continue;
      const OperationKernels& kernels = kOperations[op.kind];
      const bool takesRows = kernels.takesWhole == TakesWhole::never;
      const double work = kElementWork * (op.output.size + op.inputs[0].size);
      pass.shareRows(work + takesRows * op.needs.work, [&](const Pass& some) {
        passErrorsThroughActivation(op, some);
        for (int i = 0; i < op.inputCount; ++i) {
          if (op.clearsErrors[i]) zero(some.errors(op.inputs[i]), some.rows * op.inputs[i].size);
        }
        if (takesRows) kernels.backward(op, some);
      });
      if (!takesRows) kernels.backward(op, pass);
    }
  }

  void applyGradient(const OptimizerStep& step, bool wasWholeBatch) const {
    const int parts = partsFor(scratch_, kElementWork * model_.slotSize, model_.slotSize);
    share(scratch_, parts, [&](const Part& part) {
      for (int index = 0; index < graph_.operationCount; ++index) {
        const Operation& op = graph_.operations[index];
        for (int kind = wasWholeBatch && op.needs.stepsWeight ? kBias : kWeight; kind <= kBias;
             ++kind) {
          const auto& [offset, size, group] = op.tensors[kind];
          const Range own = part.of(size, kPadding);
          if (own.size() == 0 || group.rate == 0 || op.repeatsTensor[kind]) continue;
          float* gradient = scratch_.gradient + offset + own.begin;
          step.apply(group, offset + own.begin, own.size(), gradient);
          zero(gradient, own.size());
        }
      }
    });
  }

  const Model& model_;
  const Graph& graph_;
  const Rows& rows_;
  const float* const weights_;
  const Scratch& scratch_;
  const Value& output_;
  // The stored rows that the block holds.
  Offset* const indices_;
};

}  // namespace localsgd::LOCALSGD_ISA
