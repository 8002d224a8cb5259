#pragma once

#include <vector>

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

}  // namespace agentbox
