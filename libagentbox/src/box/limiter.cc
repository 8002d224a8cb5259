#include "box/limiter.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/thread.h"

namespace agentbox {
namespace {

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

Limiter::Limiter(const Limits& limits, std::string_view cgroup_name)
    : limits_(limits), cgroups_(Cgroup::Plan(cgroup_name)) {
  std::erase_if(cgroups_, [this](const Cgroup& cgroup) {
    return !cgroup.Controls("memory") && !cgroup.Controls("pids") && !NeedsCpuLimit();
  });
}

Limiter::~Limiter() {
  for (const Cgroup& cgroup : cgroups_) cgroup.Remove();
}

bool Limiter::NeedsCpuLimit() const { return limits_.cpus < static_cast<double>(UsableCpus()); }

absl::StatusOr<std::vector<UniqueFd>> Limiter::Apply() {
  enforcement_ = {
      .memory = "watchdog", .cpus = NeedsCpuLimit() ? "affinity" : "machine", .pids = "watchdog"};
  std::vector<UniqueFd> entrances;
  for (const Cgroup& cgroup : cgroups_) {
    if (!cgroup.Create()) continue;
    absl::StatusOr<UniqueFd> entrance = cgroup.OpenEntrance();
    if (!entrance.ok()) continue;
    entrances.push_back(*std::move(entrance));
    if (cgroup.Controls("memory") && cgroup.LimitMemory(limits_.memory)) memory_ = &cgroup;
    if (cgroup.Controls("pids") && cgroup.LimitPids(limits_.pids)) pids_ = &cgroup;
    if (cgroup.Controls("cpu") && NeedsCpuLimit() && cgroup.LimitCpus(limits_.cpus))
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

int Limiter::cpus_to_keep() const {
  return enforcement_.cpus == "affinity" ? static_cast<int>(std::ceil(limits_.cpus)) : 0;
}

std::string_view Limiter::Exceeded(int proc) const {
  if (memory_ != nullptr && memory_->MemoryExhausted()) return "memory";
  if (pids_ != nullptr && pids_->PidsExhausted()) return "pids";
  return memory_ == nullptr || pids_ == nullptr ? Watch(proc) : "";
}

std::string_view Limiter::Watch(int proc) const {
  std::vector<std::string> pids = ListDirectory(proc, ".").value_or(std::vector<std::string>());
  std::erase_if(pids, [](const std::string& name) { return !IsDigit(name[0]) || name == "1"; });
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
