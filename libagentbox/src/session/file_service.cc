#include "session/file_service.h"

#include <sys/stat.h>

#include <climits>

#include <absl/strings/cord.h>

namespace agentbox {
namespace {

using protocol::FileOp;
using protocol::FilePart;

constexpr size_t kMaxWatches = 64;

absl::Status FileError(int error, std::string_view action, std::string_view path) {
  if (error == ENXIO)
    return WithErrno(Invalid("cannot ", action, ' ', path, ": it is not a regular file"), error);
  return WithErrno(SystemError(error, Cat(action, ' ', path)), error);
}

std::vector<FileInfo> ParseListing(std::string_view listing) {
  std::vector<FileInfo> files;
  for (protocol::FileFacts facts; protocol::Unframe(listing, facts);) {
    FileInfo& file = files.emplace_back(FileInfo{.name = protocol::TakeText(listing),
                                                 .kind = FileInfo::Kind::kOther,
                                                 .size = facts.size,
                                                 .mode = static_cast<uint32_t>(facts.mode & 07777),
                                                 .modified = absl::FromUnixNanos(facts.modified),
                                                 .target = protocol::TakeText(listing)});
    if (S_ISREG(facts.mode)) file.kind = FileInfo::Kind::kFile;
    if (S_ISDIR(facts.mode)) file.kind = FileInfo::Kind::kDirectory;
    if (S_ISLNK(facts.mode)) file.kind = FileInfo::Kind::kLink;
  }
  return files;
}

// Returns false if the worker has gone.
absl::StatusOr<bool> SendParts(const protocol::FileSocket& worker, const ByteSource& in) {
  while (true) {
    ABX_LET(std::string_view piece, in());
    if (piece.empty()) return worker.Send(FilePart());
    while (!piece.empty()) {
      const std::string_view part = piece.substr(0, protocol::kFilePieceBytes);
      if (!worker.Send(FilePart{.more = true}, part)) return false;
      piece.remove_prefix(part.size());
    }
  }
}

}  // namespace

absl::StatusOr<std::string> FileService::Resolve(const std::string& path) const {
  if (path.empty() || Contains(path, {"\0", 1}))
    return Invalid("a path must not be empty or hold a NUL byte");
  const fs::path whole = kWorkspacePath / session_.start() / path;
  if (whole.native().size() >= PATH_MAX)
    return FileError(ENAMETOOLONG, "use", path.substr(0, 80) + "...");
  if (!path.starts_with('/') && !IsWithin(whole.lexically_normal(), kWorkspacePath)) {
    return Invalid(path, " is outside the workspace; for another place in the sandbox, give an ",
                   "absolute path, and for a file of the host, use upload");
  }
  return whole.native();
}

absl::Status FileService::Do(const Job& job, UniqueFd* keep) {
  ABX_LET(const auto running, sandbox_.Current());
  ABX_LET(UniqueFd fd, running->box->HireFileWorker());
  protocol::FileSocket worker(fd.get());
  bool alive = worker.Send(job.request, Cat(job.path, '\0', job.other, '\0'));
  if (alive && job.in) {
    ABX_LET(alive, SendParts(worker, job.in));
  }
  FilePart part{.more = true};
  for (std::string_view bytes; alive && part.more && (alive = worker.Receive(part, bytes));) {
    if (part.more && keep != nullptr) {
      *keep = std::move(fd);
      return absl::OkStatus();
    }
    if (job.out && !bytes.empty()) ABX_TRY(job.out(bytes));
  }
  if (!alive) {
    return absl::UnavailableError(Cat("cannot ", job.action, ' ', job.path,
                                      ": its worker in the sandbox was killed, by a process there "
                                      "or for a limit; try again"));
  }
  if (keep == nullptr) running->box->ReleaseFileWorker(std::move(fd));
  return part.error == 0 ? absl::OkStatus() : FileError(part.error, job.action, job.path);
}

absl::Status FileService::DoOnRecord(const Job& job, const std::optional<uint64_t>& bytes) {
  absl::Status status = Do(job);
  FileUsed used{.action = {Cat(job.action)}, .path = job.path};
  if (!job.other.empty()) used.to = job.other;
  if (bytes) used.bytes = *bytes;
  if (!status.ok()) used.error = Cat(status.message());
  status.Update(session_.recorder().events().Queue(used));
  return status;
}

absl::Status FileService::Read(const std::string& path, bool allow_secrets, const ByteSink& out) {
  ABX_LET(const std::string whole, Resolve(path));
  std::optional<uint64_t> bytes = 0;
  // It holds back what may be the start of a secret. To mask one would corrupt a file that is
  // written back.
  MaskingStream masking(session_.recorder().redactor());
  const auto pass = [&](std::string_view piece) {
    if (masking.masked())
      return Refused(whole, " holds a secret that the box was given; to read it, allow secrets");
    return piece.empty() ? absl::OkStatus() : out(piece);
  };
  const auto take = [&](std::string_view piece) {
    *bytes += piece.size();
    return allow_secrets ? out(piece) : pass(masking.Feed(piece));
  };
  ABX_TRY(DoOnRecord({.request = {FileOp::kRead}, .action = "read", .path = whole, .out = take},
                     bytes));
  return pass(masking.Finish());
}

absl::Status FileService::Write(const std::string& path, const WriteOptions& options,
                                const ByteSource& in) {
  ABX_LET(const std::string whole, Resolve(path));
  if (options.mode > 0777) return Invalid("a file's mode is from 0 to 0777");
  // Before the file is emptied, in case there is nothing to be had.
  ABX_LET(const std::string_view first, in());
  std::optional<uint64_t> bytes = 0;
  const auto give = [&, started = false]() mutable -> absl::StatusOr<std::string_view> {
    ABX_LET(const std::string_view piece, std::exchange(started, true) ? in() : first);
    *bytes += piece.size();
    return piece;
  };
  const int mode = options.mode ? static_cast<int>(*options.mode) : -1;
  return DoOnRecord({.request = {FileOp::kWrite, options.append, mode},
                     .action = options.append ? "append" : "write",
                     .path = whole,
                     .in = give},
                    bytes);
}

absl::StatusOr<std::vector<FileInfo>> FileService::List(const std::string& path) {
  ABX_LET(const std::string whole, Resolve(path));
  std::string listing;
  ABX_TRY(Do(
      {.request = {FileOp::kList}, .action = "list", .path = whole, .out = IntoString(listing)}));
  std::vector<FileInfo> files = ParseListing(listing);
  std::ranges::sort(files, {}, &FileInfo::name);
  return files;
}

absl::StatusOr<FileInfo> FileService::Stat(const std::string& path, bool follow_link) {
  ABX_LET(const std::string whole, Resolve(path));
  std::string listing;
  ABX_TRY(Do({.request = {FileOp::kStat, follow_link},
              .action = "find",
              .path = whole,
              .out = IntoString(listing)}));
  FileInfo file = ParseListing(listing).at(0);
  file.name = (fs::path(whole) / "").lexically_normal().parent_path().filename();
  return file;
}

absl::Status FileService::Remove(const std::string& path, bool recursive) {
  ABX_LET(const std::string whole, Resolve(path));
  if (IsWithin(kWorkspacePath, (fs::path(whole) / "").lexically_normal().parent_path()))
    return Invalid("the workspace itself cannot be removed; name what is in it");
  return DoOnRecord({.request = {FileOp::kRemove, recursive}, .action = "remove", .path = whole});
}

absl::Status FileService::Rename(const std::string& from, const std::string& to) {
  ABX_LET(const std::string whole, Resolve(from));
  ABX_LET(const std::string other, Resolve(to));
  return DoOnRecord(
      {.request = {FileOp::kRename}, .action = "rename", .path = whole, .other = other});
}

absl::Status FileService::MakeDirectory(const std::string& path) {
  ABX_LET(const std::string whole, Resolve(path));
  return DoOnRecord({.request = {FileOp::kMakeDirectory}, .action = "mkdir", .path = whole});
}

absl::Status FileService::MakeLink(const std::string& path, const std::string& target) {
  ABX_LET(const std::string whole, Resolve(path));
  if (target.size() >= PATH_MAX || Contains(target, {"\0", 1}))
    return Invalid("a link's target must be under 4,096 bytes and hold no NUL byte");
  return DoOnRecord({.request = {FileOp::kLink}, .action = "link", .path = whole, .other = target});
}

absl::StatusOr<uint64_t> FileService::Watch(const std::string& path) {
  ABX_LET(const std::string whole, Resolve(path));
  const auto worker = std::make_shared<UniqueFd>();
  const absl::Status started =
      Do({.request = {FileOp::kWatch}, .action = "watch", .path = whole}, worker.get());
  if (ErrnoOf(started) == ENOSPC || ErrnoOf(started) == EMFILE) {
    return Unready("cannot watch ", whole, ": this user has no more inotify watches or instances; ",
                   "watch a smaller tree, or raise the limits under fs.inotify with sysctl");
  }
  ABX_TRY(started);
  const std::lock_guard lock(mutex_);
  if (watches_.size() >= kMaxWatches) return TooLarge("a session can have 64 watches; close one");
  watches_[++last_watch_] = worker;
  return last_watch_;
}

absl::StatusOr<std::vector<FileEvent>> FileService::Changes(uint64_t watch, absl::Duration patience,
                                                            const StopToken& stop) {
  std::unique_lock lock(mutex_);
  const auto found = watches_.find(watch);
  const std::shared_ptr<UniqueFd> fd = found == watches_.end() ? nullptr : found->second;
  lock.unlock();
  if (!fd) return Unready("the watch has ended; start a new one");
  protocol::FileSocket worker(fd->get());
  std::vector<FileEvent> events;
  for (const Deadline deadline = Deadline::After(patience, stop); events.empty();) {
    const absl::Status waited = deadline.Await(fd->get(), POLLIN);
    if (absl::IsDeadlineExceeded(waited)) break;
    ABX_TRY(waited);
    std::string_view news;
    if (FilePart part; !worker.Receive(part, news))
      return Unready("the watch has ended; start a new one");
    for (const std::string_view each : Fields(news, '\0')) {
      // In the order of FileEvent::Kind.
      const size_t kind = std::string_view("cmrx").find(each[0]);
      events.push_back({static_cast<FileEvent::Kind>(kind), Cat(each.substr(1))});
    }
  }
  return events;
}

absl::Status FileService::Unwatch(uint64_t watch) {
  const std::lock_guard lock(mutex_);
  if (const auto worker = watches_.extract(watch)) shutdown(worker.mapped()->get(), SHUT_RDWR);
  return absl::OkStatus();
}

void FileService::UnwatchAll() {
  const std::lock_guard lock(mutex_);
  watches_.clear();
}

}  // namespace agentbox
