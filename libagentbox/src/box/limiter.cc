#include "box/limiter.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"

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

// Where children named `name` could be made for any of memory, pids and cpu. Makes nothing.
std::vector<Cgroup> PlanCgroups(std::string_view name) {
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
    Strings controllers;
    for (const std::string_view controller : Fields(Trim(offered), unified ? ' ' : ',')) {
      if (wanted(controller)) controllers.emplace_back(controller);
    }
    if (!controllers.empty()) cgroups.push_back({own / name, std::move(controllers), unified});
  }
  return cgroups;
}

bool SetLimit(const Cgroup& cgroup, const char* file, uint64_t value) {
  const absl::StatusOr<UniqueFd> fd = OpenFile(cgroup.directory / file, O_WRONLY);
  return fd.ok() && WriteAll(fd->get(), Cat(value), file).ok();
}

bool LimitMemory(const Cgroup& cgroup, uint64_t bytes) {
  const bool unified = cgroup.unified;
  if (!SetLimit(cgroup, unified ? "memory.max" : "memory.limit_in_bytes", bytes)) return false;
  // These exist only where the kernel accounts for swap.
  SetLimit(cgroup, unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
           unified ? 0 : bytes);
  return true;
}

bool LimitCpus(const Cgroup& cgroup, double cpus) {
  constexpr double kPeriodMicros = 100000;  // The kernel's default.
  return SetLimit(cgroup, cgroup.unified ? "cpu.max" : "cpu.cfs_quota_us",
                  static_cast<uint64_t>(cpus * kPeriodMicros));
}

// Whether the kernel has had to enforce the limit that `counter` is for.
bool Counted(const Cgroup& cgroup, const char* file, std::string_view counter) {
  const std::string counters = ReadFile(cgroup.directory / file, kMaxFileBytes).value_or("");
  return std::ranges::any_of(Fields(counters, '\n'), [counter](std::string_view line) {
    return Consume(line, counter) && Consume(line, " ") && line != "0";
  });
}

std::string ReadProc(int proc, const std::string& pid, std::string_view file) {
  const UniqueFd fd(openat(proc, Cat(pid, '/', file).c_str(), O_RDONLY | O_CLOEXEC));
  return fd ? ReadAll(fd.get(), size_t{64} << 10, file).value_or("") : "";
}

// The number on the line that starts with `name`, in a file such as /proc/PID/status.
uint64_t Field(std::string_view text, std::string_view name) {
  const size_t at = text.find(Cat('\n', name));
  if (at == std::string_view::npos) return 0;
  const std::string_view rest = Trim(text.substr(at + 1 + name.size(), 32));
  return ParseUint(rest.substr(0, rest.find_first_of(" \n"))).value_or(0);
}

}  // namespace

Strings ProcessesIn(int proc) {
  Strings pids = ListDirectory(proc, ".").value_or(Strings());
  std::erase_if(pids, [](const std::string& name) { return !IsDigit(name[0]) || name == "1"; });
  return pids;
}

Limiter::Limiter(const Limits& limits, std::string_view cgroup_name)
    : limits_(limits), cgroups_(PlanCgroups(cgroup_name)) {
  std::erase_if(cgroups_, [this](const Cgroup& cgroup) {
    return !Has(cgroup.controllers, "memory") && !Has(cgroup.controllers, "pids") &&
           !NeedsCpuLimit();
  });
}

Limiter::~Limiter() {
  for (const Cgroup& cgroup : cgroups_) rmdir(cgroup.directory.c_str());
}

bool Limiter::NeedsCpuLimit() const { return limits_.cpus < static_cast<double>(UsableCpus()); }

absl::StatusOr<std::vector<UniqueFd>> Limiter::Apply() {
  enforcement_ = {
      .memory = "watchdog", .cpus = NeedsCpuLimit() ? "affinity" : "machine", .pids = "watchdog"};
  std::vector<UniqueFd> entrances;
  for (const Cgroup& cgroup : cgroups_) {
    if (mkdir(cgroup.directory.c_str(), 0755) != 0) continue;
    // Moving one thread avoids a lock that makes moving a whole process take milliseconds.
    absl::StatusOr<UniqueFd> entrance =
        OpenFile(cgroup.directory / (cgroup.unified ? "cgroup.procs" : "tasks"), O_WRONLY);
    if (!entrance.ok()) continue;
    entrances.push_back(*std::move(entrance));
    if (Has(cgroup.controllers, "memory") && LimitMemory(cgroup, limits_.memory)) memory_ = &cgroup;
    if (Has(cgroup.controllers, "pids") && SetLimit(cgroup, "pids.max", limits_.pids))
      pids_ = &cgroup;
    if (Has(cgroup.controllers, "cpu") && NeedsCpuLimit() && LimitCpus(cgroup, limits_.cpus))
      enforcement_.cpus = "cgroup";
  }
  if (memory_ != nullptr) enforcement_.memory = "cgroup";
  if (pids_ != nullptr) enforcement_.pids = "cgroup";
  if (limits_.require_kernel &&
      (memory_ == nullptr || pids_ == nullptr || enforcement_.cpus == "affinity")) {
    return Unready("box.require_limits is set, but this process may not make cgroups (memory: ",
                   enforcement_.memory, ", pids: ", enforcement_.pids,
                   ", cpus: ", enforcement_.cpus,
                   "); run it in a cgroup that is delegated to you, or unset that key");
  }
  return entrances;
}

std::string_view Limiter::Exceeded(int proc) const {
  if (memory_ != nullptr &&
      Counted(*memory_, memory_->unified ? "memory.events" : "memory.oom_control", "oom_kill"))
    return "memory";
  if (pids_ != nullptr && Counted(*pids_, "pids.events", "max")) return "pids";
  return memory_ == nullptr || pids_ == nullptr ? Watch(proc) : "";
}

std::string_view Limiter::Watch(int proc) const {
  const Strings pids = ProcessesIn(proc);
  if (pids_ == nullptr && pids.size() > limits_.pids) return "pids";
  uint64_t threads = 0;
  std::vector<uint64_t> resident_kib;
  uint64_t total_kib = 0;
  for (const std::string& pid : pids) {
    const std::string status = ReadProc(proc, pid, "status");
    threads += Field(status, "Threads:");
    total_kib += resident_kib.emplace_back(Field(status, "RssAnon:") + Field(status, "RssShmem:"));
  }
  if (pids_ == nullptr && threads > limits_.pids) return "pids";
  if (memory_ != nullptr || total_kib <= limits_.memory >> 10) return "";
  // That sum counts shared pages once for each process. The slower, exact one decides.
  total_kib = 0;
  for (size_t i = 0; i < pids.size(); ++i) {
    const std::string shares = ReadProc(proc, pids[i], "smaps_rollup");
    total_kib +=
        shares.empty() ? resident_kib[i] : Field(shares, "Pss_Anon:") + Field(shares, "Pss_Shmem:");
  }
  return total_kib > limits_.memory >> 10 ? "memory" : "";
}

}  // namespace agentbox
