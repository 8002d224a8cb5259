#pragma once

// A savepoint is a tree of listings in an ObjectFile, and its id is that of the top one.

#include "agentbox/redactor.h"
#include "agentbox/result.h"
#include "workspace/object_file.h"

namespace agentbox {

struct SavedEntry {
  enum class Kind : char {
    kFile = 'f',
    kLink = 'l',
    kDirectory = 'd',
    // These two are only named.
    kTooLarge = 'b',
    kApart = 'x',  // A mount, something that is excluded, or a directory that lies too deep.
  };

  bool is_left_out() const { return kind == Kind::kTooLarge || kind == Kind::kApart; }
  bool operator==(const SavedEntry&) const = default;

  std::string name = {};
  Kind kind = Kind::kDirectory;
  uint32_t mode = 0;
  int64_t modified = 0;  // A file's, in nanoseconds.
  uint64_t size = 0;
  Hash id = {};
};

// Sorted by name.
using SavedListing = std::vector<SavedEntry>;

void AppendEntry(std::string& listing, const SavedEntry& entry);
absl::StatusOr<SavedListing> ReadListing(const ObjectFile& objects, const Hash& id);

// Calls `visit` for each name that differs between two listings, with null for the side that lacks
// it.
absl::Status ForEachDifference(
    const SavedListing& before, const SavedListing& after,
    const std::function<absl::Status(const SavedEntry*, const SavedEntry*)>& visit);

// What a patch leaves as it was.
struct SavedPatchRules {
  std::function<bool(std::string_view name)> keeps_out = {};  // Files, by their last name.
  Strings protect = {};                                       // Patterns of .gitignore.
};

// The difference between two savepoints as a patch, in `file`. It has what git would have: no
// times, no empty directories and no .git. Repositories and kept-out files that differ are added to
// `kept`. `scratch` is an empty directory.
absl::StatusOr<PatchSummary> TakeSavedPatch(const ObjectFile& objects, const Hash& before,
                                            const Hash& after, const SavedPatchRules& rules,
                                            const Redactor& redactor, const fs::path& scratch,
                                            const fs::path& file, KeptWork& kept);

// Applies such a patch to the files in `root`, whole or not at all. Aborted if it does not fit.
absl::Status ApplySavedPatch(const fs::path& patch, const fs::path& root, const fs::path& scratch);

}  // namespace agentbox
