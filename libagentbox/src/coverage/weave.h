#pragma once

// A file through a series of commits: every line that it ever had, in order, with when and by whom
// that came and went.

#include "base/json.h"
#include "coverage/object_reader.h"

namespace agentbox {

// A run, by its place among those of an attachment, from 1.
using Author = uint32_t;
inline constexpr Author kNoRun = 0;

struct FileVersion {
  std::string path;
  TreeEntry entry;
  Author author = kNoRun;
};

struct WovenLine {
  bool IsIn(size_t version) const { return born <= version && (died == 0 || version < died); }

  LineDigest digest = {};
  uint32_t born = 0;  // The first version that has it.
  uint32_t died = 0;  // The first later one that lacks it; 0 if none does.
  Author writer = kNoRun;
  Author remover = kNoRun;
};

struct Weave {
  // `authors` is how many there are. DataLoss if it is malformed.
  static absl::StatusOr<Weave> FromJson(const Json& json, size_t authors);
  Json ToJson() const;

  void Add(FileVersion version, const LineDigests& contents);
  LineDigests LinesIn(size_t version) const;
  // Who last changed its name or mode after `from`, up to `to`.
  Author MoverBetween(size_t from, size_t to) const;
  size_t last() const { return versions.size() - 1; }

  std::vector<FileVersion> versions;
  std::vector<WovenLine> lines;
};

// A tree or a commit, and who made its difference from the one before.
struct AuthoredTree {
  std::string id;
  Author author = kNoRun;
};

// A weave for each file that changes from one of `trees` to the next. It follows renames.
absl::StatusOr<std::vector<Weave>> WeaveTrees(const Git& git,
                                              const std::vector<AuthoredTree>& trees,
                                              LineReader& reader);

// Gives the lines of `weaves` the authors that they have in `truth`, which leads between the same
// files by other steps.
void TakeAuthors(const std::vector<Weave>& truth, std::vector<Weave>& weaves);

}  // namespace agentbox
