#include "box/workspace_scan.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/strings.h"

namespace agentbox {
namespace {

constexpr int kMaxScanDepth = 4;
constexpr size_t kMaxDirectories = 2000;
constexpr std::array kNotSearched = {"node_modules", ".venv", "venv", "target", "build", "vendor"};

bool IsEnvFile(std::string_view name) {
  constexpr std::array kTemplates = {".example", ".sample", ".template", ".dist", ".defaults"};
  const auto ends = [name](const char* suffix) { return name.ends_with(suffix); };
  return (name == ".env" || name.starts_with(".env.")) && std::ranges::none_of(kTemplates, ends);
}

}  // namespace

WorkspaceScan ScanWorkspace(const fs::path& workspace) {
  WorkspaceScan scan;
  std::deque<std::pair<fs::path, int>> pending = {{workspace, 0}};
  for (size_t searched = 0; !pending.empty() && searched < kMaxDirectories; ++searched) {
    const auto [directory, depth] = pending.front();
    pending.pop_front();
    std::error_code error;
    for (fs::directory_iterator entry(directory, error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      const std::string name = entry->path().filename();
      std::error_code ignored;
      if (name == ".git") {
        scan.repositories.push_back(entry->path());
      } else if (!entry->is_symlink(ignored) && entry->is_directory(ignored)) {
        if (depth < kMaxScanDepth && !Has(kNotSearched, name))
          pending.emplace_back(entry->path(), depth + 1);
      } else if (IsEnvFile(name) && entry->is_regular_file(ignored)) {
        const fs::path real = ResolveExisting(entry->path());
        if (IsWithin(real, workspace) && !Has(scan.env_files, real)) scan.env_files.push_back(real);
      }
    }
  }
  std::ranges::sort(scan.env_files);
  return scan;
}

}  // namespace agentbox
