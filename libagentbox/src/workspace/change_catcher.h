#pragma once

#include "workspace/change_watch.h"
#include "workspace/outset.h"

namespace agentbox {

// Copies of what changed in a workspace between two moments.
struct CaughtChanges {
  std::set<std::string> gone = {};
  std::map<std::string, fs::path> written = {};  // Each name with its copy.
  std::map<std::string, fs::path> rules = {};    // The unchanged .gitignore files above those.
  std::set<std::string> left_out = {};
};

// Does the part of a step's savepoint for which the agent has to wait. One thread at a time.
class ChangeCatcher {
 public:
  // `spool` is an empty directory for the copies.
  ChangeCatcher(const Modules& modules, const Outset& outset, fs::path spool,
                ChangeWatch::Excludes excludes)
      : modules_(modules),
        outset_(outset),
        spool_(std::move(spool)),
        watch_(outset.stamps, std::move(excludes)) {}

  ChangeWatch& watch() { return watch_; }
  absl::StatusOr<CaughtChanges> Catch(int root);

 private:
  using Sizes = std::map<std::string, uint64_t>;

  std::set<std::string> RulesAbove(const Sizes& written) const;
  absl::StatusOr<std::set<std::string>> Ignored(int root, const Sizes& written) const;
  absl::Status LeaveOutBulk(int root, Sizes& written, CaughtChanges& caught);

  const Modules& modules_;
  const Outset& outset_;
  fs::path spool_;
  ChangeWatch watch_;
  std::set<std::string> copied_rules_;
  bool has_caught_ = false;
  uint64_t copies_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace agentbox
