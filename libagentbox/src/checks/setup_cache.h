#pragma once

#include "base/json.h"
#include "box/watcher.h"
#include "workspace/stamps.h"

namespace agentbox {

// What set-up commands made in a workspace and its HOME, with every file that they looked at or
// for. It is reused only where all of those are the same, so the commands would do the same again.
// What they got from the network cannot be compared, so it lasts a day. Where they have to run
// again, they start with their earlier downloads.
class SetupCache {
 public:
  // What the set-up runs on. A project's own code can leave anything among its downloads, so they
  // are passed on only to the same files, or to a commit that descends from theirs.
  struct Base {
    std::string commit;  // Empty if there are uncommitted changes.
    std::string tree;
    std::function<bool(const std::string& commit)> descends_from;
  };

  // Looks at `workspace` as it is before the set-up. `recipe` is all but files that could change
  // the outcome, and holds the commands.
  static absl::StatusOr<SetupCache> Open(const fs::path& root, const fs::path& workspace,
                                         std::string_view recipe, Base base);

  // False, with nothing changed, unless there is a copy that fits. `home` must not exist.
  absl::StatusOr<bool> Restore(const fs::path& home) const;
  // After that has failed: gives `home` the newest downloads that can be trusted, if there are any.
  absl::Status LendDownloads(const fs::path& home);

  // Is to be told of each look-up while the set-up runs, before it takes effect.
  void Note(const Lookup& lookup);
  // Keeps what the set-up made. Nothing that an agent wrote may have had a part in it.
  absl::Status Save(const fs::path& home) const;

 private:
  SetupCache(fs::path root, fs::path workspace, Base base)
      : root_(std::move(root)), workspace_(std::move(workspace)), base_(std::move(base)) {}

  // What an input is like now. Its first letter gives its kind, and the rest its name.
  std::string Describe(const std::string& input) const;
  std::vector<fs::path> Entries() const;
  absl::Status Unpack(const fs::path& entry, const Strings& outputs, const fs::path& home) const;
  // What the set-up made and removed; nothing if it might not do the same again.
  absl::StatusOr<std::optional<Strings>> Outputs() const;
  bool Trusts(const Json& origin) const;
  void Evict() const;

  fs::path root_;
  fs::path workspace_;
  Base base_;
  Json lender_;         // The origin of the downloads that it started with, if any.
  std::string recipe_;  // Its digest, which starts the name of each entry.
  FileStamps before_;
  std::map<std::string, std::string> inputs_;
  bool complete_ = true;  // Whether those are all.
};

}  // namespace agentbox
