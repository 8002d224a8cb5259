#pragma once

#include <set>

#include "agentbox/redactor.h"
#include "agentbox/result.h"
#include "box/mount_guard.h"

namespace agentbox {

struct PackedFile {
  std::string contents;
  bool executable = false;
};
// By their names in the box's HOME.
using PackedFiles = std::map<std::string, PackedFile>;

// Copies of the user's files for a box's HOME, without their secrets, and a list of what stayed.
class Luggage {
 public:
  static constexpr size_t kMaxFileBytes = size_t{16} << 20;

  // `guard` decides where a link may lead.
  Luggage(MountGuard guard, Redactor redactor)
      : guard_(std::move(guard)), redactor_(std::move(redactor)) {}

  // Takes a file or a folder, if it is there, to `name`. Links are followed.
  // With `only_code`, a folder's data stays behind.
  void Pack(const fs::path& path, const fs::path& name, bool only_code = false);
  // For one that is read as settings. Nothing if it is missing or was left out.
  std::optional<std::string> Read(const fs::path& path);
  void Put(const std::string& name, std::string contents) { files_[name] = {std::move(contents)}; }
  void Leave(std::string what, std::string why);

  // Where a path of the host is mentioned in a text, the box's takes its place.
  void Move(const fs::path& from, const fs::path& to) { moves_[from] = to; }
  std::string WithBoxPaths(std::string text) const;

  const MountGuard& guard() const { return guard_; }
  const Redactor& redactor() const { return redactor_; }
  const PackedFiles& files() const { return files_; }
  // Applies the moves, and fills in all of `summary` but its servers.
  PackedFiles Close(BroughtSettings& summary);

 private:
  void PackFile(const fs::path& path, const fs::path& name, bool executable);
  bool MayFollow(const fs::path& path, const fs::path& real);

  MountGuard guard_;
  Redactor redactor_;
  PackedFiles files_;
  size_t bytes_ = 0;
  size_t entries_ = 0;
  std::set<fs::path> open_folders_;
  std::map<std::string, std::string, std::greater<>> moves_;
  std::vector<LeftOut> left_out_;
};

bool IsScript(const fs::path& path);

// As the user would write it, with "~".
std::string ShownPath(const fs::path& path);

}  // namespace agentbox
