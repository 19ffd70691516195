// The machine's limits, on all cores: multiply-adds a second from registers, and bytes read a
// second from memory. Each is the best of several short tries.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kLanes = 16 };
#elif defined(__AVX__)
enum { kLanes = 8 };
#else
enum { kLanes = 4 };
#endif
enum { kChains = 12, kLoops = 20000000, kStreams = 8, kTries = 9, kMostThreads = 1024 };
typedef float Floats __attribute__((vector_size(4 * kLanes)));

static size_t vectorsEach;
static volatile float sink = 1;

static void* multiply(void* unused) {
  const Floats factor = (Floats){0} + sink * 0.5f;
  Floats sums[kChains];
  for (int c = 0; c < kChains; ++c) sums[c] = factor + (float)c;
  for (int loop = 0; loop < kLoops; ++loop) {
#pragma GCC unroll 12
    for (int c = 0; c < kChains; ++c) sums[c] = sums[c] * factor + factor;
  }
  for (int c = 0; c < kChains; ++c) sink = sums[c][0];
  return unused;
}

// Several streams keep more requests in flight than one does.
static void* stream(void* memory) {
  const Floats* vectors = memory;
  const size_t length = vectorsEach / kStreams - 5;
  Floats sums[kStreams] = {0};
  for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll 8
    for (int s = 0; s < kStreams; ++s) sums[s] += vectors[s * length + i];
  }
  for (int s = 0; s < kStreams; ++s) sink = 1 + sums[s][0];
  return NULL;
}

static double bestSeconds(void* (*work)(void*), int threads, Floats* memory) {
  double best = 1e9;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    pthread_t started[kMostThreads];
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int t = 0; t < threads; ++t)
      pthread_create(&started[t], NULL, work, memory + t * vectorsEach);
    for (int t = 0; t < threads; ++t) pthread_join(started[t], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    const double seconds = end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec);
    if (seconds < best) best = seconds;
  }
  return best;
}

int main(int count, char** words) {
  const int threads = count > 1 ? atoi(words[1]) : 1;
  const size_t bytes = (size_t)1 << 30;
  Floats* memory = aligned_alloc(1 << 21, bytes);
  if (!memory || threads < 1 || threads > kMostThreads) return 1;
#if defined(MADV_HUGEPAGE)
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  memset(memory, 1, bytes);
  vectorsEach = bytes / sizeof(Floats) / threads;
  printf("{\"multiplyAdds\": %g, \"bytes\": %g}\n",
         (double)threads * kLoops * kChains * kLanes / bestSeconds(multiply, threads, memory),
         bytes / bestSeconds(stream, threads, memory));
}
