#include "box/watcher.h"

#include <linux/falloc.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "net/address.h"

namespace agentbox {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr size_t kMaxArgumentBytes = size_t{64} << 10;

// Another process's memory, fetched a page at a time: arguments tend to lie close together.
class RemoteMemory {
 public:
  explicit RemoteMemory(uint32_t pid) : pid_(static_cast<pid_t>(pid)) {}

  // Up to `size` bytes, fewer where the memory ends or, with `until_nul`, the string does.
  std::string Read(uint64_t address, size_t size, bool until_nul) {
    std::string bytes;
    while (bytes.size() < size) {
      const std::string_view page = Page(address / kPageBytes);
      if (page.empty()) break;
      const std::string_view part = page.substr(address % kPageBytes, size - bytes.size());
      const size_t end = until_nul ? part.find('\0') : std::string_view::npos;
      bytes += part.substr(0, end);
      if (end != std::string_view::npos) break;
      address += part.size();
    }
    return bytes;
  }

  std::vector<std::string> ReadArguments(uint64_t address) {
    std::vector<std::string> arguments;
    for (size_t used = 0; used < kMaxArgumentBytes; address += sizeof(uint64_t)) {
      uint64_t pointer = 0;
      const std::string bytes = Read(address, sizeof(pointer), /*until_nul=*/false);
      std::memcpy(&pointer, bytes.data(), bytes.size());
      if (pointer == 0) break;
      used += arguments.emplace_back(Read(pointer, kMaxArgumentBytes - used, /*until_nul=*/true))
                  .size() +
              1;
    }
    return arguments;
  }

 private:
  std::string_view Page(uint64_t number) {
    const auto [entry, added] = pages_.try_emplace(number, kPageBytes, '\0');
    if (added) {
      const iovec local{entry->second.data(), kPageBytes};
      // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process.
      const iovec remote{reinterpret_cast<void*>(number * kPageBytes), kPageBytes};
      if (process_vm_readv(pid_, &local, 1, &remote, 1, 0) != kPageBytes) entry->second.clear();
    }
    return entry->second;
  }

  pid_t pid_;
  std::map<uint64_t, std::string> pages_;
};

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
  const size_t first = call.data.nr == SYS_execveat ? 1 : 0;
  std::string program = memory.Read(arguments[first], kPageBytes, /*until_nul=*/true);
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
                              const std::function<bool(dev_t, uint64_t)>& may_allocate) {
  seccomp_notif call{};
  // This fails if the caller has died since the listener became readable.
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return absl::OkStatus();
  const bool allocates = call.data.nr == SYS_fallocate;
  const std::optional<Activity> activity = allocates ? std::nullopt : Describe(call, root);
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
