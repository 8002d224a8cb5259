#include "box/disk_usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstdlib>

#include "base/strings.h"
#include "box/workspace_scan.h"

namespace agentbox {
namespace {

constexpr unsigned kUsageFields =
    STATX_TYPE | STATX_INO | STATX_NLINK | STATX_BLOCKS | STATX_CTIME | STATX_BTIME;

bool IsSince(const statx_timestamp& time, const timespec& start) {
  return time.tv_sec != start.tv_sec ? time.tv_sec > start.tv_sec : time.tv_nsec >= start.tv_nsec;
}

// "7f00-7f10 rw-s 00001000 fe:00 1234 /workspace/a (deleted)", as a file of the mapping's size.
struct statx MappedFile(const std::string& line) {
  char* at = nullptr;
  const uint64_t start = std::strtoull(line.c_str(), &at, 16);
  const uint64_t end = std::strtoull(at + 1, &at, 16);
  struct statx file{};
  const uint64_t offset = std::strtoull(at + 6, &at, 16);
  file.stx_blocks = (offset + end - start) / 512;
  file.stx_dev_major = static_cast<uint32_t>(std::strtoul(at, &at, 16));
  file.stx_dev_minor = static_cast<uint32_t>(std::strtoul(at + 1, &at, 16));
  file.stx_ino = std::strtoull(at, &at, 10);
  return file;
}

}  // namespace

DiskUsage::DiskUsage(dev_t device) : device_(device) {
  clock_gettime(CLOCK_REALTIME_COARSE, &started_);
}

void DiskUsage::Count(const struct statx& file, Tally& tally) const {
  if (file.stx_nlink != 1 && !S_ISDIR(file.stx_mode) && !tally.linked.insert(file.stx_ino).second)
    return;
  const int64_t bytes = std::max(static_cast<int64_t>(file.stx_blocks) * 512, kLeastFileBytes);
  tally.now.bytes += bytes;
  ++tally.now.files;
  if (!IsSince(file.stx_ctime, started_) && file.stx_nlink != 0) {
    tally.untouched.bytes += bytes;
    ++tally.untouched.files;
  } else if ((file.stx_mask & STATX_BTIME) == 0 || !IsSince(file.stx_btime, started_)) {
    tally.changed_bytes += bytes;
    ++tally.changed_files;
  }
}

bool DiskUsage::Walk(const fs::path& root, Tally& tally, const StopToken& stop) const {
  std::vector<std::string> pending = {root.native()};
  while (!pending.empty()) {
    if (stop.stopped()) return false;
    const std::string path = std::move(pending.back());
    pending.pop_back();
    const UniqueFd directory = OpenExactly(path + "/.", O_RDONLY | O_DIRECTORY);
    struct statx file{};
    if (!directory) {
      tally.blind |= errno == ENAMETOOLONG ||
                     (errno == EACCES &&
                      statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_CTIME, &file) == 0 &&
                      IsSince(file.stx_ctime, started_));
      continue;
    }
    ForEachEntry(directory.get(), [&](const char* name, unsigned char type) {
      if (statx(directory.get(), name, AT_SYMLINK_NOFOLLOW, kUsageFields, &file) != 0) return;
      Count(file, tally);
      if (type == DT_DIR) pending.push_back(Cat(path, '/', name));
    });
  }
  return true;
}

void DiskUsage::CountUnlinked(int proc, Tally& tally) const {
  const auto count = [&](const struct statx& file) {
    if (file.stx_nlink == 0 && makedev(file.stx_dev_major, file.stx_dev_minor) == device_)
      Count(file, tally);
  };
  std::vector<std::string> pids = ListDirectory(proc, ".").value_or(std::vector<std::string>());
  std::erase_if(pids, [](const std::string& name) { return !IsDigit(name[0]) || name == "1"; });
  for (const std::string& pid : pids) {
    const UniqueFd files(openat(proc, Cat(pid, "/fd").c_str(), O_RDONLY | O_CLOEXEC));
    ForEachEntry(files.get(), [&](const char* name, unsigned char /*type*/) {
      if (struct statx file{}; statx(files.get(), name, 0, kUsageFields, &file) == 0) count(file);
    });
  }
  for (const std::string& pid : pids) {
    const UniqueFd maps(openat(proc, Cat(pid, "/maps").c_str(), O_RDONLY | O_CLOEXEC));
    const std::string text = ReadAll(maps.get(), size_t{16} << 20, "").value_or("");
    for (const std::string_view line : Fields(text, '\n')) {
      if (line.ends_with(" (deleted)") && Contains(line, "s 0")) count(MappedFile(Cat(line)));
    }
  }
}

std::optional<DiskUsage::Added> DiskUsage::Measure(int proc, int64_t taken, const StopToken& stop) {
  Tally tally;
  for (const fs::path& root : roots_) {
    if (!Walk(root, tally, stop)) return std::nullopt;
  }
  if (proc >= 0) CountUnlinked(proc, tally);
  if (!baseline_) {
    // How large the changed files were is unknown. They grew by no more than the filesystem did.
    const int64_t fresh = tally.now.bytes - tally.untouched.bytes - tally.changed_bytes;
    const int64_t grown = std::clamp<int64_t>(taken - fresh, 0, tally.changed_bytes);
    baseline_ = {tally.untouched.bytes + tally.changed_bytes - grown,
                 tally.untouched.files + tally.changed_files};
  }
  const int64_t bytes = tally.now.bytes - baseline_->bytes;
  return Added{tally.blind ? std::max(bytes, taken) : bytes, tally.now.files - baseline_->files};
}

}  // namespace agentbox
