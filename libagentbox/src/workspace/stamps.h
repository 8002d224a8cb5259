#pragma once

#include <sys/stat.h>

#include "base/files.h"

namespace agentbox {

// Tells whether a file has been written, without reading it. No program can set either number.
struct FileStamp {
  bool operator==(const FileStamp&) const = default;

  bool directory = false;  // A directory has no numbers.
  uint64_t inode = 0;
  uint64_t changed = 0;  // In nanoseconds.
};

// Of each file, link and directory beneath a root, by its name from there.
using FileStamps = std::map<std::string, FileStamp>;

// Whatever cannot be read is first made readable. If a box may be running there, `live` must be the
// open root; then nothing is changed, and what cannot be read is passed over.
absl::StatusOr<FileStamps> StampFiles(const fs::path& root, const UniqueFd& live = {});
// The status of a file that has just been touched there, and so the time by that filesystem.
absl::StatusOr<struct stat> TouchProbeIn(const fs::path& directory);
// Returns once the filesystem's clock has passed every stamp, so that any write will show.
// `directory` is on that filesystem.
absl::Status AwaitNextTick(const FileStamps& stamps, const fs::path& directory);
absl::Status AwaitTickAfter(uint64_t latest, const fs::path& directory);
// With its numbers, even for a directory.
FileStamp NumbersOf(const struct stat& status);
// The default if it is missing.
FileStamp StampOfFile(const fs::path& path);

// The files and links that are new or were written, and the names that are gone or of another kind.
Strings WrittenSince(const FileStamps& before, const FileStamps& after);
Strings GoneSince(const FileStamps& before, const FileStamps& after);
// The outermost names that are new.
Strings AddedSince(const FileStamps& before, const FileStamps& after);

std::string EncodeStamps(const FileStamps& stamps);
FileStamps DecodeStamps(std::string_view text);

// The directory that holds `name`; empty at the root.
inline std::string_view FolderOf(std::string_view name) {
  const size_t slash = name.rfind('/');
  return name.substr(0, slash == std::string_view::npos ? 0 : slash);
}

}  // namespace agentbox
