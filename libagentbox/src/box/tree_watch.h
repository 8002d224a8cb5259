#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file_watch.h"

namespace agentbox {

// Tells which names were made, moved in or written in a set of directories.
class TreeWatch {
 public:
  struct Change {
    std::string path;
    bool is_directory = false;
  };

  // A directory that has moved is added again under its new path.
  void Add(const std::string& directory);
  // What has happened since the last call. Nothing if some of it may have been missed, as when the
  // user's allowance of watches is spent.
  std::optional<std::vector<Change>> Take();

  int fd() const { return inotify_.get(); }
  bool complete() const { return complete_; }

 private:
  Inotify inotify_;
  bool complete_ = fd() >= 0;
  std::unordered_map<int, std::string> directories_;
};

}  // namespace agentbox
