#pragma once

// What a file should be after some runs' changes, and how a real one differs from that.

#include "coverage/weave.h"

namespace agentbox {

// Who changed a line.
struct LineSource {
  auto operator<=>(const LineSource&) const = default;

  size_t use = kNoLine;  // Which of the attachments that were applied; kNoLine for none.
  Author author = kNoRun;
};

struct LineFinding {
  enum class Kind : uint8_t {
    kAdded,
    kRemoved,  // Its number is that in the file before; all others' are in the file after.
    kOmitted,  // A run added it, and the file lacks it.
    kKept,     // A run removed it, and the file has it.
  };

  Kind kind;
  size_t number;  // From 1.
  LineSource source;
};

class ExpectedFile {
 public:
  ExpectedFile() = default;
  explicit ExpectedFile(const LineDigests& before);

  // Makes the weave's change between two versions, as a three-way merge would. With `partly_there`,
  // lines that the file has gained already are not added again.
  void Apply(const Weave& weave, size_t from, size_t to, size_t use, bool partly_there);

  LineDigests lines() const;
  // For each line that one use added and a later one removed, the first.
  const std::vector<size_t>& superseded() const { return superseded_; }

  // Every difference between the file before and `after`, and between this and `after`.
  std::vector<LineFinding> Compare(const LineDigests& after) const;

 private:
  struct Line {
    LineDigest digest;
    LineSource source = {};
    size_t number = 0;  // In the file before.
    // Someone else changed this part too, so the two sides' lines may come in either order.
    bool loose = false;
  };
  // A line of the weave that either version has, and its place in the file.
  struct Step {
    const WovenLine* line;
    bool before;
    bool after;
    size_t place = kNoLine;
  };

  // `steps` and the lines [start, end) lie between the same two unique lines.
  void MergePart(std::span<const Step> steps, size_t start, size_t end, size_t use,
                 bool partly_there, std::vector<Line>& merged);
  // Pairs the lines of each loose part that `after` has in another order.
  void PairLooseParts(const LineDigests& after, std::vector<size_t>& places) const;

  std::vector<Line> lines_;
  std::vector<Line> removed_;  // Each with the source that removed it.
  std::vector<size_t> superseded_;
};

}  // namespace agentbox
