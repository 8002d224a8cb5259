#pragma once

#include "workspace/stamps.h"

namespace agentbox {

// The files and directories that git wrote into a copy, each with its inode and change time. No
// program can set those, and any change to contents, mode, times, attributes, links or entries
// moves them. So what still has its numbers is as git wrote it, and that is known without reading
// it.
class KnownFiles {
 public:
  // Whether the filesystem of `directory` is one that keeps that promise, even for mapped files.
  static bool CanTrust(const fs::path& directory);

  // Gives all that `root`/.git/index lists one time, the present, and brings that index up to date.
  // There may be nothing else in those directories but .git. With fewer than `least` files, it is
  // an error.
  static absl::StatusOr<KnownFiles> Renew(const fs::path& root, size_t hash_bytes, size_t least);

  static KnownFiles Decode(std::string_view text);
  std::string Encode() const;

  // Returns once any change will show. `directory` is outside the copy, on its filesystem.
  absl::Status Settle(const fs::path& directory) const;
  // For the files of a directory that Renew did not list, in order.
  void Add(const fs::path& root, const std::string& name);
  // It will count as changed.
  void Forget(const std::string& name);

  // Moves what is unchanged from `from` into the existing directory `to`, and leaves all else. A
  // directory in which anything changed is made anew, so nothing of it comes along. No box may be
  // running there. Returns whether that was everything.
  bool Carry(const fs::path& from, const fs::path& to);

 private:
  struct File {
    std::string name;
    FileStamp stamp = {};
  };
  struct Folder {
    FileStamp stamp = {};
    std::vector<File> files = {};
    bool whole = false;  // With all that is beneath it.
  };
  using Folders = std::map<std::string, Folder, std::less<>>;

  Folder& FolderAt(std::string_view path);
  void ForEachFolder(int root, const std::function<void(int, const std::string&, Folder&)>& visit);
  void Verify(int root);

  Folders folders_;  // By path, so each comes after those that hold it. The root's is empty.
  size_t size_ = 0;
};

}  // namespace agentbox
