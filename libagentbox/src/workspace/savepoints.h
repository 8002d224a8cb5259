#pragma once

// Saving a directory's files and putting them back, while a box may be changing them. Each step
// goes from one descriptor to the next, so no link or race leads outside.

#include "workspace/held_file.h"
#include "workspace/saved_tree.h"

namespace agentbox {

// Remembers each file's inode and change time, so that only those which changed are read again. One
// thread at a time.
class TreeSaver {
 public:
  struct Rules {
    uint64_t max_file_bytes = uint64_t{1} << 30;
    std::function<bool(const HeldFile& file, std::string_view name)> excludes = {};
  };
  struct Saved {
    Hash id = {};
    uint64_t files = 0;
    uint64_t bytes = 0;
    Strings left_out = {};
  };

  explicit TreeSaver(Rules rules) : rules_(std::move(rules)) {}

  absl::StatusOr<Saved> Save(int root, ObjectFile& objects);

 private:
  struct Node {
    SavedEntry entry;
    uint64_t inode = 0;
    int64_t changed = 0;  // 0 if a change might not show in it.
    bool stale = true;    // It may differ, or holds something that may.
    std::vector<Node> children = {};
  };
  using Folders = std::vector<std::pair<std::string, Node*>>;

  void FindStale(int root);
  absl::Status ReadDirectory(HeldFile& directory, Node& node, size_t depth, ObjectFile& objects);
  absl::StatusOr<bool> ReadEntry(int parent, Node& node, size_t depth, ObjectFile& objects);
  absl::Status ReadContents(HeldFile& file, Node& node, ObjectFile& objects) const;
  void Stamp(Node& node, const struct statx& status) const;
  static bool Matches(const Node& node, int directory, const char* name);
  static void Count(const Node& node, const std::string& prefix, Saved& saved);

  Rules rules_;
  Node top_;
  int64_t began_ = 0;
};

// Turns the files beneath `root`, which were just saved as `now`, into those of `wanted`. What
// either left out stays. Returns the files of which only the time differed.
absl::StatusOr<Strings> RestoreTree(int root, const ObjectFile& objects, const Hash& now,
                                    const Hash& wanted);

// Fills the empty directory `into`.
absl::Status WriteSavedTree(const ObjectFile& objects, const Hash& id, const fs::path& into);

}  // namespace agentbox
