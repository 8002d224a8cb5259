// Making a tree from a patch of any size. `git apply` gets it a few files at a time.

#include <fcntl.h>
#include <unistd.h>

#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr uint64_t kBatchBytes = uint64_t{32} << 20;
constexpr size_t kMaxPatchLineBytes = size_t{64} << 10;

// The part of a patch that is about one file.
struct PatchSection {
  // In the order in which they make room for each other.
  enum class Kind : uint8_t { kDeletion, kRenaming, kOther };

  // Whether it has a whole file that git would have to hold, or to compare with one that is big.
  bool streams() const {
    return literal_end != 0 && kind != Kind::kRenaming && (size > kBigFileBytes || hunks == 1);
  }

  uint64_t start = 0;
  uint64_t end = 0;
  Kind kind = Kind::kOther;
  std::string path = {};  // Unless it is renamed.
  TreeEntry after = {};
  int hunks = 0;  // Of a binary patch: one forwards, and maybe one back.
  uint64_t size = 0;
  uint64_t literal_start = 0;
  uint64_t literal_end = 0;
};

// No line of a file can be taken for a header: in text it starts with a sign or a space, and in
// base 85 it has no space.
class SectionFinder {
 public:
  void Feed(std::string_view piece) {
    while (!piece.empty()) {
      const size_t length = std::min(piece.find('\n'), piece.size() - 1) + 1;
      line_ += piece.substr(0, std::min(length, kMaxPatchLineBytes - line_.size()));
      offset_ += length;
      if (piece[length - 1] == '\n') EndLine();
      piece.remove_prefix(length);
    }
    if (!sections_.empty()) sections_.back().end = offset_;
  }

  std::vector<PatchSection> Take() { return std::move(sections_); }

 private:
  void EndLine() {
    std::string_view line = line_;
    line.remove_suffix(1);
    if (Consume(line, "diff --git ")) {
      if (!sections_.empty()) sections_.back().end = line_start_;
      const std::string name =
          line.starts_with('"') ? UnquoteFromGit(line) : Cat(line.substr(0, line.size() / 2));
      sections_.push_back({.start = line_start_, .path = name.substr(name.find('/') + 1)});
    } else if (!sections_.empty()) {
      Read(line, sections_.back());
    }
    line_.clear();
    line_start_ = offset_;
  }

  void Read(std::string_view line, PatchSection& section) const {
    if (line.empty()) {
      if (section.literal_start != 0 && section.literal_end == 0) section.literal_end = line_start_;
    } else if (Consume(line, "literal ")) {
      if (++section.hunks > 1) return;
      section.size = ParseUint(line).value_or(0);
      section.literal_start = offset_;
    } else if (line.starts_with("delta ")) {
      ++section.hunks;
    } else if (line.starts_with("deleted file mode ")) {
      section.kind = PatchSection::Kind::kDeletion;
    } else if (line.starts_with("rename from ")) {
      section.kind = PatchSection::Kind::kRenaming;
    } else if (Consume(line, "new file mode ") || Consume(line, "new mode ")) {
      section.after.mode = line;
    } else if (Consume(line, "index ")) {
      const std::vector<std::string_view> words = Split(line.substr(line.rfind('.') + 1), ' ');
      section.after.id = words[0];
      if (words.size() == 2) section.after.mode = words[1];
    }
  }

  std::vector<PatchSection> sections_;
  std::string line_;
  uint64_t line_start_ = 0;
  uint64_t offset_ = 0;
};

absl::Status StreamRange(int file, uint64_t start, uint64_t end, const ByteSink& sink) {
  std::vector<char> buffer(std::min<uint64_t>(end - start, size_t{256} << 10));
  while (start < end) {
    const ssize_t got = pread(file, buffer.data(), std::min<uint64_t>(buffer.size(), end - start),
                              static_cast<off_t>(start));
    if (got <= 0) return Errno("read the patch");
    ABX_TRY(sink({buffer.data(), static_cast<size_t>(got)}));
    start += static_cast<uint64_t>(got);
  }
  return absl::OkStatus();
}

absl::Status ApplyInBatches(const Git& git, int file, std::vector<PatchSection> sections) {
  std::ranges::stable_sort(sections, {}, &PatchSection::kind);
  for (size_t first = 0, last = 0; first < sections.size(); first = last) {
    for (uint64_t bytes = 0; last < sections.size() && bytes < kBatchBytes; ++last)
      bytes += sections[last].end - sections[last].start + sections[last].size;
    const auto write = [&](const ByteSink& sink) -> absl::Status {
      for (size_t i = first; i < last; ++i)
        ABX_TRY(StreamRange(file, sections[i].start, sections[i].end, sink));
      return absl::OkStatus();
    };
    ABX_TRY(git.Feed({"apply", "--cached", "--whitespace=nowarn"}, write));
  }
  return absl::OkStatus();
}

absl::Status ApplySections(const Git& git, int file, const std::vector<PatchSection>& sections) {
  TreeEntries deleted;
  TreeEntries written;
  std::vector<PatchSection> small;
  for (const PatchSection& section : sections) {
    if (!section.streams()) {
      small.push_back(section);
    } else if (section.kind == PatchSection::Kind::kDeletion) {
      deleted[section.path] = {};
    } else {
      written[section.path] = section.after;
      ABX_TRY(StoreLiteral(git, section.size, section.after.id, [&](const ByteSink& sink) {
        return StreamRange(file, section.literal_start, section.literal_end, sink);
      }));
    }
  }
  ABX_TRY(EditIndex(git, deleted));
  ABX_TRY(ApplyInBatches(git, file, std::move(small)));
  return EditIndex(git, written);
}

}  // namespace

absl::StatusOr<std::string> PatchedTree(const Modules& modules, const std::string& base,
                                        const fs::path& patch, const std::string& recorded) {
  SectionFinder finder;
  ABX_TRY(StreamFile(patch, [&finder](std::string_view piece) {
    finder.Feed(piece);
    return absl::OkStatus();
  }));
  ABX_LET(const UniqueFd file, OpenFile(patch, O_RDONLY));
  const Git git = modules.git();
  ABX_TRY(git.Do({"read-tree", base}));
  const absl::Status applied = ApplySections(git, file.get(), finder.Take());
  if (absl::IsFailedPrecondition(applied) && !modules.absent().empty()) {
    return Unready(
        "the patch does not fit without these submodules: ", Join(modules.absent(), ", "),
        "; run `git submodule update --init --recursive` (", applied.message(), ')');
  }
  if (absl::IsFailedPrecondition(applied))
    return Damaged("the patch does not fit its base: ", applied.message());
  ABX_TRY(applied);
  ABX_LET(std::string tree, WriteTree(git));
  if (recorded.empty()) return tree;
  ABX_LET(const std::string named, modules.Recorded(tree));
  if (named != recorded) return Damaged("base and patch do not give the tree that was recorded");
  return tree;
}

}  // namespace agentbox
