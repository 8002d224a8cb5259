#include "box/watcher.h"

#include <fcntl.h>
#include <linux/falloc.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "base/files.h"
#include "box/lookup_calls.h"
#include "box/refused_calls.h"
#include "net/address.h"
#include "net/name_addresses.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPathBytes = 4096;
// The kernel's own limit.
constexpr int kMaxLinksFollowed = 40;
constexpr size_t kMaxArgumentBytes = size_t{64} << 10;
constexpr uint64_t kPageBytes = 4096;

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

  // A list of strings that ends in a null pointer, up to 64 KiB of it.
  Strings ReadArguments(uint64_t address) {
    Strings arguments;
    for (size_t used = 0; used < kMaxArgumentBytes; address += sizeof(uint64_t)) {
      uint64_t pointer = 0;
      const std::string bytes = Read(address, sizeof(pointer), /*until_nul=*/false);
      std::memcpy(&pointer, bytes.data(), bytes.size());
      if (pointer == 0) break;
      arguments.push_back(Read(pointer, kMaxArgumentBytes - used, /*until_nul=*/true));
      used += arguments.back().size() + 1;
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

// Follows a path in one process's view of the files, as the kernel is about to.
class PathWalk {
 public:
  PathWalk(uint32_t pid, const OnLookup& report) : process_(Cat("/proc/", pid)), report_(report) {}

  // Where `fd`, or else the working directory, is in the box.
  std::optional<std::string> Start(int fd) const {
    return LinkAt(fd == AT_FDCWD ? process_ + "/cwd" : Cat(process_, "/fd/", fd));
  }

  // Reports each name on the way, and returns the last. A link at the end is followed even where
  // the call would not, which can only report too much.
  std::string Follow(std::string here, std::string_view path, Lookup::Kind kind) {
    if (path.starts_with('/') || here == "/") here.clear();
    const std::vector<std::string_view> parts = Fields(path, '/');
    for (const std::string_view& part : parts) {
      if (part == "..") here.erase(std::min(here.rfind('/'), here.size()));
      if (part == "." || part == "..") continue;
      std::string next = Cat(here, '/', part);
      report_({&part == &parts.back() ? kind : Lookup::Kind::kName, next});
      const std::optional<std::string> target = LinkAt(OnHost(next));
      if (target && ++links_ > kMaxLinksFollowed) break;
      here = target ? Follow(here, *target, Lookup::Kind::kName) : std::move(next);
    }
    return here;
  }

  // The kernel opens a script's interpreter by itself.
  void FollowInterpreter(const std::string& program) {
    if (const std::string interpreter = InterpreterOf(program); !interpreter.empty())
      FollowInterpreter(Follow(Start(AT_FDCWD).value_or(""), interpreter, Lookup::Kind::kName));
  }

  // ENOENT, ENOTDIR or EACCES if that keeps `name` or its interpreter from running; otherwise 0.
  int WhyNotRun(const std::string& name) {
    const std::optional<std::string> start = Start(AT_FDCWD);
    if (!start || !start->starts_with('/') || start->ends_with(" (deleted)")) return 0;
    const std::string program = Follow(*start, name, Lookup::Kind::kName);
    struct stat status{};
    if (lstat(OnHost(program).c_str(), &status) != 0)
      return errno == ENOENT || errno == ENOTDIR ? errno : 0;
    if (S_ISLNK(status.st_mode)) return 0;
    if (!S_ISREG(status.st_mode) || (status.st_mode & 0111) == 0) return EACCES;
    const std::string interpreter = InterpreterOf(program);
    return interpreter.empty() ? 0 : WhyNotRun(interpreter);
  }

 private:
  // Empty unless it is a script.
  std::string InterpreterOf(const std::string& program) {
    if (!IsRegular(OnHost(program))) return "";
    const absl::StatusOr<UniqueFd> file =
        OpenFile(OnHost(program), O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    std::array<char, 256> buffer{};
    std::string_view start = file.ok() ? ReadSome(file->get(), buffer, "").value_or("") : "";
    if (!Consume(start, "#!") || ++links_ > kMaxLinksFollowed) return "";
    start.remove_prefix(std::min(start.find_first_not_of(" \t"), start.size()));
    return Cat(start.substr(0, start.find_first_of(std::string_view(" \t\n\0", 4))));
  }

  static bool IsRegular(const std::string& path) {
    std::error_code ignored;
    return fs::is_regular_file(fs::symlink_status(path, ignored));
  }

  static std::optional<std::string> LinkAt(const std::string& path) {
    std::array<char, kMaxPathBytes> target{};
    const ssize_t size = readlink(path.c_str(), target.data(), target.size());
    if (size < 0) return std::nullopt;
    return std::string(target.data(), static_cast<size_t>(size));
  }

  // In the box's /proc, "self" means nothing to a process outside it.
  std::string OnHost(std::string_view path) const {
    const bool own = Consume(path, "/proc/self/") || Consume(path, "/proc/thread-self/");
    return Cat(process_, own ? "/" : "/root", path);
  }

  std::string process_;
  const OnLookup& report_;
  int links_ = 0;
};

// Reports a name that a waiting call will use, and returns whether it could tell. The name is read
// from the box's memory, so a program that means to could hide it.
bool ReportLookup(const seccomp_notif& call, const LookupCall& shape, const OnLookup& report) {
  using enum LookupCall::Use;
  const auto& arguments = call.data.args;
  if (call.data.nr == SYS_openat2) {
    open_how how{};
    const std::string bytes = RemoteMemory(call.pid).Read(arguments[2], sizeof(how), false);
    std::memcpy(&how, bytes.data(), bytes.size());
    // Names and links then lead elsewhere than they seem to.
    if ((how.resolve & RESOLVE_IN_ROOT) != 0) return false;
  }
  std::string name;
  if (shape.name >= 0) {
    RemoteMemory memory(call.pid);
    const uint64_t address = arguments[shape.name];
    name = memory.Read(address, kMaxPathBytes, /*until_nul=*/true);
    // Without a name it is about a file that is open already.
    if (name.empty()) return address == 0 || !memory.Read(address, 1, /*until_nul=*/false).empty();
  }
  PathWalk walk(call.pid, report);
  const int fd = shape.directory < 0 ? AT_FDCWD : static_cast<int>(arguments[shape.directory]);
  const std::optional<std::string> start = name.starts_with('/') ? "" : walk.Start(fd);
  // A descriptor that is not open fails the call.
  if (!start) return errno == ENOENT;
  if (shape.use == kListing) {
    report({Lookup::Kind::kListing, *start});
    return true;
  }
  const std::string found =
      walk.Follow(*start, name, shape.use == kMove ? Lookup::Kind::kMove : Lookup::Kind::kName);
  if (shape.use == kProgram) walk.FollowInterpreter(found);
  return true;
}

// The error with which an execve is bound to fail, as most of a search through PATH does; otherwise
// 0. The caller is given that error in the kernel's place, so a file that appears meanwhile cannot
// start unrecorded.
int ForeseenFailure(const seccomp_notif& call) {
  if (call.data.nr != SYS_execve) return 0;
  const std::string program =
      RemoteMemory(call.pid).Read(call.data.args[0], kMaxPathBytes, /*until_nul=*/true);
  bool unsure = program.empty();
  // What lies in /proc looks different from outside.
  const OnLookup note = [&unsure](const Lookup& each) { unsure |= each.path == "/proc"; };
  const int error = PathWalk(call.pid, note).WhyNotRun(program);
  return unsure ? 0 : error;
}

std::optional<Activity> Describe(const seccomp_notif& call) {
  RemoteMemory memory(call.pid);
  const auto& arguments = call.data.args;
  if (call.data.nr == SYS_connect) {
    const auto to =
        Endpoint::FromSocketAddress(memory.Read(arguments[1], sizeof(sockaddr_storage), false));
    // The box's loopback holds only its own servers and the gate, which reports for itself.
    if (!to || to->reach() == Endpoint::Reach::kLoopback ||
        (to->v4().value_or(0) & kNameMask) == kNameNetwork)
      return std::nullopt;
    return Activity{.kind = Activity::Kind::kConnect, .target = to->ToString()};
  }
  if (call.data.nr != SYS_execve && call.data.nr != SYS_execveat) return std::nullopt;
  const size_t first = call.data.nr == SYS_execveat ? 1 : 0;
  std::string program = memory.Read(arguments[first], kMaxPathBytes, /*until_nul=*/true);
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

// The C library and the JVM take the size of memory from sysinfo. Returns whether it answered.
bool AnswerSysinfo(int listener, const seccomp_notif& call, uint64_t limit) {
  struct sysinfo info{};
  if (sysinfo(&info) != 0 || info.totalram <= limit / info.mem_unit) return false;
  info.totalram = limit / info.mem_unit;
  info.freeram = std::min(info.freeram, info.totalram);
  info.sharedram = info.bufferram = info.totalswap = info.freeswap = 0;
  // The descriptor stays with that process, which is then shown to be the caller still.
  const UniqueFd memory(open(Cat("/proc/", call.pid, "/mem").c_str(), O_WRONLY | O_CLOEXEC));
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0 &&
         pwrite(memory.get(), &info, sizeof(info), static_cast<off_t>(call.data.args[0])) ==
             sizeof(info);
}

}  // namespace

absl::Status ServeWatchedCall(int listener, const CallWatch& watch) {
  seccomp_notif call{};
  // This fails if the caller has died since the listener became readable.
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return absl::OkStatus();
  const int number = call.data.nr;
  const auto answer = [&](int error, unsigned flags = 0) {
    seccomp_notif_resp response{.id = call.id, .val = 0, .error = -error, .flags = flags};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    return absl::OkStatus();
  };
  if (const auto* refused = std::ranges::find(kRefusedCalls, number, &RefusedCall::number);
      refused != kRefusedCalls.end()) {
    CallHost(watch.on_refusal, refused->name).IgnoreError();
    return answer(EPERM);
  }
  // The kernel refuses this one.
  if (number == SYS_clone || number == SYS_unshare)
    CallHost(watch.on_refusal, kNewUserNamespace).IgnoreError();
  if (number == SYS_sysinfo && AnswerSysinfo(listener, call, watch.memory)) return answer(0);
  if (number == SYS_fallocate && !Fits(call, watch.may_allocate)) return answer(EDQUOT);
  for (const LookupCall& shape : kLookupCalls) {
    if (watch.on_lookup && shape.number == number && !ReportLookup(call, shape, watch.on_lookup))
      watch.on_lookup({Lookup::Kind::kUnknown});
  }
  if (const int error = ForeseenFailure(call); error != 0) return answer(error);
  const std::optional<Activity> activity = Describe(call);
  // Had the caller died meanwhile, the memory might have been another process's.
  if (activity && ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0) {
    if (absl::Status status = CallHost(watch.report, *activity); !status.ok()) {
      answer(EPERM).IgnoreError();
      return status;
    }
  }
  return answer(0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

}  // namespace agentbox
