#pragma once

#include <variant>

#include "agent/launch.h"
#include "run/checker.h"
#include "run/replay_plan.h"
#include "run/tool_host.h"

namespace agentbox {

// The one command of an exec or a shell.
struct CommandPlan {
  Command command;
  std::optional<Shown> shown;
  bool by_person = false;  // Then without any words, it is a shell.
};

// Options and manifest, resolved once. A plain value. Making it records nothing, and finds what
// would otherwise stop the first box.
struct RunPlan {
  // For options that PlanReplay has filled in.
  static absl::StatusOr<RunPlan> ForAgent(const ProjectStore& store, const RunOptions& options,
                                          const ParentRun& parent, const FindOffers& offers);
  static absl::StatusOr<RunPlan> ForExec(const ProjectStore& store, const ExecOptions& options);
  static absl::StatusOr<RunPlan> ForSession(const ProjectStore& store,
                                            const SessionOptions& options);
  static absl::StatusOr<RunPlan> ForLiveSession(const ProjectStore& store, SessionOptions options);
  // A person's command on the files of a run that has ended.
  static absl::StatusOr<RunPlan> ForShell(const ProjectStore& store, const std::string& run,
                                          Command command);
  // Only the checks of a verified receipt, on its patch.
  static absl::StatusOr<RunPlan> ForRerun(const ProjectStore& store, const Verification& receipt,
                                          const RerunOptions& options);
  static absl::StatusOr<RunPlan> ForHead(const ProjectStore& store, const RangeReport& report,
                                         const std::optional<Strings>& checks,
                                         const Grants& grants);
  // What those share: the workspace and the checks, under `policy`. It has no work yet.
  static absl::StatusOr<RunPlan> Outline(
      const ProjectStore& store, const RunOptions& options, Policy policy,
      const ParentRun& parent = {},
      SessionOptions::Workspace workspace = SessionOptions::Workspace::kCopy);

  // For a run that someone may go on with; see session/parking.h.
  void LetPark(const ProjectStore& store);

  SessionPlan session;
  CheckPlan checks;
  bool copies_directory = false;  // The empty workspace is filled from a project that has no git.
  // With neither, the host brings the commands, or there are only the checks.
  std::variant<std::monostate, AgentLaunch, CommandPlan> work = {};
  // If a failed check is to be handed back: the options that it was given.
  std::optional<RunOptions> retry = {};
};

// The manifest's set-up, and then its checks, or those of `options` in `directory`.
std::vector<CheckResult> StepsOf(const Project& project, const RunOptions& options,
                                 const std::string& directory);

}  // namespace agentbox
