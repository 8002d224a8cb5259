#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "base/thread.h"
#include "base/trees.h"
#include "workspace/savepoints.h"

namespace agentbox {
namespace {

constexpr size_t kMaxSavedDepth = 200;

// A write through a mapping need not change a file's times. A lease is refused while one is
// possible.
bool IsOpenForWriting(int fd) {
  // The signal that tells of a broken lease would otherwise be one that ends the process.
  if (fcntl(fd, F_SETSIG, SIGURG) != 0) return false;
  if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return false;
}

}  // namespace

void TreeSaver::Stamp(Node& node, const struct statx& status) const {
  // A second change within one tick of the clock would not show. The coarsest take two seconds.
  const int64_t changed = Nanoseconds(status.stx_ctime);
  const int64_t margin = status.stx_ctime.tv_nsec == 0 ? 2000000000 : 0;
  node.inode = status.stx_ino;
  node.changed = changed + margin < began_ ? changed : 0;
}

bool TreeSaver::Matches(const Node& node, int directory, const char* name) {
  struct statx status;
  return statx(directory, name, *name == '\0' ? AT_EMPTY_PATH : AT_SYMLINK_NOFOLLOW,
               STATX_INO | STATX_CTIME, &status) == 0 &&
         status.stx_ino == node.inode && Nanoseconds(status.stx_ctime) == node.changed &&
         (*name == '\0' || (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0);
}

// Nearly all the time of a savepoint goes here, so it is shared among threads.
void TreeSaver::FindStale(int root) {
  Folders folders = {{".", &top_}};
  size_t entries = 0;
  for (size_t i = 0; i < folders.size(); ++i) {
    entries += folders[i].second->children.size();
    for (Node& child : folders[i].second->children) {
      if (child.entry.kind == SavedEntry::Kind::kDirectory)
        folders.emplace_back(Cat(folders[i].first, '/', child.entry.name), &child);
    }
  }
  ParallelFor(folders.size(), entries / kFilesForAThread, [&](size_t i) {
    const auto& [path, node] = folders[i];
    const UniqueFd here = OpenFolder(root, path);
    node->stale = !Matches(*node, here.get(), "");
    for (Node& child : node->children) {
      if (child.entry.kind == SavedEntry::Kind::kDirectory) continue;
      child.stale = !Matches(child, here.get(), child.entry.name.c_str());
      node->stale |= child.stale;
    }
  });
  for (size_t i = folders.size(); i-- > 0;) {
    Node& node = *folders[i].second;
    node.stale |= std::ranges::any_of(node.children, [](const Node& child) {
      return child.stale && child.entry.kind == SavedEntry::Kind::kDirectory;
    });
  }
}

absl::Status TreeSaver::ReadContents(HeldFile& file, Node& node, ObjectFile& objects) const {
  SavedEntry& entry = node.entry;
  if (S_ISLNK(file.status().stx_mode)) {
    std::array<char, PATH_MAX> target{};
    const ssize_t size = readlinkat(file.fd(), "", target.data(), target.size());
    if (size < 0) return Errno("read ", entry.name);
    entry.kind = SavedEntry::Kind::kLink;
    entry.size = static_cast<uint64_t>(size);
    ABX_LET(entry.id, objects.Add({target.data(), entry.size}));
    return absl::OkStatus();
  }
  entry.kind = SavedEntry::Kind::kTooLarge;
  if (file.status().stx_size > rules_.max_file_bytes) return absl::OkStatus();
  file.Unlock(S_IRUSR);
  const absl::StatusOr<UniqueFd> contents = file.OpenToRead();
  entry.kind = SavedEntry::Kind::kApart;
  if (!contents.ok() || IsOpenForWriting(contents->get())) node.changed = 0;
  // Another user's.
  if (absl::IsPermissionDenied(contents.status())) return absl::OkStatus();
  ABX_TRY(Explain(entry.name, contents.status()));
  entry.kind = SavedEntry::Kind::kFile;
  entry.mode = file.status().stx_mode & 0777;
  entry.modified = Nanoseconds(file.status().stx_mtime);
  entry.size = file.status().stx_size;
  ABX_LET(entry.id, objects.AddFile(contents->get(), entry.size));
  return absl::OkStatus();
}

// Returns whether it belongs in the listing. `node` is what had that name at the last savepoint.
absl::StatusOr<bool> TreeSaver::ReadEntry(int parent, Node& node, size_t depth,
                                          ObjectFile& objects) {
  if (!node.stale) return true;
  const std::string name = node.entry.name;
  ABX_LET(std::optional<HeldFile> file, HeldFile::At(parent, name));
  const mode_t mode = file ? file->status().stx_mode : 0;
  if (!file || (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode))) return false;
  const bool apart = file->is_mount() || depth > kMaxSavedDepth ||
                     (rules_.excludes && rules_.excludes(*file, name));
  if (S_ISDIR(mode) && !apart) {
    node.entry = {.name = name, .mode = mode & 0777};
    const absl::Status read = ReadDirectory(*file, node, depth, objects);
    if (!absl::IsPermissionDenied(read)) return read.ok() ? absl::StatusOr<bool>(true) : read;
  }
  node = {.entry = {.name = name, .kind = SavedEntry::Kind::kApart}};
  Stamp(node, file->status());
  if (!apart && !S_ISDIR(mode)) ABX_TRY(ReadContents(*file, node, objects));
  return true;
}

absl::Status TreeSaver::ReadDirectory(HeldFile& directory, Node& node, size_t depth,
                                      ObjectFile& objects) {
  directory.Unlock(S_IRUSR | S_IXUSR);
  Stamp(node, directory.status());
  absl::StatusOr<Strings> names = ListDirectory(directory.fd(), ".");
  if (absl::IsNotFound(names.status())) names = Strings();
  ABX_TRY(names.status());
  std::vector<Node> known = std::exchange(node.children, {});
  node.children.reserve(names->size());
  std::string listing;
  for (auto old = known.begin(); std::string & name : *names) {
    while (old != known.end() && old->entry.name < name) ++old;
    Node child = old != known.end() && old->entry.name == name
                     ? std::move(*old++)
                     : Node{.entry = {.name = std::move(name)}};
    ABX_LET(const bool belongs, ReadEntry(directory.fd(), child, depth + 1, objects));
    if (!belongs) continue;
    AppendEntry(listing, child.entry);
    node.children.push_back(std::move(child));
  }
  ABX_LET(node.entry.id, objects.Add(listing));
  return absl::OkStatus();
}

void TreeSaver::Count(const Node& node, const std::string& prefix, Saved& saved) {
  for (const Node& child : node.children) {
    if (child.entry.kind == SavedEntry::Kind::kDirectory) {
      Count(child, Cat(prefix, child.entry.name, '/'), saved);
    } else if (child.entry.is_left_out()) {
      saved.left_out.push_back(prefix + child.entry.name);
    } else {
      ++saved.files;
      saved.bytes += child.entry.size;
    }
  }
}

absl::StatusOr<TreeSaver::Saved> TreeSaver::Save(int root, ObjectFile& objects) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  began_ = absl::ToUnixNanos(absl::TimeFromTimespec(now));
  FindStale(root);
  const absl::Status status = objects.Write([&]() -> absl::Status {
    ABX_LET(std::optional<HeldFile> top, HeldFile::At(root, ""));
    return top && top_.stale ? ReadDirectory(*top, top_, 0, objects) : absl::OkStatus();
  });
  // It may name what was not stored.
  if (!status.ok()) top_ = {};
  ABX_TRY(status);
  Saved saved{.id = top_.entry.id};
  Count(top_, "", saved);
  return saved;
}

}  // namespace agentbox
