#pragma once

#include <thread>

#include "agentbox/runs.h"
#include "agentbox/state.h"
#include "base/file_watch.h"

namespace agentbox {

// The files of one agent's own login, in the state directory.
class LoginStore {
 public:
  LoginStore(const State& state, const std::string& agent, const AgentSpec& spec)
      : directory_(state.directory() / "logins" / agent), files_(spec.login_files) {}

  bool exists() const;
  // The tokens in the files, to be hidden.
  Strings Secrets() const;

  // For signing in or out. DeadlineExceeded while a run has it on loan.
  absl::StatusOr<UniqueFd> Lock(const Deadline& deadline) const;
  // Stores those that are in `home`, where no box may be running, and hold anything. Returns how
  // many.
  absl::StatusOr<size_t> TakeFrom(const fs::path& home) const;

  const Strings& files() const { return files_; }
  const fs::path& directory() const { return directory_; }

 private:
  fs::path directory_;
  Strings files_;
};

// A login in the HOME of one box, while others may have it too. A refresh token is good for one
// use, so each renewal is passed on at once: from that HOME to the store, and from the store to
// that. Agents read their file again before they renew.
class LoginLoan {
 public:
  static absl::StatusOr<std::unique_ptr<LoginLoan>> Begin(LoginStore store, fs::path home);
  ~LoginLoan() { ended_.Stop(); }

  // Takes the last renewal, and the files out of HOME.
  absl::Status End();
  // After that: each token that was ever in HOME.
  const Strings& tokens() const { return tokens_; }

 private:
  LoginLoan(LoginStore store, fs::path home) : store_(std::move(store)), home_(std::move(home)) {}

  absl::Status Exchange();

  LoginStore store_;
  fs::path home_;
  UniqueFd in_use_;
  std::map<std::string, std::string> agreed_;  // What both had after the last exchange.
  Strings tokens_;
  StopSource ended_;
  std::jthread thread_;
};

// The variables of a box in which the agent uses its login. FailedPrecondition if one is missing.
absl::StatusOr<std::map<std::string, std::string>> LoginVariables(const State& state,
                                                                  const std::string& agent,
                                                                  const AgentSpec& spec);

// As Runs::Login and Runs::Logout.
absl::Status LogIn(const Manifest& manifest, const State& state, const LoginOptions& options);
absl::StatusOr<bool> LogOut(const Manifest& manifest, const State& state, const std::string& agent);

}  // namespace agentbox
