#pragma once

// The files that we put into a HOME which is kept from one run to the next.

#include "base/files.h"

namespace agentbox {

using HomeFiles = std::map<std::string, std::string>;

// Writes those of `files` again that `home` has, since it would otherwise go on with an earlier
// run's.
absl::Status RenewFiles(const fs::path& home, const HomeFiles& files);

// The same, but only where the file is as it was last written. Returns those that were edited and
// now lack a change.
absl::StatusOr<Strings> RenewUneditedFiles(const fs::path& home, const HomeFiles& files);

}  // namespace agentbox
