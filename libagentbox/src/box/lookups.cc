#include "box/lookups.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/files.h"
#include "base/strings.h"
#include "box/lookup_calls.h"
#include "box/remote_memory.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPathBytes = 4096;
// The kernel's own limit.
constexpr int kMaxLinksFollowed = 40;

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
    if (!IsRegular(OnHost(program))) return;
    const absl::StatusOr<UniqueFd> file =
        OpenFile(OnHost(program), O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    std::array<char, 256> buffer{};
    std::string_view start = file.ok() ? ReadSome(file->get(), buffer, "").value_or("") : "";
    if (!Consume(start, "#!") || ++links_ > kMaxLinksFollowed) return;
    start = Trim(start);
    FollowInterpreter(Follow(Start(AT_FDCWD).value_or(""),
                             start.substr(0, start.find_first_of(" \t\n")), Lookup::Kind::kName));
  }

 private:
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

// Returns whether it could tell.
bool ReportLookup(const seccomp_notif& call, const LookupCall& shape, const OnLookup& report) {
  using enum LookupCall::Use;
  const auto& arguments = call.data.args;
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

}  // namespace

void ReportLookups(const seccomp_notif& call, const OnLookup& report) {
  for (const LookupCall& shape : kLookupCalls) {
    if (shape.number == call.data.nr && !ReportLookup(call, shape, report))
      report({Lookup::Kind::kUnknown});
  }
}

}  // namespace agentbox
