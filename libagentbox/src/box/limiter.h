#pragma once

#include "agentbox/box.h"
#include "base/files.h"

namespace agentbox {

// A child of this process's own cgroup in one hierarchy.
struct Cgroup {
  fs::path directory;
  Strings controllers;
  bool unified = false;  // Version 2.
};

// Holds a box to its memory, process and CPU limits: through cgroups where this process may make
// them, and otherwise by watching the box's /proc.
class Limiter {
 public:
  Limiter(const Limits& limits, std::string_view cgroup_name);
  Limiter(const Limiter&) = delete;
  Limiter& operator=(const Limiter&) = delete;
  ~Limiter();

  // Known before Apply, so that the helper can be told what to remove.
  const std::vector<Cgroup>& cgroups() const { return cgroups_; }

  // Makes the cgroups and returns their entrances. A process that writes "0" to one joins it.
  absl::StatusOr<std::vector<UniqueFd>> Apply();
  const Enforcement& enforcement() const { return enforcement_; }

  // "memory", "pids" or empty. `proc` is the box's /proc.
  std::string_view Exceeded(int proc) const;

 private:
  bool NeedsCpuLimit() const;
  std::string_view Watch(int proc) const;

  Limits limits_;
  std::vector<Cgroup> cgroups_;
  const Cgroup* memory_ = nullptr;
  const Cgroup* pids_ = nullptr;
  Enforcement enforcement_;
};

// The numbers of the processes in a box's /proc, other than its init.
Strings ProcessesIn(int proc);

}  // namespace agentbox
