#pragma once

#include <vector>

#include "base/files.h"

namespace agentbox {

struct WorkspaceScan {
  std::vector<fs::path> env_files;     // Real paths, without templates such as .env.example.
  std::vector<fs::path> repositories;  // Each .git.
};

// Runs at every start, so it is bounded: four levels, 2,000 directories, and no dependency or build
// directories.
WorkspaceScan ScanWorkspace(const fs::path& workspace);

}  // namespace agentbox
