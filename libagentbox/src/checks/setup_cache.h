#pragma once

#include "box/watcher.h"
#include "workspace/stamps.h"

namespace agentbox {

// What set-up commands made in a workspace and its HOME, with every file that they looked at or
// for. It is reused only where all of those are the same, so the commands would do the same again.
// What they got from the network cannot be compared, so it lasts a day.
class SetupCache {
 public:
  // Looks at `workspace` as it is before the set-up. `recipe` is all but files that could change
  // the outcome, and holds the commands.
  static absl::StatusOr<SetupCache> Open(const fs::path& root, const fs::path& workspace,
                                         std::string_view recipe);

  // False, with nothing changed, unless there is a copy that fits. `home` must not exist.
  absl::StatusOr<bool> Restore(const fs::path& home) const;

  // Is to be told of each look-up while the set-up runs, before it takes effect.
  void Note(const Lookup& lookup);
  // Keeps what the set-up made. Nothing that an agent wrote may have had a part in it.
  absl::Status Save(const fs::path& home) const;

 private:
  SetupCache(fs::path root, fs::path workspace)
      : root_(std::move(root)), workspace_(std::move(workspace)) {}

  // What an input is like now. Its first letter gives its kind, and the rest its name.
  std::string Describe(const std::string& input) const;
  std::vector<fs::path> Entries() const;
  absl::Status Unpack(const fs::path& entry, const Strings& outputs, const fs::path& home) const;
  void Evict() const;

  fs::path root_;
  fs::path workspace_;
  std::string recipe_;  // Its digest, which starts the name of each entry.
  FileStamps before_;
  std::map<std::string, std::string> inputs_;
  bool complete_ = true;  // Whether those are all.
};

}  // namespace agentbox
