#pragma once

// Files as the digests of their lines, so that a change can be attested without its text.

#include <bit>
#include <cstring>

#include "base/common.h"

namespace agentbox {

// The first 96 bits of the SHA-256 of a line with its newline.
using LineDigest = std::array<uint8_t, 12>;
using LineDigests = std::vector<LineDigest>;

// A value for each of up to `lines` digests. They are their own hashes, and nothing is allocated
// for one, which makes this several times as fast as the standard map.
template <typename Value>
class LineTable {
 public:
  explicit LineTable(size_t lines) : slots_(std::bit_ceil((2 * lines) + 1)) {}

  Value& operator[](const LineDigest& line) {
    Slot& slot = slots_[PlaceOf(line)];
    slot.line = line;
    slot.used = true;
    return slot.value;
  }

 private:
  struct Slot {
    LineDigest line;
    bool used;
    Value value;
  };

  size_t PlaceOf(const LineDigest& line) const {
    size_t place = 0;
    std::memcpy(&place, line.data(), sizeof(place));
    for (;; ++place) {
      place &= slots_.size() - 1;
      const Slot& slot = slots_[place];
      if (!slot.used || std::memcmp(slot.line.data(), line.data(), line.size()) == 0) return place;
    }
  }

  std::vector<Slot> slots_;
};

LineDigest DigestOfLine(std::string_view line);
LineDigests DigestsOfLines(std::string_view text);

inline constexpr size_t kNoLine = SIZE_MAX;

// For each line of `before`, the place in `after` that it keeps, or kNoLine. The places increase.
// Lines that are unique on both sides are paired first, and then the longest common part between.
std::vector<size_t> MatchLines(const LineDigests& before, const LineDigests& after);

// How many lines only one of the two has, whatever their order.
size_t LinesApart(const LineDigests& one, const LineDigests& other);

bool IsSubsequence(const LineDigests& part, const LineDigests& whole);

}  // namespace agentbox
