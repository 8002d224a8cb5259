#pragma once

#include <vector>

#include "box/lookups.h"
#include "run/executor.h"
#include "run/policy.h"

namespace agentbox {

// Where set-up and checks run.
struct Site {
  fs::path workspace;
  fs::path home;  // It is made here.
  // A fresh copy may be filled from the cache, and only one that no patch has touched may fill it.
  enum class Kind : uint8_t { kInPlace, kPatched, kPristine } kind = Kind::kInPlace;
};

// Runs a session's set-up and checks, each in a box of its own.
class Checker {
 public:
  // `cache` is empty if none is to be used. No project gets what another's set-up made.
  Checker(fs::path cache, fs::path project, const Policy& policy, Recorder& recorder,
          Executor& executor)
      : cache_(std::move(cache)),
        project_(std::move(project)),
        policy_(policy),
        recorder_(recorder),
        executor_(executor) {}

  // Runs those of `steps` that are set-up, and fills in how they went.
  absl::StatusOr<RunStatus> SetUp(const Site& site, std::vector<CheckResult>& steps) const;
  // The same, and then the rest. `role` is "check" or "baseline".
  absl::StatusOr<RunStatus> Check(const Site& site, std::vector<CheckResult>& steps,
                                  std::string_view role) const;

 private:
  absl::StatusOr<RunStatus> Run(const Site& site, std::vector<CheckResult>& steps,
                                std::string_view role, const OnLookup& on_lookup = {}) const;
  std::string RecipeFor(const Json& commands) const;

  fs::path cache_;
  fs::path project_;
  const Policy& policy_;
  Recorder& recorder_;
  Executor& executor_;
};

// What a command's failure makes of its run.
RunStatus StatusOf(const Outcome& failure);

}  // namespace agentbox
