// What an operation is given: one block of rows on its way through the model.
//
// An operation is a struct with `plan`, which fills in its Needs, `forward` and `backward`, and
// perhaps `prepare`. `forward` writes all of its output. `backward` adds to the errors of each
// input that has them, and to the gradient of each tensor that trains. The caller applies the
// activation.
//
// Where threads share a step, each calls these two on some of the rows, and so they may write
// nothing past a row's end. An operation that sums over the rows says so in `kTakesWhole`. It then
// gets the whole block, and may share out its work itself.
#pragma once

#include "../crew.h"
#include "../graph.h"
#include "../optimizer.h"
#include "../shared/shapes.h"
#include "../shared/threefry.h"

namespace localsgd::LOCALSGD_ISA {

// What only training has.
struct Training {
  const LocalPhase& phase;
  const OptimizerStep& step;
  // The place of the block's first row in the node's stream.
  uint64_t position;
  bool isWholeBatch;
};

// The passes in which an operation needs the whole block.
enum class TakesWhole { never, backward, always };

struct Pass {
  const Scratch& scratch;
  const float* weights;
  size_t rows;
  // It is null while scoring.
  const Training* training;
  // These two belong to the thread which runs it. All other memory is the crew's leader's.
  float* workspace = scratch.workspace;
  char* gathered = scratch.gathered;
  // Its rows start at this row of the block.
  size_t firstRow = 0;

  Pass on(const Part& part, Range range) const {
    return {scratch,
            weights,
            range.size(),
            training,
            part.own.workspace,
            part.own.gathered,
            firstRow + range.begin};
  }

  // Calls body(pass) on parts of the rows. `work` is that of one row.
  template <class Body>
  void shareRows(double work, const Body& body) const {
    share(scratch, partsFor(scratch, work * rows, rows), [&](const Part& part) {
      const Range range = part.of(rows);
      if (range.size() > 0) body(on(part, range));
    });
  }

  RandomKey keyOf(uint32_t site, size_t row) const {
    const LocalPhase& phase = training->phase;
    return rowKey(phase.noiseKey, phase.stream.node, site, training->position + firstRow + row);
  }

  // A row's place in an array of the arena that has `size` floats for each.
  float* area(size_t offset, size_t size, size_t row = 0) const {
    return scratch.arena + offset * scratch.arenaRows + (firstRow + row) * size;
  }
  float* values(const Value& value, size_t row = 0) const {
    return area(value.offset, value.size, row);
  }
  float* errors(const Value& value, size_t row = 0) const {
    return area(value.errorOffset, value.size, row);
  }
  float* saved(const Operation& op, size_t row = 0) const {
    return area(op.savedOffset, op.needs.saved, row);
  }
  float* prepared(const Operation& op) const { return scratch.prepared + op.preparedOffset; }
  // Null if the operation has no such tensor.
  const float* tensor(const Operation& op, TensorKind kind) const {
    return op.tensors[kind].size > 0 ? weights + op.tensors[kind].offset : nullptr;
  }
  // Null unless that tensor trains.
  float* gradient(const Operation& op, TensorKind kind) const {
    const Tensor& own = op.tensors[kind];
    return own.size > 0 && own.group.rate != 0 ? scratch.gradient + own.offset : nullptr;
  }
};

// Tables of offsets share memory with floats.
using Offset = int32_t __attribute__((may_alias));

// Hands out the places of arrays that follow each other.
struct Places {
  size_t size = 0;
  size_t take(size_t floats) { return (size += paddedTo(floats)) - paddedTo(floats); }
};

// Half a vector of 512 bits takes half the time on some processors, and crosses fewer cache lines.
constexpr int kHalfLanes = kLanes == 16 ? 8 : kLanes;
constexpr bool fitsHalfVector(size_t length) { return kHalfLanes < kLanes && length <= kHalfLanes; }

// Keeps the first `count` lanes, which may be none or all, and zeroes the others.
LOCALSGD_INLINE Floats firstLanes(Floats x, int count) {
  return laneIndices() < count ? x : Floats{};
}

LOCALSGD_INLINE void addTo(float* to, Floats x) { store(to, load(to) + x); }

inline void zero(float* values, size_t count) {
  __builtin_memset(values, 0, sizeof(float) * count);
}

inline void copy(float* to, const float* from, size_t count) {
  __builtin_memcpy(to, from, sizeof(float) * count);
}

// Adds `count` floats, at any alignment. It may add zeros after them, but not from `end` on.
LOCALSGD_INLINE void addFloats(float* to, const float* from, int count, const float* end) {
  int k = 0;
  for (; k < count && end - (to + k) >= kLanes; k += kLanes)
    addTo(to + k, firstLanes(load(from + k), count - k));
  for (; k < count; ++k) to[k] += from[k];
}

// to[k] += factor · from[k], for exactly `count` floats at any alignment.
LOCALSGD_INLINE void addMultiple(float* to, float factor, const float* from, size_t count) {
  size_t k = 0;
  for (; k + kLanes <= count; k += kLanes) addTo(to + k, factor * load(from + k));
  for (; k < count; ++k) to[k] += factor * from[k];
}

// Returns Σ term(i · pitch) for i < count. Short sums are added up, so that long ones keep their
// digits.
template <class Term>
LOCALSGD_INLINE Floats sumOver(size_t count, size_t pitch, Term term) {
  constexpr size_t kShort = 256;
  Floats total{};
  for (size_t i = 0; i < count;) {
    const size_t end = lesser(i + kShort, count);
    Floats sums[4] = {};
    for (; i + 4 <= end; i += 4) {
      LOCALSGD_UNROLL
      for (int part = 0; part < 4; ++part) sums[part] += term((i + part) * pitch);
    }
    for (; i < end; ++i) sums[0] += term(i * pitch);
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return total;
}

// Adds the errors of all rows and pixels of the output to a part of the bias's gradient.
inline void addBiasGradient(const Operation& op, const Pass& pass, const Part& part) {
  const Range channels = part.of(op.output.channels, kPadding);
  float* gradient = pass.gradient(op, kBias);
  for (size_t c = channels.begin; gradient && c < channels.end; c += kLanes) {
    const float* errors = pass.errors(op.output) + c;
    addTo(gradient + c,
          sumOver(pass.rows * pixelsOf(op.output), op.output.pitch,
                  [=](size_t at) LOCALSGD_INLINE_LAMBDA { return load(errors + at); }));
  }
}

// to[c · toPitch + r] = from[r · fromPitch + c], or += with Adds.
template <bool Adds = false>
inline void transposeMatrix(const float* from, size_t fromPitch, float* to, size_t toPitch,
                            size_t rows, size_t columns) {
  const size_t wholeRows = rows / kLanes * kLanes, wholeColumns = columns / kLanes * kLanes;
  for (size_t r = 0; r < wholeRows; r += kLanes) {
    for (size_t c = 0; c < wholeColumns; c += kLanes) {
      Floats square[kLanes];
      LOCALSGD_UNROLL
      for (int i = 0; i < kLanes; ++i) square[i] = load(from + (r + i) * fromPitch + c);
      transpose(square);
      LOCALSGD_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        float* line = to + (c + i) * toPitch + r;
        store(line, Adds ? load(line) + square[i] : square[i]);
      }
    }
  }
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = r < wholeRows ? wholeColumns : 0; c < columns; ++c) {
      float& cell = to[c * toPitch + r];
      cell = Adds ? cell + from[r * fromPitch + c] : from[r * fromPitch + c];
    }
  }
}

}  // namespace localsgd::LOCALSGD_ISA
