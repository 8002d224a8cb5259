#pragma once

#include "agentbox/runs.h"
#include "agentbox/state.h"
#include "base/file_watch.h"

namespace agentbox {

// The files of one agent's own login, in the state directory. A refresh token is good for one use,
// so whoever lends them out must hold the lock until they are back.
class LoginStore {
 public:
  LoginStore(const State& state, const std::string& agent, const AgentSpec& spec)
      : directory_(state.directory() / "logins" / agent), files_(spec.login_files) {}

  bool exists() const;
  // The tokens in the files, to be hidden.
  Strings Secrets() const;

  // DeadlineExceeded if another has it for that long.
  absl::StatusOr<UniqueFd> Lock(const Deadline& deadline) const;
  // No box may be running on `home`.
  absl::Status Lend(const fs::path& home) const;
  // Stores those that are there and hold anything, and removes them from `home`. Returns how many.
  absl::StatusOr<size_t> TakeBack(const fs::path& home) const;

  const fs::path& directory() const { return directory_; }

 private:
  fs::path directory_;
  Strings files_;
};

// The variables of a box in which the agent uses its login. FailedPrecondition if one is missing.
absl::StatusOr<std::map<std::string, std::string>> LoginVariables(const State& state,
                                                                  const std::string& agent,
                                                                  const AgentSpec& spec);

// As Runs::Login and Runs::Logout.
absl::Status LogIn(const Manifest& manifest, const State& state, const LoginOptions& options);
absl::StatusOr<bool> LogOut(const Manifest& manifest, const State& state, const std::string& agent);

}  // namespace agentbox
