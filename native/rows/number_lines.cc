#include "number_lines.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "../engine/require.h"
#include "decimal.h"

namespace localsgd {
namespace {

// Threads take about this many bytes at a time.
constexpr size_t kPieceBytes = 1 << 15;
// What a byte costs, in the pool's multiply-adds.
constexpr double kByteWork = 30;

struct Piece {
  std::span<const uint8_t> text;
  size_t firstRow;
  TakenLines taken;
};

const uint8_t* skipCell(const uint8_t* at, const LineFormat& format) {
  const uint8_t highest = format.isDecoded ? 0xff : 0x7f;
  while (*at != format.delimiter && *at != '\n' && *at != '\r' && *at != '"' && *at != 0 &&
         *at <= highest)
    ++at;
  return at;
}

// Returns the start of the next line, or null if this one is not plain.
const uint8_t* takeLine(const uint8_t* at, const uint8_t* end, const LineFormat format,
                        double* row) {
  for (size_t column = 0;; ++at) {
    const int32_t offset = format.offsets[column];
    if (offset < 0) {
      at = skipCell(at, format);
    } else {
      double value;
      at = scanDecimal(at, end, format.allowsPoints, value);
      if (!at || !(std::abs(value) <= format.limits[offset])) return nullptr;
      row[offset] = value;
    }
    if (++column == format.offsets.size()) break;
    if (*at != format.delimiter) return nullptr;
  }
  at += *at == '\r';
  return *at == '\n' ? at + 1 : nullptr;
}

void takePiece(Piece& piece, const LineFormat& format, const RowBlocks& rows) {
  const size_t width = format.limits.size(), blockRows = rows.blocks[0].size() / width;
  const uint8_t *at = piece.text.data(), *const end = at + piece.text.size();
  size_t block = piece.firstRow / blockRows, row = piece.firstRow % blockRows, lines = 0;
  for (; at < end; ++lines) {
    const uint8_t* next = takeLine(at, end, format, &rows.blocks[block][row * width]);
    if (!next) break;
    at = next;
    if (++row == blockRows) row = 0, ++block;
  }
  piece.taken = {lines, static_cast<size_t>(at - piece.text.data())};
}

}  // namespace

size_t countLines(std::span<const uint8_t> text) {
  // Counts of one byte let the compiler compare a whole vector at once.
  constexpr size_t kRun = 240;
  size_t count = 0, at = 0;
  for (; at + kRun <= text.size(); at += kRun) {
    uint8_t some = 0;
    for (size_t i = 0; i < kRun; ++i) some += text[at + i] == '\n';
    count += some;
  }
  return count + std::count(text.begin() + at, text.end(), '\n');
}

TakenLines takeNumberLines(ThreadPool& pool, std::span<const uint8_t> text,
                           const LineFormat& format, RowBlocks rows) {
  const size_t width = format.limits.size();
  require(!text.empty() && text.back() == '\n' && format.delimiter != '\n', "expected whole lines");
  require(!format.offsets.empty() && width > 0 && !rows.blocks.empty(), "expected some columns");
  for (const int32_t offset : format.offsets)
    require(offset < 0 || static_cast<size_t>(offset) < width, "an offset is out of range");
  for (const auto block : rows.blocks)
    require(block.size() == rows.blocks[0].size() && block.size() >= width, "unlike blocks");

  std::vector<Piece> pieces;
  size_t row = rows.firstRow;
  for (auto rest = text; !rest.empty(); rest = rest.subspan(pieces.back().text.size())) {
    const auto last =
        std::find(rest.begin() + std::min(kPieceBytes, rest.size() - 1), rest.end(), '\n');
    pieces.push_back({{rest.begin(), last + 1}, row, {}});
    row += countLines(pieces.back().text);
  }
  require(row <= rows.blocks.size() * (rows.blocks[0].size() / width), "no room for the rows");

  // Once a piece has stopped, the later ones are of no use.
  std::atomic<size_t> stopped = SIZE_MAX;
  pool.forRanges(pieces.size(), kByteWork * kPieceBytes, [&](size_t begin, size_t end, int) {
    for (size_t i = begin; i < end && i < stopped; ++i) {
      takePiece(pieces[i], format, rows);
      if (pieces[i].taken.bytes < pieces[i].text.size()) stopped = i;
    }
  });
  TakenLines total{};
  for (const Piece& piece : pieces) {
    total = {total.lines + piece.taken.lines, total.bytes + piece.taken.bytes};
    if (piece.taken.bytes < piece.text.size()) break;
  }
  return total;
}

}  // namespace localsgd
