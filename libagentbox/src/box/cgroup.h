#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace agentbox {

// A child of this process's own cgroup in one hierarchy.
class Cgroup {
 public:
  // Where children named `name` could be made for any of memory, pids and cpu. Makes nothing.
  static std::vector<Cgroup> Plan(std::string_view name);

  const fs::path& directory() const { return directory_; }
  bool Controls(std::string_view controller) const;

  bool Create() const;
  void Remove() const;
  // A process that writes "0" to this joins the cgroup.
  absl::StatusOr<UniqueFd> OpenEntrance() const;

  bool LimitMemory(uint64_t bytes) const;
  bool LimitPids(uint64_t count) const;
  bool LimitCpus(double cpus) const;

  // Whether the kernel has had to enforce the limit.
  bool MemoryExhausted() const;
  bool PidsExhausted() const;

 private:
  Cgroup(fs::path directory, std::vector<std::string> controllers, bool unified)
      : directory_(std::move(directory)), controllers_(std::move(controllers)), unified_(unified) {}

  bool Write(const char* file, std::string_view value) const;
  bool Counted(const char* file, std::string_view counter) const;

  fs::path directory_;
  std::vector<std::string> controllers_;
  bool unified_;  // Version 2.
};

}  // namespace agentbox
