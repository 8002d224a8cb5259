#include "workspace/change_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/trees.h"

namespace agentbox {
namespace {

constexpr uint32_t kChangeEvents = IN_CREATE | IN_DELETE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE |
                                   IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR | IN_EXCL_UNLINK;
// Names go from here to calls that take a whole path.
constexpr size_t kMaxWatchedPathBytes = 3000;

std::string Beneath(const std::string& folder, std::string_view name) {
  return folder.empty() ? Cat(name) : Cat(folder, '/', name);
}

bool IsDotGit(std::string_view name) { return name.size() == 4 && Lower(name) == ".git"; }

// The user's editor and the box's own programs need watches too.
size_t ShareOfWatches() {
  const std::string limit = ReadFile("/proc/sys/fs/inotify/max_user_watches", 32).value_or("");
  return ParseUint(Trim(limit)).value_or(8192) / 4;
}

}  // namespace

ChangeWatch::ChangeWatch(FileStamps known, Excludes excludes)
    : known_(std::move(known)),
      excludes_(std::move(excludes)),
      inotify_(std::in_place),
      max_watches_(ShareOfWatches()) {}

void ChangeWatch::ReadEvents() {
  std::array<char, 16384> buffer{};
  while (inotify_) {
    const ssize_t size = read(inotify_->get(), buffer.data(), buffer.size());
    if (size <= 0) return;
    inotify_event event{};
    for (size_t at = 0; at < static_cast<size_t>(size); at += sizeof(event) + event.len) {
      std::memcpy(&event, &buffer[at], sizeof(event));
      lost_track_ = lost_track_ || (event.mask & IN_Q_OVERFLOW) != 0;
      if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
      const auto folder = folders_.find(event.wd);
      if (event.len == 0 || folder == folders_.end()) continue;
      const char* name = &buffer[at + sizeof(event)];
      if (IsDotGit(name)) continue;
      touched_.insert(Beneath(folder->second, name));
      stirred_ = true;
    }
  }
}

bool ChangeWatch::Stirred(int root) {
  ReadEvents();
  if (!inotify_) Look(root);
  return std::exchange(stirred_, false);
}

void ChangeWatch::Watch(int folder, const std::string& path) {
  if (!inotify_) return;
  const int watch =
      inotify_add_watch(inotify_->get(), Cat("/proc/self/fd/", folder).c_str(), kChangeEvents);
  if (watch >= 0) folders_[watch] = path;
  // One that cannot be read is touched when that changes.
  if ((watch < 0 && errno != EACCES) || folders_.size() > max_watches_) inotify_.reset();
}

void ChangeWatch::Forget(const std::string& path) {
  const auto drop = [this](FileStamps::iterator entry) {
    changes_.written.erase(entry->first);
    changes_.gone.insert(entry->first);
    stirred_ = true;
    return known_.erase(entry);
  };
  for (auto entry = known_.lower_bound(path + '/');
       entry != known_.end() && entry->first.starts_with(path + '/');)
    entry = drop(entry);
  if (const auto entry = known_.find(path); entry != known_.end()) drop(entry);
}

void ChangeWatch::Examine(int root, int folder, const std::string& path, bool touched) {
  const std::string name = path.substr(path.rfind('/') + 1);
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
    return errno == EACCES ? void() : Forget(path);
  const bool is_folder = S_ISDIR(status.st_mode);
  if (!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) return Forget(path);
  FileStamp stamp = is_folder ? FileStamp{.directory = true} : NumbersOf(status);
  const auto before = known_.find(path);
  if (!is_folder && !touched && before != known_.end() && before->second == stamp) return;
  if (before != known_.end() && before->second.directory != is_folder) Forget(path);
  if (excludes_) {
    const absl::StatusOr<std::optional<HeldFile>> held = HeldFile::At(folder, name);
    if (!held.ok()) return;
    if (const std::optional<HeldFile>& file = *held;
        !file || file->is_mount() || excludes_(*file, name))
      return;
  }
  // A second change within one tick of the clock would not show.
  if (!is_folder && stamp.changed >= began_) stamp.changed = 0;
  known_[path] = stamp;
  if (is_folder) return ScanFolder(root, path);
  changes_.written[path] = static_cast<uint64_t>(status.st_size);
  stirred_ = stirred_ || !touched;
  // The kernel tells only of the name that was used.
  lost_track_ = lost_track_ || (touched && status.st_nlink > 1);
}

void ChangeWatch::ScanFolder(int root, const std::string& path) {
  const UniqueFd here = OpenFolder(root, path);
  if (!here || path.size() > kMaxWatchedPathBytes) return;
  Watch(here.get(), path);
  const absl::StatusOr<Strings> names = ListDirectory(here.get(), ".");
  if (!names.ok()) return;
  const std::string prefix = path.empty() ? "" : path + '/';
  Strings missing;
  for (auto entry = known_.lower_bound(prefix);
       entry != known_.end() && entry->first.starts_with(prefix);) {
    const std::string_view name = std::string_view(entry->first).substr(prefix.size());
    if (const size_t slash = name.find('/'); slash != std::string_view::npos) {
      // That is the next character after the slash.
      entry = known_.lower_bound(Cat(prefix, name.substr(0, slash), '0'));
      continue;
    }
    if (!IsDotGit(name) && !std::ranges::binary_search(*names, name, std::less<>()))
      missing.push_back(entry->first);
    ++entry;
  }
  for (const std::string& name : missing) Forget(name);
  for (const std::string& name : *names) {
    if (!IsDotGit(name)) Examine(root, here.get(), prefix + name, /*touched=*/false);
  }
}

void ChangeWatch::Look(int root) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  began_ = static_cast<uint64_t>(absl::ToUnixNanos(absl::TimeFromTimespec(now)));
  ReadEvents();
  for (const std::string& path : std::exchange(touched_, {})) {
    // A folder that has gone or moved is touched itself.
    const std::string above(FolderOf(path));
    if (const UniqueFd folder = OpenFolder(root, above); folder && (above.empty() || Knows(above)))
      Examine(root, folder.get(), path, /*touched=*/true);
  }
  if (std::exchange(lost_track_, false) || !inotify_) ScanFolder(root, "");
}

}  // namespace agentbox
