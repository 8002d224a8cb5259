#include "box/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace agentbox {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr std::array kWanted = {"memory", "pids", "cpu"};

// A container may see its own cgroup at the root of the mount, under the host's name for it.
fs::path OwnDirectory(const fs::path& mount, std::string_view path, bool unified) {
  fs::path nested = path == "/" ? mount : mount / path.substr(1);
  if (IsDirectory(nested)) return nested;
  const std::string members =
      unified ? "" : ReadFile(mount / "cgroup.procs", kMaxFileBytes).value_or("");
  return Has(Fields(members, '\n'), Cat(getpid())) ? mount : fs::path();
}

}  // namespace

std::vector<Cgroup> Cgroup::Plan(std::string_view name) {
  std::vector<Cgroup> cgroups;
  const std::string table = ReadFile("/proc/self/cgroup", kMaxFileBytes).value_or("");
  for (std::string_view line : Fields(table, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view hierarchy = line.substr(0, line.find(':'));
    const std::string_view path = line.substr(std::min(hierarchy.size() + 1, line.size()));
    const bool unified = hierarchy.empty();
    const auto wanted = [](std::string_view controller) { return Has(kWanted, controller); };
    if (!path.starts_with('/') || Contains(path, "..") ||
        (!unified && std::ranges::none_of(Fields(hierarchy, ','), wanted))) {
      continue;
    }
    const fs::path own = OwnDirectory(fs::path("/sys/fs/cgroup") / hierarchy, path, unified);
    if (own.empty() || access(own.c_str(), W_OK) != 0) continue;
    // In version 2 a child has only the controllers that its parent already hands down.
    const std::string offered =
        unified ? ReadFile(own / "cgroup.subtree_control", kMaxFileBytes).value_or("")
                : Cat(hierarchy);
    std::vector<std::string> controllers;
    for (const std::string_view controller : Fields(Trim(offered), unified ? ' ' : ',')) {
      if (wanted(controller)) controllers.emplace_back(controller);
    }
    if (!controllers.empty())
      cgroups.push_back(Cgroup(own / name, std::move(controllers), unified));
  }
  return cgroups;
}

bool Cgroup::Controls(std::string_view controller) const { return Has(controllers_, controller); }
bool Cgroup::Create() const { return mkdir(directory_.c_str(), 0755) == 0; }
void Cgroup::Remove() const { rmdir(directory_.c_str()); }

absl::StatusOr<UniqueFd> Cgroup::OpenEntrance() const {
  // Moving one thread avoids a lock that makes moving a whole process take milliseconds.
  return OpenFile(directory_ / (unified_ ? "cgroup.procs" : "tasks"), O_WRONLY);
}

bool Cgroup::Write(const char* file, std::string_view value) const {
  const absl::StatusOr<UniqueFd> fd = OpenFile(directory_ / file, O_WRONLY);
  return fd.ok() && WriteAll(fd->get(), value, file).ok();
}

bool Cgroup::LimitMemory(uint64_t bytes) const {
  if (!Write(unified_ ? "memory.max" : "memory.limit_in_bytes", Cat(bytes))) return false;
  // These exist only where the kernel accounts for swap.
  Write(unified_ ? "memory.swap.max" : "memory.memsw.limit_in_bytes", unified_ ? "0" : Cat(bytes));
  return true;
}

bool Cgroup::LimitPids(uint64_t count) const { return Write("pids.max", Cat(count)); }

bool Cgroup::LimitCpus(double cpus) const {
  constexpr double kPeriodMicros = 100000;  // The kernel's default.
  return Write(unified_ ? "cpu.max" : "cpu.cfs_quota_us",
               Cat(static_cast<uint64_t>(cpus * kPeriodMicros)));
}

bool Cgroup::Counted(const char* file, std::string_view counter) const {
  const std::string counters = ReadFile(directory_ / file, kMaxFileBytes).value_or("");
  return std::ranges::any_of(Fields(counters, '\n'), [counter](std::string_view line) {
    return Consume(line, counter) && Consume(line, " ") && line != "0";
  });
}

bool Cgroup::MemoryExhausted() const {
  return Counted(unified_ ? "memory.events" : "memory.oom_control", "oom_kill");
}

bool Cgroup::PidsExhausted() const { return Counted("pids.events", "max"); }

}  // namespace agentbox
