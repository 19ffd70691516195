// What the engine sees of the kernels. Plain data only: an inline function here would be compiled
// once per instruction set, and the linker could hand the AVX copy to a baseline caller.
#pragma once

#include <cstddef>
#include <cstdint>

namespace localsgd {

// Rows and weight rows are padded with zeros to a multiple of this many floats.
constexpr size_t kPadding = 16;
// The most rows that pass through the model at once; a larger batch is several blocks.
constexpr int kBlockRows = 64;
// Rows of a node's stream that are looked up at once.
constexpr int kWindowRows = 512;
// Distances between per-output lanes in the scratch; the slack lets whole vectors overrun a count.
constexpr size_t kBlockPitch = kBlockRows + kPadding;
constexpr size_t kWindowPitch = kWindowRows + 2 * kPadding;

// Rows of up to this many floats may train in registers.
constexpr size_t kMostNarrowStride = 64;
// The most nodes whose steps take turns on one thread.
constexpr int kMostTogether = 3;

// Elements of vectors too long for the caches that are averaged as one piece.
constexpr size_t kLongStrip = 1 << 16;

enum class Loss : int32_t { squared, logistic, softmax };

enum class Activation : int32_t { linear, tanh, relu, sigmoid, count };

// How training treats a layer's weights, or its biases.
struct ParameterGroup {
  float rate;   // multiplies the learning rate; 0 is frozen
  float decay;  // negative for the optimizer's own
};

// A frozen mask has one of these for every kPadding floats of a slot. Bit i is set if float i of
// them belongs to a frozen tensor.
using FrozenBits = uint16_t;
static_assert(8 * sizeof(FrozenBits) == kPadding);

// A row of weights for each output. A bias is the weight of a constant input that follows the real
// ones, so the products have no case for it. On sparse rows, the first layer lies the other way:
// its outputs' weights side by side for each input.
struct Layer {
  int inputs;
  int outputs;
  bool bias;
  Activation activation;
  ParameterGroup weights;
  ParameterGroup biases;
  size_t stride;
  // Where its rows start: in a slot, and among the rows of all layers.
  size_t offset;
  size_t firstUnit;
  // Where its inputs start in Scratch::hidden and Scratch::errors; not used for the first layer.
  size_t hiddenOffset;
  // The padded outputs of a layer that lies input after input; else 0.
  int pitch = 0;
  // Its floats in a slot, a multiple of the padding.
  size_t size = 0;
};

struct Model {
  const Layer* layers;
  int layerCount;
  size_t slotSize;
  int outputs;
  int targetsPerRow;
  Loss loss;
  // Per output: the factor that takes a squared error back to the target's own units.
  const double* errorScales;
};

struct SparseEntry {
  // Of its input's weights: the index times the layer's pitch.
  uint32_t place;
  float value;
};

struct SparseRow {
  const SparseEntry* entries;
  size_t count;
};

// Long rows are filled up with zeros to a multiple of this many entries, so that loops have no
// tail.
constexpr int kEntryGroup = 8;
// The most outputs of a layer on sparse rows that are worked on at once.
constexpr int kMostStripOutputs = 256;
constexpr size_t kMostLinks = 1 << 14;

// A block's entries as one list for each input. Link 0 is a list's end.
struct InputChains {
  struct Link {
    uint16_t next, row;
    float value;
  } links[kMostLinks];
  // By input; all zero between uses.
  uint16_t heads[kMostLinks];
  // The lists that are not empty.
  struct {
    uint16_t input, link;
  } starts[kMostLinks];
};

// Stands for the float nearest to value / 255.
enum class Pixel : uint8_t {};

struct Rows {
  // Only one of these three is not null. Pixels are for a model of one layer with one output.
  const float* features;
  const SparseRow* sparse;
  const Pixel* pixels;
  // Values for regression, else class indices. 2 · kPadding past the end can be read too.
  const float* targets;
  // Too many to stay in cache, so worth prefetching.
  bool distant;
  // Of sparse rows, the mean. It only chooses between ways that give the same result.
  double entriesPerRow = 0;
};

struct RandomKey {
  uint32_t low, high;
};

// A shard, read as one shuffle after another. `position` counts the rows read so far.
struct Stream {
  RandomKey key;
  uint32_t node;
  uint32_t firstRow;
  uint32_t rowCount;
  uint64_t position;
};

// A stretch of a stream, looked up ahead: a short phase costs as much to look up as several do.
struct Lookahead {
  uint64_t position;
  int count;
  uint32_t rows[kWindowPitch];
};

// One thread's working memory.
struct Scratch {
  float* outputs;   // outputs × kBlockPitch
  float* targets;   // max(targetsPerRow, kMostTogether) × kWindowPitch
  float* gradient;  // the size of a slot; all zero between steps
  // For each layer but the first, kBlockRows × (stride + kPadding): its inputs, and their errors.
  float* hidden;
  float* errors;
  const float** weightRows;  // one for each row of each layer
  const float** hiddenRows;  // layerCount × kBlockRows
  // For sparse rows.
  float* strip;  // kBlockRows × kMostStripOutputs
  InputChains* chains;
};

enum class OptimizerKind : int32_t { sgd, adamw };

struct Optimizer {
  OptimizerKind kind;
  bool nesterov;
  double learningRate;
  double momentum;
  double weightDecay;
  double beta1;
  double beta2;
  double epsilon;
};

// Weights, with all that a step on them reads and writes. What is not used is null.
struct TrainState {
  float* weights;
  float* firstMoment;  // momentum's velocity too
  float* secondMoment;
  uint64_t stepsTaken;
  // The gradient gains proximal · (weights − anchor) + correction.
  const float* anchor;
  float proximal;
  const float* correction;
};

struct LocalPhase {
  Stream stream;
  Lookahead* lookahead;  // the stream's own, or null
  uint32_t steps;
  uint32_t batchSize;  // at most the shard's rows
  const Optimizer* optimizer;
  TrainState state;
  // Read atomically. Once it is set the phase may end early, with weights of no use.
  const bool* cancelled;
};

struct Score {
  double loss;
  double correct;
};

// targets[t] = Σ coefficients[s] · sources[s]. A target may be one of the sources.
struct Combination {
  const float* const* sources;
  const double* coefficients;
  size_t sourceCount;
  float* const* targets;
  size_t targetCount;
};

struct Kernels {
  const char* name;
  // Up to kMostTogether phases of one stage, each with the result that it has alone. Tells of each
  // whether the weights and the optimizer's state are still finite.
  void (*train)(const Model&, const Rows&, const LocalPhase* phases, int count, const Scratch&,
                bool* areFinite);
  // One optimizer step on `length` floats, a multiple of kPadding. All take the optimizer's own
  // rate and decay, but weights in the mask `frozen`, which may be null, stay as they are. Returns
  // whether the weights and the optimizer's state are still finite.
  bool (*step)(const Optimizer&, const TrainState&, const float* gradient, const FrozenBits* frozen,
               size_t length);
  // Sums, not means, over the rows.
  Score (*score)(const Model&, const Rows&, const float* weights, size_t firstRow, size_t rowCount,
                 const Scratch&);
  // Elements [begin, end), of any length and alignment.
  void (*combine)(const Combination&, size_t begin, size_t end);
  // The rest take padded lengths.
  double (*squaredDistance)(const float* a, const float* b, size_t length);
  void (*roundToHalf)(float* values, size_t length);
  // Leaves signed levels, drawn at random. Returns what one is worth: norm / (levels · divisor).
  float (*quantize)(float* values, size_t length, uint32_t levels, double divisor, RandomKey key,
                    uint32_t node, uint32_t round);
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace localsgd
