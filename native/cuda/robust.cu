// The arithmetic of the robust stage. Its rules run on the host, which waits for each pass.
#include <algorithm>

#include "../engine/robust.h"
#include "host/device_executor.cuh"

namespace localsgd::cuda {
namespace {

// Updates are mixed a strip at a time, through a copy of at most this many floats.
constexpr size_t kMostCopied = 1 << 22;

__global__ void __launch_bounds__(kBlockThreads)
    sumTerms(const float* const* terms, const float* weights, uint32_t count, Extent extent,
             float* centre) {
  const ThreadGroup group = thisGridRow();
  for (size_t at = extent.begin + group.rank; at < extent.end; at += group.size) {
    double sum = 0;
    for (uint32_t i = 0; i < count; ++i) sum += double{weights[i]} * terms[i][at];
    centre[at] = static_cast<float>(sum);
  }
}

// Thread block (x, y) measures update x from `centre` or, if that is null, from update y.
__global__ void __launch_bounds__(kBlockThreads)
    measure(float* const* updates, const float* centre, Extent extent, double* distances) {
  const float *const own = updates[blockIdx.x], *const other =
                                                    centre ? centre : updates[blockIdx.y];
  double sum = 0;
  for (size_t at = extent.begin + threadIdx.x; at < extent.end; at += blockDim.x) {
    const double difference = double{own[at]} - other[at];
    sum += difference * difference;
  }
  sum = sumOverBlock(sum);
  if (threadIdx.x == 0) distances[size_t{blockIdx.y} * gridDim.x + blockIdx.x] = sum;
}

// The float at a place in the order of all floats.
LOCALSGD_INLINE float floatAt(uint32_t place) {
  return __uint_as_float(place >> 31 ? place & 0x7fffffffu : ~place);
}

// The greatest float that has at most `rank` of a coordinate's values below it. It is found bit by
// bit, since a thread has no room to sort.
LOCALSGD_INLINE float valueOfRank(float* const* updates, uint32_t count, size_t at, uint32_t rank) {
  uint32_t place = 0;
  for (uint32_t bit = 1u << 31; bit > 0; bit /= 2) {
    const float trial = floatAt(place | bit);
    uint32_t below = 0;
    for (uint32_t i = 0; i < count; ++i) below += updates[i][at] < trial;
    if (below <= rank) place |= bit;
  }
  return floatAt(place);
}

__global__ void __launch_bounds__(kBlockThreads)
    trimmedMeans(float* const* updates, uint32_t count, uint32_t trimmed, Extent extent,
                 float* target) {
  const ThreadGroup group = thisGridRow();
  for (size_t at = extent.begin + group.rank; at < extent.end; at += group.size) {
    const float low = valueOfRank(updates, count, at, trimmed);
    const float high = valueOfRank(updates, count, at, count - 1 - trimmed);
    // Each value that is trimmed counts as its bound, and is then taken away.
    double sum = 0;
    for (uint32_t i = 0; i < count; ++i) sum += fminf(fmaxf(updates[i][at], low), high);
    sum -= trimmed * (double{low} + high);
    target[at] = static_cast<float>(sum / (count - 2 * trimmed));
  }
}

// In these two, row y of the grid takes update y, and `copy` has a row of the extent for each.
__global__ void __launch_bounds__(kBlockThreads)
    copyStrip(float* const* updates, Extent extent, float* copy) {
  const ThreadGroup group = thisGridRow();
  const size_t length = extent.end - extent.begin;
  for (size_t at = group.rank; at < length; at += group.size)
    copy[blockIdx.y * length + at] = updates[blockIdx.y][extent.begin + at];
}

__global__ void __launch_bounds__(kBlockThreads)
    mixStrip(const float* copy, const float* weights, Extent extent, float* const* updates) {
  const ThreadGroup group = thisGridRow();
  const size_t length = extent.end - extent.begin, count = gridDim.y;
  for (size_t at = group.rank; at < length; at += group.size) {
    double sum = 0;
    for (size_t j = 0; j < count; ++j)
      sum += double{weights[blockIdx.y * count + j]} * copy[j * length + at];
    updates[blockIdx.y][extent.begin + at] = static_cast<float>(sum);
  }
}

LaunchConfig gridFor(Extent extent, size_t rows = 1) {
  const size_t length = extent.end - extent.begin;
  return {dim3(blocksFor(length), rows), threadsFor(length)};
}

// Each method leaves nothing queued, so that the next may use the buffers.
class DeviceArithmetic final : public UpdateArithmetic {
 public:
  DeviceArithmetic(CudaStream& stream, RobustBuffers& buffers)
      : stream_(stream), buffers_(buffers) {}

