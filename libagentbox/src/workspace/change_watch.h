#pragma once

#include <set>
#include <unordered_map>

#include "base/file_watch.h"
#include "workspace/held_file.h"
#include "workspace/stamps.h"

namespace agentbox {

// Tells which files have changed in a directory where a box is at work, apart from any .git. The
// kernel names them, so the cost follows what changed. Where it cannot, every file is looked at.
// One thread at a time.
class ChangeWatch {
 public:
  using Excludes = std::function<bool(const HeldFile& file, std::string_view name)>;
  struct Changes {
    std::map<std::string, uint64_t> written = {};  // With their sizes.
    std::set<std::string> gone = {};               // Or of another kind. These come first.
  };

  // `known` is how the files were.
  ChangeWatch(FileStamps known, Excludes excludes);

  // Catches up. The first time, that reads every directory.
  void Look(int root);
  // What that has found since the last call.
  Changes Take() { return std::exchange(changes_, {}); }
  bool Knows(const std::string& name) const { return known_.contains(name); }
  // Whether anything has changed since the last call, or since the start.
  bool Stirred(int root);

 private:
  void ReadEvents();
  void Watch(int folder, const std::string& path);
  void ScanFolder(int root, const std::string& path);
  void Examine(int root, int folder, const std::string& path, bool touched);
  void Forget(const std::string& path);

  FileStamps known_;
  Excludes excludes_;
  std::optional<Inotify> inotify_;
  size_t max_watches_;
  std::unordered_map<int, std::string> folders_;  // By their watches.
  std::set<std::string> touched_;
  bool stirred_ = false;
  bool lost_track_ = true;
  uint64_t began_ = 0;
  Changes changes_;
};

}  // namespace agentbox
