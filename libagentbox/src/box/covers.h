#pragma once

#include <string>
#include <string_view>

#include "base/subprocess.h"
#include "box/protocol.h"

namespace agentbox {

// A list of mounts to make in a box, by paths as the box sees them.
class CoverList {
 public:
  void Add(protocol::Cover cover, const fs::path& path, std::string_view contents = {});
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Mounts over paths in a box, even while it runs. The kernel drops a mount when the host replaces
// the file beneath it, so what bwrap mounted at the start would not last.
class Coverer {
 public:
  // Starts a helper process, which stays outside the box's sight.
  static absl::StatusOr<Coverer> Start();

  // Comes first, once, before the box's command starts.
  absl::Status Join(int mount_namespace) const;
  // Passes over paths that are missing, or covered that way already.
  absl::Status Apply(const CoverList& list) const;

 private:
  Coverer(Subprocess process, UniqueFd socket)
      : process_(std::move(process)), socket_(std::move(socket)) {}
  absl::Status Ask(int fd) const;

  Subprocess process_;
  UniqueFd socket_;
};

}  // namespace agentbox
