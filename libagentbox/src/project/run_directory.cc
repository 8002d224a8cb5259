#include "project/run_directory.h"

#include <fcntl.h>
#include <sys/file.h>

namespace agentbox {

absl::StatusOr<UniqueFd> RunDirectory::Create(const fs::path& project_root) const {
  ABX_TRY(MakePrivateDirectories(path_));
  ABX_LET(UniqueFd lock, OpenFile(project(), O_WRONLY | O_CREAT | O_EXCL));
  absl::Status status = Retry([&] { return flock(lock.get(), LOCK_EX); }) == 0
                            ? absl::OkStatus()
                            : Errno("lock ", path_);
  status.Update(WriteAll(lock.get(), project_root.native(), path_.native()));
  if (status.ok()) return lock;
  RemoveTree(path_).IgnoreError();
  return status;
}

bool RunDirectory::IsLive() const {
  const absl::StatusOr<UniqueFd> file = OpenFile(project(), O_RDONLY);
  return file.ok() && flock(file->get(), LOCK_SH | LOCK_NB) != 0;
}

fs::path RunDirectory::ReadProject() const { return ReadFile(project(), 8192).value_or(""); }

}  // namespace agentbox
