#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"
#include "agentbox/identity.h"
#include "agentbox/manifest.h"

namespace agentbox {

// The directory that holds the user's key, journal, patches, trust and secrets. It is made, with
// mode 0700, by the first call that writes. A plain value; any number of threads and processes may
// use one directory.
class AGENTBOX_EXPORT State {
 public:
  // `directory`, else AGENTBOX_STATE, else $XDG_STATE_HOME/agentbox. Changes nothing.
  // FailedPrecondition if it holds a newer format, or files that are not agentbox's.
  static absl::StatusOr<State> Locate(const std::filesystem::path& directory = {});

  const std::filesystem::path& directory() const { return directory_; }
  // FailedPrecondition if it is read-only, in which case it can still be opened and read.
  absl::Status Create() const;
  // Makes the directory from what Runs::Backup wrote, if that verifies. AlreadyExists unless it is
  // missing or empty.
  absl::Status Restore(const std::filesystem::path& backup) const;

  // The key in AGENTBOX_KEY, else the one in the file AGENTBOX_KEY_FILE, else the directory's own,
  // which is made at first use.
  absl::StatusOr<Identity> LoadIdentity() const;
  // Makes `identity` the directory's own. AlreadyExists if it has another, unless `replace` is set;
  // that one is then kept, so that what it signed still verifies and can be exported.
  absl::Status ImportIdentity(const Identity& identity, bool replace) const;
  // The directory's own key and those that it replaced.
  std::vector<Identity> KnownIdentities() const;

  // Whether the project asks for nothing, or the user has trusted exactly what it asks for.
  bool IsTrusted(const Project& project) const;
  absl::Status Trust(const Project& project) const;
  absl::Status Distrust(const Project& project) const;

  // Writes a first agentbox.toml in the project's root, and trusts it unless the project's own
  // files put a grant into it. AlreadyExists if there is one, unless AllowHosts alone wrote it.
  absl::StatusOr<Project> InitProject(const Project& project) const;
  // Adds to egress.allow in the project's manifest and keeps its comments. Those hosts alone are
  // consented to: a project that was not trusted stays so.
  absl::StatusOr<Project> AllowHosts(const Project& project,
                                     const std::vector<std::string>& patterns) const;
  // Writes the edit, and consents to what it adds alone. InvalidArgument if it has errors; Aborted
  // if the file has changed.
  absl::StatusOr<Project> SaveEdit(const Project& project, const ManifestEdit& edit) const;

  // Values for secrets that a manifest names without a source. They are stored unencrypted, 0600.
  absl::Status SetSecret(std::string_view name, std::string_view value) const;
  absl::Status RemoveSecret(std::string_view name) const;
  absl::StatusOr<std::vector<std::string>> SecretNames() const;

 private:
  explicit State(std::filesystem::path directory) : directory_(std::move(directory)) {}

  std::filesystem::path directory_;
};

// `project` with each provider's `url` as a run would find it now: from its `url_from`, in the
// environment or among the stored secrets. A variable that would stop a run becomes a warning, and
// a provider whose variable holds no usable URL is left with none. Safe on any thread.
AGENTBOX_EXPORT Project WithProviderVariables(Project project, const State& state);

}  // namespace agentbox
