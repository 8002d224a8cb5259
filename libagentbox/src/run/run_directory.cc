#include "run/run_directory.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/error.h"

namespace agentbox {

absl::StatusOr<RunDirectory> RunDirectory::Create(const fs::path& path, const fs::path& project) {
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(path));
  ABX_ASSIGN_OR_RETURN(UniqueFd lock, OpenFile(path / "project", O_WRONLY | O_CREAT | O_EXCL));
  absl::Status status = Retry([&] { return flock(lock.get(), LOCK_EX); }) == 0
                            ? absl::OkStatus()
                            : Errno("lock ", path);
  status.Update(WriteAll(lock.get(), project.native(), path.native()));
  if (status.ok()) return RunDirectory(path, std::move(lock));
  RemoveTree(path).IgnoreError();
  return status;
}

fs::path RunDirectory::ProjectOf(const fs::path& path) {
  return ReadFile(path / "project", 8192).value_or("");
}

bool RunDirectory::IsLive(const fs::path& path) {
  const absl::StatusOr<UniqueFd> file = OpenFile(path / "project", O_RDONLY);
  return file.ok() && flock(file->get(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace agentbox
