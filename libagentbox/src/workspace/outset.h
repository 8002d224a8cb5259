#pragma once

#include "workspace/maker.h"
#include "workspace/stamps.h"

namespace agentbox {

// A workspace at the moment when work began in it. With the user's repository, this is all that is
// needed to tell what was done there, even after a crash.
struct Outset {
  // Of the copy that `maker` has just made at `path` from the flat tree `tree`.
  static absl::StatusOr<Outset> Of(const WorkspaceMaker& maker, const fs::path& path,
                                   const std::string& tree);
  static absl::StatusOr<Outset> Load(const fs::path& file);
  // Syncs it.
  absl::Status Save(const fs::path& file) const;

  // Takes what has been added to the copy at `path` since as the set-up's, and so as no one's work.
  absl::Status NoteSetUp(const fs::path& path);
  // As WorkCopy::Follow.
  absl::Status Inherit(const fs::path& path, const Outset& parent, const fs::path& parents_path,
                       const Strings& retimed);

  // Whether a file is no one's work: included, the set-up's, or in an agent's own worktree.
  bool IsApart(std::string_view name) const;

  std::string tree;
  Strings filters = {};
  Strings included = {};                                // In order.
  Strings set_up = {};                                  // The outermost names, in order.
  std::map<std::string, CopiedHistory> histories = {};  // By the module's path.
  FileStamps stamps = {};
};

Json HistoriesToJson(const std::map<std::string, CopiedHistory>& histories);
std::map<std::string, CopiedHistory> HistoriesFromJson(const Json& json);

}  // namespace agentbox
