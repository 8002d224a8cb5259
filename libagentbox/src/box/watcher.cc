#include "box/watcher.h"

#include <linux/falloc.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "box/remote_memory.h"
#include "net/address.h"

namespace agentbox {
namespace {

constexpr size_t kMaxProgramBytes = 4096;

// A search through PATH tries each directory in turn. A box cannot write these, so a miss there is
// certain and need not be recorded.
bool IsSearchMiss(const fs::path& program, const fs::path& root) {
  constexpr std::array kDirectories = {"/usr/local/bin",  "/usr/bin",  "/bin",
                                       "/usr/local/sbin", "/usr/sbin", "/sbin"};
  if (!Has(kDirectories, program.parent_path().native())) return false;
  // An image's link could lead to a directory that the box can write.
  const fs::path file = Cat(root, program);
  return !Exists(file) && (root.empty() || IsWithin(ResolveExisting(file), root));
}

std::optional<Activity> Describe(const seccomp_notif& call, const fs::path& root) {
  RemoteMemory memory(call.pid);
  const auto& arguments = call.data.args;
  if (call.data.nr == SYS_connect) {
    const auto to =
        Endpoint::FromSocketAddress(memory.Read(arguments[1], sizeof(sockaddr_storage), false));
    // The box's loopback holds only its own servers and the gate, which reports for itself.
    if (!to || to->reach() == Endpoint::Reach::kLoopback) return std::nullopt;
    return Activity{.kind = Activity::Kind::kConnect, .target = to->ToString()};
  }
  if (call.data.nr != SYS_execve && call.data.nr != SYS_execveat) return std::nullopt;
  const size_t first = call.data.nr == SYS_execveat ? 1 : 0;
  std::string program = memory.Read(arguments[first], kMaxProgramBytes, /*until_nul=*/true);
  if (IsSearchMiss(program, root)) return std::nullopt;
  return Activity{.kind = Activity::Kind::kExec,
                  .target = std::move(program),
                  .argv = memory.ReadArguments(arguments[first + 1])};
}

// One call can take a whole disk, faster than any watchdog looks.
bool Fits(const seccomp_notif& call, const std::function<bool(dev_t, uint64_t)>& may_allocate) {
  const auto& arguments = call.data.args;
  struct stat file{};
  if ((arguments[1] & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) !=
          0 ||
      stat(Cat("/proc/", call.pid, "/fd/", static_cast<int>(arguments[0])).c_str(), &file) != 0) {
    return true;
  }
  const uint64_t held = static_cast<uint64_t>(file.st_blocks) * 512;
  const uint64_t reused = arguments[2] < held ? held - arguments[2] : 0;
  return arguments[3] <= reused || may_allocate(file.st_dev, arguments[3] - reused);
}

}  // namespace

absl::Status ServeWatchedCall(int listener, const std::filesystem::path& root,
                              const std::function<absl::Status(const Activity&)>& report,
                              const std::function<bool(dev_t, uint64_t)>& may_allocate,
                              const OnLookup& on_lookup) {
  seccomp_notif call{};
  // This fails if the caller has died since the listener became readable.
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return absl::OkStatus();
  if (on_lookup) ReportLookups(call, on_lookup);
  const bool allocates = call.data.nr == SYS_fallocate;
  const std::optional<Activity> activity = Describe(call, root);
  absl::Status status;
  // Had the caller died meanwhile, the memory might have been another process's.
  if (activity && ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0) {
    status = CallHost(report, *activity);
  }
  seccomp_notif_resp response{.id = call.id, .val = 0, .error = -EPERM, .flags = 0};
  if (allocates && !Fits(call, may_allocate)) {
    response.error = -EDQUOT;
  } else if (status.ok()) {
    response = {.id = call.id, .val = 0, .error = 0, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  }
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  return status;
}

}  // namespace agentbox
