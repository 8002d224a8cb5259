#pragma once

#include <vector>

#include "base/files.h"

namespace agentbox {

// A directory of the user's that a box works in. Every path is free of links, except `manifest`.
struct GuardPlan {
  fs::path workspace;
  fs::path home;    // If the box has one on disk.
  fs::path common;  // A linked worktree's repository, which is mounted at its own path.
  std::vector<fs::path> granted;
  fs::path manifest;
  std::vector<fs::path> states;  // Where to look for AdoptionNote.
  bool git_writable = false;
};

// A file to touch when the user writes or trusts `manifest`. A box that is running meanwhile cannot
// otherwise tell a new manifest from one of its own making.
fs::path AdoptionNote(const fs::path& state, const fs::path& manifest);

}  // namespace agentbox
