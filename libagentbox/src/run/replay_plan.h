#pragma once

// Going back to an earlier run, to repeat it or its checks, or to go on from it.

#include "agent/launch.h"
#include "agentbox/runs.h"
#include "project/project_store.h"

namespace agentbox {

// What a run needs beyond that in order to go on with a workspace and a conversation.
struct Resumption {
  std::string task;  // For the record, which keeps the earlier one if no other was given.
  bool task_redacted = false;
  std::string summary = {};  // To go before the task, where there is no conversation.
  bool resumes = false;      // These three are as in Briefing.
  fs::path conversation = {};
  std::string conversation_id = {};
  Strings warnings = {};
  std::map<std::string, std::string> rewound = {};  // As in Briefing.
};

// What a run takes over from an earlier one.
struct ParentRun {
  std::optional<RunLink> link = {};
  fs::path snapshot = {};  // These three are as in CopyPlan.
  fs::path patch = {};
  std::string tree = {};
  std::optional<std::string> directory = {};
  std::optional<std::vector<CheckResult>> steps = {};  // In place of any set-up and checks.
  Strings protect = {};                                // Added to verify.protect.
  std::string report = {};  // To go after the task: what there is to go on from.
  std::string egress = {};  // What each of its boxes could reach, as JSON.
  std::shared_ptr<UniqueFd> patch_owner = {};
  // The next two are empty for a run that is only repeated.
  std::optional<RunResult> run = {};
  std::optional<Resumption> resumption = {};
  std::vector<OtherRepository> with = {};
  std::shared_ptr<ScratchDirectory> left_out = {};  // As in CopyPlan. Only for one that is rewound.
  PlayedModel played = {};
};

struct Rewinding {
  std::string story = {};           // The steps up to that one, for an agent with no conversation.
  std::vector<Strings> marks = {};  // For RewindConversation.
  Strings warnings = {};
};

// Has the parent give the files after one of its steps.
absl::StatusOr<Rewinding> Rewind(const ProjectStore& store, const RunResult& run, uint64_t step,
                                 ParentRun& parent);

// Fills in what `options` leaves open from the run that its `replay`, `from` or `resume` names, if
// any.
absl::StatusOr<ParentRun> PlanReplay(const ProjectStore& store, RunOptions& options);

// The parts of that which resume_plan.cc shares.
absl::StatusOr<ParentRun> PlanResume(const ProjectStore& store, RunOptions& options);
// FailedPrecondition unless it has ended, and worked on a copy of a commit.
absl::Status CheckCanFollow(const RunResult& run);
// Its stored options. NotFound if it has been pruned.
absl::StatusOr<Json> RequestOf(const ProjectStore& store, const RunResult& run);
absl::StatusOr<ParentRun> ParentFrom(const ProjectStore& store, const RunResult& run, bool go_on);
// Makes the parent's patch one for the commit `onto`. Returns the files in conflict.
absl::StatusOr<Strings> MoveParent(const ProjectStore& store, const RunResult& run,
                                   const Repository& onto, ParentRun& parent);
// The end of what each failed check printed. It comes from the journal, so it is redacted.
absl::StatusOr<std::string> FailureReport(const ProjectStore& store, const RunResult& run);

// The steps of `run`, with `checks` in place of its own if they are given. FailedPrecondition if
// one is needed that redaction has changed.
absl::StatusOr<std::vector<CheckResult>> StepsToRepeat(const RunResult& run,
                                                       const std::optional<Strings>& checks,
                                                       const Manifest& manifest);

}  // namespace agentbox
