#pragma once

// Receipts between repositories.

#include "workspace/git.h"

namespace agentbox {

// `wanted`, or the one that `git push` would use. NotFound unless the repository has that remote.
absl::StatusOr<std::string> RemoteFor(const Git& git, const std::string& wanted);

// What `git push` needs to give `remote` the receipts that those commits' history names.
absl::StatusOr<Strings> RefspecsForReceipts(const Git& git, const std::string& remote,
                                            const Strings& revisions);

}  // namespace agentbox