  std::vector<double> findCentre(const WeightedSum& sum, float* centre, Updates measured,
                                 Extent extent) override {
    if (extent.begin == extent.end) return std::vector<double>(measured.size());
    stream_.launch(sumTerms, gridFor(extent), stream_.upload(buffers_.slots, sum.terms),
                   stream_.upload(buffers_.weights, sum.weights), sum.terms.size(), extent, centre);
    stream_.synchronize();
    return distancesOf(measured, centre, 1, extent);
  }

  void trimmedMean(Updates updates, size_t trimmed, float* target, Extent extent) override {
    if (extent.begin == extent.end) return;
    stream_.launch(trimmedMeans, gridFor(extent), stream_.upload(buffers_.slots, updates),
                   updates.size(), trimmed, extent, target);
    stream_.synchronize();
  }

  std::vector<double> pairDistances(Updates updates, const float*, Extent extent) override {
    return distancesOf(updates, nullptr, updates.size(), extent);
  }

  void mix(Updates updates, std::span<const float> weights, Extent extent) override {
    const size_t count = updates.size();
    const size_t strip = std::min(kMostCopied / count, extent.end - extent.begin);
    float* const* const slots = stream_.upload(buffers_.slots, updates);
    const float* const matrix = stream_.upload(buffers_.weights, weights);
    buffers_.values.reserve(sizeof(float) * count * strip);
    float* const copy = buffers_.values.as<float>();
    for (size_t at = extent.begin; at < extent.end; at += strip) {
      const Extent part{at, std::min(at + strip, extent.end)};
      stream_.launch(copyStrip, gridFor(part, count), slots, part, copy);
      stream_.launch(mixStrip, gridFor(part, count), copy, matrix, part, slots);
    }
    stream_.synchronize();
  }

 private:
  std::vector<double> distancesOf(Updates updates, const float* centre, size_t rows,
                                  Extent extent) {
    std::vector<double> distances(rows * updates.size());
    if (distances.empty() || extent.begin == extent.end) return distances;
    const size_t bytes = sizeof(double) * distances.size();
    buffers_.values.reserve(bytes);
    const LaunchConfig grid{dim3(updates.size(), rows), threadsFor(extent.end - extent.begin),
                            kBlockSumBytes};
    stream_.launch(measure, grid, stream_.upload(buffers_.slots, updates), centre, extent,
                   buffers_.values.as<double>());
    stream_.copy(distances.data(), buffers_.values.as<double>(), bytes);
    stream_.synchronize();
    return distances;
  }

  CudaStream& stream_;
  RobustBuffers& buffers_;
};

}  // namespace

void DeviceExecutor::execute(const RobustAggregation& aggregation) {
  waitAndReadFault();
  if (isAbandoned()) return;
  RobustStage stage = aggregation.stage;
  stage.sources = aggregation.sources;
  std::vector<double> scalars(store_.spec().scalarCount);
  store_.readScalars(0, scalars);
  DeviceArithmetic arithmetic(stream_, robustBuffers_);
  aggregateRobustly(stage, scalars.data(), store_.layout(), arithmetic);
  if (stage.tallies.empty()) return;
  stream_.copy(store_.view().scalars, scalars.data(), sizeof(double) * scalars.size());
  stream_.synchronize();
}

}  // namespace localsgd::cuda
