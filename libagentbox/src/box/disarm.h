#pragma once

// A mount cannot guard a name that does not exist yet. Either the name is held, or what a box puts
// there is made harmless, and nothing of it is lost.

#include "base/files.h"

namespace agentbox {

// Empty files and directories that hold a name in a workspace, so that it can be mounted over. They
// go with this object, unless they have been filled or another box is using them.
class HeldNames {
 public:
  explicit HeldNames(fs::path workspace) : workspace_(std::move(workspace)) {}
  HeldNames(const HeldNames&) = delete;
  HeldNames& operator=(const HeldNames&) = delete;
  ~HeldNames() { Release(); }

  // Makes `path` and the directories above it. Follows no link, and gives up at the first obstacle.
  void Make(const fs::path& path, bool directory);
  // Keeps another box from removing `path`, if that one made it.
  void Share(const fs::path& path);
  void Release();

 private:
  struct Held {
    fs::path path;
    UniqueFd lock;
    bool made = false;
  };

  void Hold(const fs::path& path, bool made);

  fs::path workspace_;
  std::vector<Held> held_;
};

// A box may be changing the workspace meanwhile, so none of this follows a link.
class Disarmer {
 public:
  using Notify = std::function<void(const std::string&)>;

  Disarmer(fs::path workspace, Notify notify)
      : workspace_(std::move(workspace)), notify_(std::move(notify)) {}

  // Renames `path`, or the first link on the way to it, to NAME.from-box. It may be missing.
  absl::Status SetAside(const fs::path& path, std::string_view why) const;
  // Leaves a git directory no hooks, and only settings that run nothing.
  absl::Status DisarmDirectory(const fs::path& directory) const;
  // The same for the commands of an unfinished rebase, which git in the box may still need.
  absl::Status DisarmRebase(const fs::path& directory) const;
  // Does so for the hooks that the user's own settings look for in every worktree.
  absl::Status DisarmWorktree(const fs::path& worktree) const;

 private:
  absl::Status DisarmConfig(const fs::path& file) const;
  absl::Status DisarmHooks(const fs::path& hooks) const;

  fs::path workspace_;
  Notify notify_;
};

// Gives the owner back the use of a directory. False if that changed nothing.
bool Unlock(const fs::path& directory);

}  // namespace agentbox
