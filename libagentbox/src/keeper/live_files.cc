// The public handles of a live session's files.

#include "agentbox/live_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/trees.h"
#include "keeper/client.h"
#include "workspace/work.h"

namespace agentbox {
namespace {

constexpr size_t kMaxHeldFileBytes = size_t{1} << 30;

// For a failed call on the host's own files.
template <typename... Parts>
absl::Status HostError(const Parts&... action) {
  const int error = errno;
  return WithErrno(Errno(action...), error);
}

absl::Status UploadEntry(const LiveFiles& files, const fs::path& from, const struct stat& status,
                         const fs::path& to, Strings& left_out) {
  if (S_ISDIR(status.st_mode)) return files.MakeDirectory(to);
  if (S_ISLNK(status.st_mode)) {
    std::error_code error;
    const fs::path target = fs::read_symlink(from, error);
    if (error) return SystemError(error.value(), Cat("read ", from));
    const absl::Status made = files.MakeLink(to, target);
    if (!absl::IsAlreadyExists(made)) return made;
    ABX_TRY(files.Remove(to));
    return files.MakeLink(to, target);
  }
  if (!S_ISREG(status.st_mode)) {
    left_out.push_back(from);
    return absl::OkStatus();
  }
  const UniqueFd in(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (!in) return HostError("read ", from);
  std::vector<char> buffer(protocol::kFilePieceBytes);
  return files.WriteFrom(to, [&] { return ReadSome(in.get(), buffer, from.native()); },
                         {.mode = status.st_mode & 0777});
}

// For a link in a directory `depth` below the top. A name may be another link, so no ".." may
// follow one.
bool StaysInside(const fs::path& target, size_t depth) {
  for (const fs::path& part : target) {
    if (part == ".." && depth-- == 0) return false;
    if (part != ".." && part != ".") depth = 0;
  }
  return target.is_relative();
}

// Each name is made anew, so nothing is written through a link that came before.
absl::Status DownloadEntry(const LiveFiles& files, const fs::path& from, const FileInfo& info,
                           const fs::path& to, size_t depth, bool allow_secrets, Strings& left_out);

absl::Status DownloadListing(const LiveFiles& files, const fs::path& from, const fs::path& to,
                             size_t depth, bool allow_secrets, Strings& left_out) {
  ABX_LET(const std::vector<FileInfo> listing, files.List(from));
  for (const FileInfo& info : listing) {
    if (info.kind == FileInfo::Kind::kOther || IsInRepository(info.name) ||
        (info.kind == FileInfo::Kind::kLink && !StaysInside(info.target, depth))) {
      left_out.push_back(from / info.name);
    } else {
      ABX_TRY(DownloadEntry(files, from / info.name, info, to / info.name, depth + 1, allow_secrets,
                            left_out));
    }
  }
  return absl::OkStatus();
}

absl::Status DownloadEntry(const LiveFiles& files, const fs::path& from, const FileInfo& info,
                           const fs::path& to, size_t depth, bool allow_secrets,
                           Strings& left_out) {
  if (info.kind == FileInfo::Kind::kLink)
    return symlink(info.target.c_str(), to.c_str()) == 0 ? absl::OkStatus()
                                                         : HostError("create ", to);
  if (info.kind == FileInfo::Kind::kDirectory) {
    if (mkdir(to.c_str(), (info.mode & 0777) | 0700) != 0) return HostError("create ", to);
    return DownloadListing(files, from, to, depth, allow_secrets, left_out);
  }
  const UniqueFd out(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, info.mode & 0777));
  if (!out) return HostError("create ", to);
  const absl::Status read = files.ReadTo(
      from, [&](std::string_view piece) { return WriteAll(out.get(), piece, to.native()); },
      allow_secrets);
  if (!read.ok()) unlink(to.c_str());
  return read;
}

}  // namespace

FileWatcher::FileWatcher(std::shared_ptr<KeeperClient> client, uint64_t id)
    : client_(std::move(client)), id_(id) {}

FileWatcher::~FileWatcher() {
  if (client_) client_->Call<&FileService::Unwatch>(id_).IgnoreError();
}

absl::StatusOr<std::vector<FileEvent>> FileWatcher::Next(absl::Duration patience) const {
  return client_->Call<&FileService::Changes>(id_, patience, StopToken());
}

LiveFiles::LiveFiles(std::shared_ptr<KeeperClient> client) : client_(std::move(client)) {}

absl::StatusOr<std::string> LiveFiles::Read(const fs::path& path, bool allow_secrets) const {
  std::string bytes;
  const auto hold = [&](std::string_view piece) {
    bytes += piece;
    if (bytes.size() <= kMaxHeldFileBytes) return absl::OkStatus();
    return TooLarge(path, " is larger than the limit of 1 GiB; stream it or download it");
  };
  ABX_TRY(ReadTo(path, hold, allow_secrets));
  return bytes;
}

absl::Status LiveFiles::ReadTo(const fs::path& path, const Writer& out, bool allow_secrets) const {
  return client_->Call<&FileService::Read>(path.native(), allow_secrets, out);
}

absl::Status LiveFiles::Write(const fs::path& path, std::string_view bytes,
                              const WriteOptions& options) const {
  return WriteFrom(path, [&bytes] { return std::exchange(bytes, {}); }, options);
}

absl::Status LiveFiles::WriteFrom(const fs::path& path, const PieceReader& in,
                                  const WriteOptions& options) const {
  return client_->Call<&FileService::Write>(path.native(), options, in);
}

absl::StatusOr<std::vector<FileInfo>> LiveFiles::List(const fs::path& path) const {
  return client_->Call<&FileService::List>(path.native());
}
absl::StatusOr<FileInfo> LiveFiles::Stat(const fs::path& path, bool follow_link) const {
  return client_->Call<&FileService::Stat>(path.native(), follow_link);
}
absl::Status LiveFiles::Remove(const fs::path& path, bool recursive) const {
  return client_->Call<&FileService::Remove>(path.native(), recursive);
}
absl::Status LiveFiles::Rename(const fs::path& from, const fs::path& to) const {
  return client_->Call<&FileService::Rename>(from.native(), to.native());
}
absl::Status LiveFiles::MakeDirectory(const fs::path& path) const {
  return client_->Call<&FileService::MakeDirectory>(path.native());
}
absl::Status LiveFiles::MakeLink(const fs::path& path, const std::string& target) const {
  return client_->Call<&FileService::MakeLink>(path.native(), target);
}

absl::StatusOr<FileWatcher> LiveFiles::Watch(const fs::path& path) const {
  ABX_LET(const uint64_t id, client_->Call<&FileService::Watch>(path.native()));
  return FileWatcher(client_, id);
}

absl::StatusOr<Strings> LiveFiles::Upload(const fs::path& on_host, const fs::path& path) const {
  struct stat top{};
  if (stat(on_host.c_str(), &top) != 0) return HostError("read ", on_host);
  Strings left_out;
  ABX_TRY(UploadEntry(*this, on_host, top, path, left_out));
  if (!S_ISDIR(top.st_mode)) return left_out;
  const auto send = [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
    ABX_TRY(UploadEntry(*this, on_host / name, status, path / name, left_out));
    return true;
  };
  ABX_TRY(WalkTree(on_host, send));
  return left_out;
}

absl::StatusOr<Strings> LiveFiles::Download(const fs::path& path, const fs::path& on_host,
                                            bool allow_secrets) const {
  ABX_LET(const FileInfo top, Stat(path));
  std::error_code error;
  const bool fills = top.kind == FileInfo::Kind::kDirectory && IsDirectory(on_host) &&
                     fs::is_empty(on_host, error);
  if (!fills && Exists(on_host))
    return WithErrno(
        absl::AlreadyExistsError(Cat(on_host, " exists; name a new path or an empty directory")),
        EEXIST);
  fs::create_directories(on_host.parent_path(), error);
  Strings left_out;
  ABX_TRY(fills ? DownloadListing(*this, path, on_host, 0, allow_secrets, left_out)
                : DownloadEntry(*this, path, top, on_host, 0, allow_secrets, left_out));
  return left_out;
}

}  // namespace agentbox
