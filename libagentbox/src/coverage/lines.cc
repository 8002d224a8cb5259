#include "coverage/lines.h"

#include "base/crypto.h"

namespace agentbox {
namespace {

// These two keep the cost near the size of the files. What is past them stays unpaired.
constexpr int kMaxPairingDepth = 16;
constexpr size_t kMaxEdits = 2000;

// Lines [old_start, old_end) of one file, and [new_start, new_end) of the other.
struct Stretch {
  size_t old_start, old_end, new_start, new_end;
};

class LineMatcher {
 public:
  LineMatcher(const LineDigests& before, const LineDigests& after)
      : before_(before), after_(after), places_(before.size(), kNoLine) {}

  std::vector<size_t> Match() && {
    Pair({0, before_.size(), 0, after_.size()}, 0);
    return std::move(places_);
  }

 private:
  using Pairs = std::vector<std::pair<size_t, size_t>>;

  void Pair(Stretch at, int depth) {
    const auto open = [&at] { return at.old_start < at.old_end && at.new_start < at.new_end; };
    while (open() && before_[at.old_start] == after_[at.new_start])
      places_[at.old_start++] = at.new_start++;
    while (open() && before_[at.old_end - 1] == after_[at.new_end - 1])
      places_[--at.old_end] = --at.new_end;
    if (!open()) return;
    const Pairs anchors = depth < kMaxPairingDepth ? LongestChain(UniqueIn(at)) : Pairs();
    if (anchors.empty()) {
      PairByEdits(at);
      return;
    }
    for (const auto& [old_place, new_place] : anchors) {
      Pair({at.old_start, old_place, at.new_start, new_place}, depth + 1);
      places_[old_place] = new_place;
      at.old_start = old_place + 1;
      at.new_start = new_place + 1;
    }
    Pair(at, depth + 1);
  }

  Pairs UniqueIn(const Stretch& at) const {
    struct Seen {
      size_t old_count = 0, new_count = 0, place = 0;
    };
    LineTable<Seen> seen(at.old_end - at.old_start + at.new_end - at.new_start);
    for (size_t i = at.old_start; i < at.old_end; ++i) ++seen[before_[i]].old_count;
    for (size_t i = at.new_start; i < at.new_end; ++i) {
      Seen& line = seen[after_[i]];
      ++line.new_count;
      line.place = i;
    }
    Pairs pairs;
    for (size_t i = at.old_start; i < at.old_end; ++i) {
      const Seen& line = seen[before_[i]];
      if (line.old_count == 1 && line.new_count == 1) pairs.emplace_back(i, line.place);
    }
    return pairs;
  }

  // The most pairs that are in order on both sides.
  static Pairs LongestChain(const Pairs& pairs) {
    std::vector<size_t> ends;  // Of the best chain of each length.
    std::vector<size_t> earlier(pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i) {
      const auto end = std::ranges::partition_point(
          ends, [&](size_t other) { return pairs[other].second < pairs[i].second; });
      earlier[i] = end == ends.begin() ? kNoLine : *(end - 1);
      (end == ends.end() ? ends.emplace_back() : *end) = i;
    }
    Pairs chain;
    for (size_t i = ends.empty() ? kNoLine : ends.back(); i != kNoLine; i = earlier[i])
      chain.push_back(pairs[i]);
    std::ranges::reverse(chain);
    return chain;
  }

  // Myers's search. reach[d][i] is how many old lines d edits get past, if i of them are removals.
  void PairByEdits(const Stretch& at) {
    const size_t old_size = at.old_end - at.old_start;
    const size_t new_size = at.new_end - at.new_start;
    std::vector<std::vector<size_t>> reach;
    const auto removes = [&reach](size_t d, size_t i) {
      return i == d || (i > 0 && reach[d - 1][i - 1] >= reach[d - 1][i]);
    };
    const auto start = [&](size_t d, size_t i) -> size_t {
      if (d == 0) return 0;
      return removes(d, i) ? reach[d - 1][i - 1] + 1 : reach[d - 1][i];
    };
    for (size_t d = 0; d <= kMaxEdits; ++d) {
      reach.emplace_back(d + 1);
      for (size_t i = 0; i <= d; ++i) {
        size_t x = start(d, i);
        size_t y = x + d - (2 * i);
        for (;
             x < old_size && y < new_size && before_[at.old_start + x] == after_[at.new_start + y];
             ++y)
          ++x;
        reach[d][i] = x;
        if (x < old_size || y < new_size) continue;
        for (size_t edits = d + 1, removals = i; edits-- > 0;) {
          for (x = start(edits, removals); x < reach[edits][removals]; ++x)
            places_[at.old_start + x] = at.new_start + x + edits - (2 * removals);
          if (edits > 0 && removes(edits, removals)) --removals;
        }
        return;
      }
    }
  }

  const LineDigests& before_;
  const LineDigests& after_;
  std::vector<size_t> places_;
};

}  // namespace

LineDigest DigestOfLine(std::string_view line) {
  LineDigest digest;
  std::memcpy(digest.data(), Sha256::Of(line).data(), digest.size());
  return digest;
}

LineDigests DigestsOfLines(std::string_view text) {
  LineDigests lines;
  while (!text.empty()) {
    const size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
    lines.push_back(DigestOfLine(text.substr(0, size)));
    text.remove_prefix(size);
  }
  return lines;
}

std::vector<size_t> MatchLines(const LineDigests& before, const LineDigests& after) {
  return LineMatcher(before, after).Match();
}

size_t LinesApart(const LineDigests& one, const LineDigests& other) {
  if (one == other) return 0;
  LineTable<uint32_t> unpaired(one.size() + other.size());
  for (const LineDigest& line : one) ++unpaired[line];
  size_t apart = one.size() + other.size();
  for (const LineDigest& line : other) {
    if (uint32_t& left = unpaired[line]; left > 0) {
      --left;
      apart -= 2;
    }
  }
  return apart;
}

bool IsSubsequence(const LineDigests& part, const LineDigests& whole) {
  size_t found = 0;
  for (const LineDigest& line : whole) {
    if (found < part.size() && part[found] == line) ++found;
  }
  return found == part.size();
}

}  // namespace agentbox
