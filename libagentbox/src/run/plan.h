#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/agent.h"
#include "run/policy.h"
#include "workspace/git.h"

namespace agentbox {

// What a session takes over from an earlier run.
struct ParentRun {
  std::optional<RunLink> link;
  fs::path snapshot;  // A patch with its uncommitted changes, to be part of the base.
  fs::path patch;     // Work to go on from.
  std::string tree;   // What that must give.
  std::optional<std::string> directory;
  std::optional<std::vector<CheckResult>> steps;  // In place of any set-up and checks.
  std::vector<std::string> protect = {};          // Added to verify.protect.
};

// All that is settled about a session before anything is recorded.
struct SessionPlan {
  // Finds what would otherwise stop the first box. `kind` is as in RunResult.
  static absl::StatusOr<SessionPlan> Make(const Runs::Context& context, std::string_view kind,
                                          const SessionOptions& options, Policy policy,
                                          ParentRun parent = {});

  std::string kind;
  SessionOptions options;
  Policy policy;
  ParentRun parent;
  std::optional<Repository> repository;
  std::string directory;           // Where work starts, relative to the root.
  std::vector<CheckResult> steps;  // The set-up, then the checks.
  std::string id;                  // Empty means a new one.
  bool inbound = false;
  std::vector<std::string> offered;
  std::string request;  // For a replay; see run/recall.h.
};

struct Recalled;

SessionOptions SessionOptionsFor(const RunOptions& options);

struct RunPlan {
  static absl::StatusOr<RunPlan> Make(const RunServices::Context& shared, RunOptions options);
  // For options that Recall has filled in already.
  static absl::StatusOr<RunPlan> Make(const RunServices::Context& shared, const RunOptions& options,
                                      Recalled recalled);

  SessionPlan session;
  std::optional<AgentLaunch> launch;  // Without one, only the checks run.
};

// The rest of the library's way in.
class RunAccess {
 public:
  static absl::StatusOr<Run> Start(std::shared_ptr<const Runs::Context> context, RunPlan plan,
                                   RunObserver observer);
};

// What no box may be shown.
std::vector<fs::path> PrivatePaths(const State& state);

}  // namespace agentbox
