#pragma once

#include "base/json.h"
#include "workspace/modules.h"

namespace agentbox {

struct HistoryLimit {
  uint64_t commits = 50;
  // Go further, up to 10,000 commits, to reach the nearest tag and the default branch.
  bool elastic = false;
};

// What a copy has of one module's past. Other branches, stashes and dropped commits stay outside,
// and the cost does not grow with the history.
struct CopiedHistory {
  static absl::StatusOr<CopiedHistory> Choose(const Modules& modules, size_t index,
                                              HistoryLimit limit);
  static CopiedHistory FromJson(const Json& json);
  Json ToJson() const;

  // Every commit and tag from which the rest can be reached.
  Strings Tips() const;
  // Writes the objects that `git` has of it as a pack, whose name starts with `prefix`, and
  // returns that file.
  absl::StatusOr<fs::path> Pack(const Git& git, const fs::path& prefix) const;
  // Gives a new git directory its refs, with HEAD at `commit`.
  absl::Status WriteRefs(const fs::path& git_directory, const std::string& commit) const;

  std::string head;
  std::string branch = {};                          // Its full name; empty if HEAD is detached.
  std::map<std::string, std::string> refs = {};     // Tags and remote branches.
  std::map<std::string, std::string> aliases = {};  // From a remote's HEAD to its default branch.
  Strings shallow = {};                             // The commits whose parents are left out.
  bool partial = false;                             // A partial clone had no more.
};

}  // namespace agentbox
