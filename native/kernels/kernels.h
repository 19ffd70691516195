// The interface between the engine and the kernels. It holds plain data only: an inline function
// here would be compiled once per instruction set, and the linker could hand the AVX copy to a
// baseline caller.
//
// A slot is one padded vector of a model's size. A block is up to kBlockRows rows of a batch. An
// error is the derivative of the loss by a unit's sum, times a factor that the caller picks.
#pragma once

#include <cstddef>
#include <cstdint>

namespace localsgd {

// Rows and weight rows are padded with zeros to a multiple of this many floats.
constexpr size_t kPadding = 16;
// The most rows that pass through the model at once; a larger batch is several blocks.
constexpr int kBlockRows = 64;
// A window is this many rows of a node's stream, which are looked up at once.
constexpr int kWindowRows = 512;
// In the scratch, one output's or target's values are this far from the next one's. The slack lets
// whole vectors run past the count of rows.
constexpr size_t kBlockPitch = kBlockRows + kPadding;
constexpr size_t kWindowPitch = kWindowRows + 2 * kPadding;

// Rows of up to this many floats may train in registers.
constexpr size_t kMostNarrowStride = 64;
// Up to this many nodes take turns on one thread, so that their steps overlap; see narrow.h.
constexpr int kMostTogether = 3;

// Vectors that are too long for the caches are averaged in pieces of this many floats.
constexpr size_t kLongStrip = 1 << 16;

// These two are in the order of LOSSES and ACTIVATIONS in ts/model/architecture.ts. `count` is no
// activation, and stays last.
enum class Loss : int32_t { squared, logistic, softmax, count };

enum class Activation : int32_t { linear, tanh, relu, sigmoid, leakyRelu, gelu, count };
// A stack of dense layers takes only the activations before this one.
constexpr Activation kStackActivations = Activation::leakyRelu;

// How training treats a tensor, as in one of PyTorch's parameter groups.
struct ParameterGroup {
  // It multiplies the learning rate. At 0 the tensor is frozen.
  float rate;
  // It replaces the optimizer's weight decay, unless it is negative.
  float decay;
};

// A frozen mask has one of these for every kPadding floats of a slot. Bit i is set if float i of
// them belongs to a frozen tensor. Other masks of a slot have the same form.
using FrozenBits = uint16_t;
static_assert(8 * sizeof(FrozenBits) == kPadding);

// A dense layer, as engine/layout.cc places it: a row of weights for each output. A bias is the
// weight of a constant input that follows the real ones, so the products have no case for it. On
// sparse rows the first layer is transposed, with each input's weights side by side.
struct Layer {
  int inputs;
  int outputs;
  bool bias;
  Activation activation;
  ParameterGroup weights;
  ParameterGroup biases;
  // The length of a row of inputs, with its constant and its padding.
  size_t stride;
  // Its weights start at `offset` in a slot, and at `firstUnit` in Scratch::weightRows.
  size_t offset;
  size_t firstUnit;
  // Where its inputs start in Scratch::hidden and Scratch::errors; not used for the first layer.
  size_t hiddenOffset;
  // For a transposed layer, this is its outputs with their padding. For any other it is 0.
  int pitch = 0;
  // The floats that it takes in a slot, which are a multiple of kPadding.
  size_t size = 0;
};

struct Graph;

// A model is either a stack of dense layers, which has fused kernels, or a graph; see graph.h.
struct Model {
  const Layer* layers;
  int layerCount;
  size_t slotSize;
  int outputs;
  int targetsPerRow;
  Loss loss;
  // Each output has a factor that takes its squared error back to the target's own units.
  const double* errorScales;
  const Graph* graph = nullptr;
  // Unless it is null, a row's loss is multiplied by the weight of its class.
  const float* classWeights = nullptr;
};

struct SparseEntry {
  // Where its input's weights start, which is the input's index times the layer's pitch.
  uint32_t place;
  float value;
};

struct SparseRow {
  const SparseEntry* entries;
  size_t count;
};

// Long rows are filled up with zeros to a multiple of this many entries, so that loops have no
// tail. Reading this many entries past a row's end is safe.
constexpr int kEntryGroup = 8;
// A layer on sparse rows is worked on in strips of at most this many outputs.
constexpr int kMostStripOutputs = 256;
constexpr size_t kMostLinks = 1 << 14;

// A block's entries as one linked list for each input. Link 0 marks a list's end.
struct InputChains {
  struct Link {
    uint16_t next, row;
    float value;
  } links[kMostLinks];
  struct Head {
    uint16_t link, length;
  };
  // Each input's list. All are zero between uses.
  Head heads[kMostLinks];
  // The inputs that have any entries, and those again in the order of their lists' lengths.
  uint16_t inputs[kMostLinks];
  struct {
    uint16_t input, link;
  } starts[kMostLinks + 1];
  int count;
  // Each thread of a crew has its own. They are those of the leader's block with that number.
  const void* leader;
  uint64_t block;
  // It numbers the blocks that this thread has led.
  uint64_t blocksLed;
};

// A byte that stands for the float nearest to its value / 255.
enum class Pixel : uint8_t {};

// A row of pixels, as those of its vectors that are not all zero. It lists where each starts, and
// their pixels follow that list.
struct PixelRow {
  const uint16_t* places;
  size_t count;
};

// A PixelRow has this many vectors from the end of its row, even if they are zero. Zeros before
// them fill it up to a multiple of kVectorGroup. Reading one more group is safe.
constexpr size_t kVectorGroup = 4;
constexpr size_t kKeptVectors = 2;
constexpr size_t kMostPixelStride = 1 << 16;

// Pixels serve only one layer with one output, and bytes only graphs, whose feed says what they
// stand for.
enum class RowForm : int32_t { floats, sparse, pixels, bytes };

// A request for some rows that the store does not hold encoded.
struct Gathering {
  // Their numbers in the sources. `upcoming` more follow, which are worth prefetching.
  const uint32_t* rows;
  size_t count, upcoming;
  // Whether no earlier request had these among its upcoming rows.
  bool isFirst;
  // Floats are left here, row after row. It is zero at first, and serves nothing else.
  void* buffer;
  // The place of each row in another form is written to one of these.
  SparseRow* sparse;
  const uint8_t** bytes;
};

// See engine/cpu/gathered_rows.h.
struct Gatherer {
  void (*gather)(const Gatherer&, const Gathering&);
  // For each of the store's rows, its number in the sources.
  const uint32_t* listed;
  // The size of a buffer for a block.
  size_t blockBytes;
};

struct Rows {
  RowForm form;
  // Either this is set, or else the one of the next four that has the form.
  const Gatherer* gatherer;
  const float* features;
  const SparseRow* sparse;
  const PixelRow* pixels;
  const uint8_t* bytes;
  // Targets are values for a regression, and else class indices. Reading up to 2 · kPadding floats
  // past their end is safe.
  const float* targets;
  // Whether the rows are too many to stay in cache, and so are worth prefetching.
  bool distant;
  // The mean length of the sparse rows. It only chooses between ways that give the same result.
  double entriesPerRow = 0;
};

struct RandomKey {
  uint32_t low, high;
};

// A key of the cryptographic generator.
struct SecretKey {
  uint32_t words[8];
};

// A node's stream of rows is one shuffle of its shard after another. `position` counts the rows
// read so far.
struct Stream {
  RandomKey key;
  uint32_t node;
  uint32_t firstRow;
  uint32_t rowCount;
  uint64_t position;
};

// Rows of a stream that were looked up ahead of need, since one short phase costs as much to look
// up as several do.
struct Lookahead {
  uint64_t position;
  int count;
  uint32_t rows[kWindowPitch];
};

struct Scratch;

// Work in parts that may run at once. `own` is the memory of the thread that runs one.
struct Task {
  void (*run)(const void* context, int part, int parts, const Scratch& own);
  const void* context;
  int parts;
};

// With fewer multiply-adds than this in a part, handing it over would cost more than it saves.
constexpr double kPartWork = 60e3;

// The threads that share one node's steps; see crew.h.
struct Crew {
  // It counts the leader too, and grows as helpers join, so it is read atomically.
  int size;
  // Returns when all parts are done. There must be no more than `size`.
  void (*share)(Crew&, const Task&, const Scratch& own);
};

// One thread's working memory.
struct Scratch {
  // It holds outputs × kBlockPitch floats.
  float* outputs;
  // It holds max(targetsPerRow, kMostTogether) × kWindowPitch floats.
  float* targets;
  // It has the size of a slot, and is all zero between steps.
  float* gradient;
  // These hold the inputs of each layer but the first, and the errors of those inputs. A layer
  // takes kBlockRows × (stride + kPadding) floats of each.
  float* hidden;
  float* errors;
  // Only a crew needs this. It holds such errors of one layer, for each kBlockRows of its outputs.
  float* passed;
  // It points to each row of weights of each layer.
  const float** weightRows;
  // It points to the kBlockRows rows in `hidden` of each layer.
  const float** hiddenRows;
  // Only sparse rows need these two. The strip holds kBlockRows × kMostStripOutputs floats.
  float* strip;
  InputChains* chains;
  // Only pixels need this. It holds a slot that is all zero between uses, and then the floats of a
  // block's PixelRows.
  float* decoded;
  // It is null if the thread works alone.
  Crew* crew;
  // Only graphs need the rest. The arena holds their values and errors, for up to `arenaRows` rows.
  float* arena;
  size_t arenaRows;
  float* prepared;
  float* workspace;
  // Only gathered rows need this. It holds a buffer for each of kMostTogether blocks, or for a
  // graph's single row.
  char* gathered;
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
  // Under SGD with momentum, this is the velocity.
  float* firstMoment;
  float* secondMoment;
  uint64_t stepsTaken;
  // The gradient gains proximal · (weights − anchor) + correction.
  const float* anchor;
  float proximal;
  const float* correction;
  // If this is set, a step only copies the gradient of each tensor that trains to its place here,
  // and writes nothing else. What it leaves in the rest of this slot is of no use.
  float* keptGradient = nullptr;
};

struct Score {
  double loss;
  double correct;
};

// The steps that one node takes in one round.
struct LocalPhase {
  Stream stream;
  // It belongs to this stream alone, and may be null.
  Lookahead* lookahead;
  uint32_t steps;
  // It is never more than the shard's rows.
  uint32_t batchSize;
  const Optimizer* optimizer;
  TrainState state;
  // Another thread may set it, so it is read atomically. The phase may then end early, and leave
  // weights that are of no use.
  const bool* cancelled;
  // The key of dropout and augmentation.
  RandomKey noiseKey;
  // A graph's kernels keep the count of the phase's rows so far here, for another thread to read.
  uint64_t* rowsDone;
  // Unless it is null, each batch's sums are added to it before that batch's step.
  Score* score;
};

// targets[t] = Σ coefficients[s] · sources[s]. A target may be one of the sources.
struct Combination {
  const float* const* sources;
  const double* coefficients;
  size_t sourceCount;
  float* const* targets;
  size_t targetCount;
};

// These are in the order of FUNCTIONS in ts/plan/functions.ts, which is also that of their arities.
enum class Function : int32_t {
  copy,
  negate,
  abs,
  sign,
  sqrt,
  exp,
  log,
  tanh,
  floor,
  round,
  add,
  subtract,
  multiply,
  divide,
  pow,
  min,
  max,
  greater,
  less,
  equal,
  select
};
constexpr Function kLastFunction = Function::select;
constexpr int kMostArguments = 3;

// target = function(arguments), value by value. The target may be one of the vectors.
struct Mapping {
  Function function;
  // An argument is its vector, or its scalar if that is null.
  const float* vectors[kMostArguments];
  double scalars[kMostArguments];
  float* target;
  // The floats that are not in this mask become zero.
  const FrozenBits* kept;
};

enum class Distribution : int32_t { normal, uniform };

// See robust.h.
struct RobustKernels;
// See row_source.h.
struct SourceKernels;

struct Kernels {
  const char* name;
  // The floats of one vector.
  int lanes;
  // Runs up to kMostTogether phases of one stage, each with the result that it would have alone. It
  // reports for each whether the weights and the optimizer's state are still finite.
  void (*train)(const Model&, const Rows&, const LocalPhase* phases, int count, const Scratch&,
                bool* areFinite);
  // One optimizer step on `length` floats, a multiple of kPadding. All take the optimizer's own
  // rate and decay, but weights in the mask `frozen`, which may be null, stay as they are. Returns
  // whether the weights and the optimizer's state are still finite.
  bool (*step)(const Optimizer&, const TrainState&, const float* gradient, const FrozenBits* frozen,
               size_t length);
  // Returns sums over the rows, not means.
  Score (*score)(const Model&, const Rows&, const float* weights, size_t firstRow, size_t rowCount,
                 const Scratch&);
  // Writes each row's outputs. They are those that `score` has on the same range, to the last bit.
  void (*predict)(const Model&, const Rows&, const float* weights, size_t firstRow, size_t rowCount,
                  const Scratch&, float* outputs);
  // These three take graphs, which `train`, `score` and `predict` do not.
  bool (*trainGraph)(const Model&, const Rows&, const LocalPhase&, const Scratch&);
  Score (*scoreGraph)(const Model&, const Rows&, const float* weights, size_t firstRow,
                      size_t rowCount, const Scratch&);
  void (*predictGraph)(const Model&, const Rows&, const float* weights, size_t firstRow,
                       size_t rowCount, const Scratch&, float* outputs);
  // Computes elements [begin, end), which may have any length and alignment.
  void (*combine)(const Combination&, size_t begin, size_t end);
  double (*calculate)(Function, double a, double b, double c);
  // Writes `count` draws of a stream, from the even index `first` on, rounded up to a pair.
  void (*draw)(Distribution, RandomKey key, uint32_t stream, size_t first, size_t count,
               float* values);
  // Writes `count` normal draws of ChaCha20 from `first` on, both in whole blocks of eight.
  void (*drawSecretly)(const SecretKey& key, size_t first, size_t count, float* values);
  // The remaining kernels take lengths that are multiples of kPadding.
  void (*map)(const Mapping&, size_t begin, size_t end);
  double (*dot)(const float* a, const float* b, size_t length);
  double (*squaredDistance)(const float* a, const float* b, size_t length);
  void (*roundToHalf)(float* values, size_t length);
  // Replaces the values by QSGD's signed levels, and returns what one level is worth, which is norm
  // / (levels · divisor).
  float (*quantize)(float* values, size_t length, uint32_t levels, double divisor, RandomKey key,
                    uint32_t node, uint32_t round);
  // Writes the shard's rows at `count` positions of the stream, up to kWindowRows. `out` has room
  // for kWindowPitch.
  void (*shuffle)(const Stream&, uint64_t position, int count, uint32_t* out);
  const RobustKernels* robust;
  const SourceKernels* sources;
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
