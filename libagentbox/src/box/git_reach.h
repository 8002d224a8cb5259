#pragma once

// Works out what the user's git would run, or read as its settings, in a workspace.

#include <set>

#include "base/files.h"
#include "box/git_config.h"

namespace agentbox {

// Every path is free of links, and empty if there is none.
struct GitRepository {
  // `entry` is a .git of any type.
  static GitRepository OfWorktree(const fs::path& entry);
  static GitRepository OfDirectory(const fs::path& directory);

  GitConfig Config() const;
  size_t HashBytes() const;
  // Whether the repository itself says that `worktree` is its own.
  bool PointsBack() const;

  fs::path worktree;
  fs::path directory;
  fs::path common;  // Differs from `directory` for a linked worktree.
};

class GitReach {
 public:
  enum class Kind { kProgram, kSettings, kHooks };
  struct Target {
    fs::path real;
    Kind kind = Kind::kProgram;
    bool exists = false;
  };

  explicit GitReach(fs::path workspace) : workspace_(std::move(workspace)) {}

  // With the user's and the system's settings, whatever conditions they are included under.
  void AddRepository(const GitRepository& repository);
  // One more path that the host relies on. Returns where it leads.
  fs::path Add(const fs::path& path, Kind kind = Kind::kProgram);

  // What must not change, by the names that lead to it. All lie in the workspace.
  const std::map<fs::path, Target>& targets() const { return targets_; }
  // The directories and links on the way, which must stay where they are.
  const std::set<fs::path>& passages() const { return passages_; }
  // Settings files, wherever they lie, and the files of keys and cookies that they name.
  const std::set<fs::path>& configs() const { return configs_; }
  const std::set<fs::path>& credentials() const { return credentials_; }

 private:
  fs::path Follow(const fs::path& path);
  void AddConfig(const fs::path& file, Kind kind);
  void AddSetting(const GitSetting& setting, const fs::path& file);
  void AddHooks(const fs::path& directory, int depth);
  void AddScript(const fs::path& file);
  void AddCommands(std::string_view text, const fs::path& script);
  bool FirstVisit(const fs::path& path);

  fs::path workspace_;
  fs::path base_;  // Where the current repository's programs start.
  std::set<fs::path> visited_;
  std::map<fs::path, Target> targets_;
  std::set<fs::path> passages_;
  std::set<fs::path> configs_;
  std::set<fs::path> credentials_;
};

// Whether git runs a hook of this name.
bool IsHookName(std::string_view name);

}  // namespace agentbox
