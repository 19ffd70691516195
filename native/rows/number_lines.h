// The fast path of the CSV reader: lines whose stored columns hold only plain decimals. It stops at
// any other line, and leaves that to ts/data/formats/csv.
#pragma once

#include <cstdint>
#include <span>

#include "../engine/machine/thread_pool.h"

namespace localsgd {

struct LineFormat {
  uint8_t delimiter;
  bool allowsPoints;
  // Whether the text is known to be valid UTF-8. Else only ASCII is taken.
  bool isDecoded;
  // Each column's offset in a stored row, or −1 if it is not stored.
  std::span<const int32_t> offsets;
  // The largest magnitude at each offset.
  std::span<const double> limits;
};

// Rows of `limits.size()` doubles, in blocks of one size. The first to be written is `firstRow`.
struct RowBlocks {
  std::span<const std::span<double>> blocks;
  size_t firstRow;
};

struct TakenLines {
  size_t lines, bytes;
};

size_t countLines(std::span<const uint8_t> text);

// Takes lines from the start of the text, which ends in a line break. Rows after those that it took
// may have been written too. Throws if the blocks have no room for all lines.
TakenLines takeNumberLines(ThreadPool& pool, std::span<const uint8_t> text,
                           const LineFormat& format, RowBlocks rows);

}  // namespace localsgd
