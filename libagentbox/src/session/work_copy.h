#pragma once

#include "project/run_directory.h"
#include "session/session_plan.h"
#include "workspace/maker.h"
#include "workspace/outset.h"

namespace agentbox {

// A session's disposable copy of a commit, and the reading back of what was done in it.
class WorkCopy {
 public:
  // Checks it out in the run's directory. Sets `summary.snapshot`, and adds what the user should
  // know to `summary.warnings`.
  static absl::StatusOr<WorkCopy> Make(const CopyPlan& plan, const RunDirectory& directory,
                                       const Redactor& redactor, RunResult& summary);

  // What the set-up made is not work. Returns a committed file that it changed, if there is one.
  absl::StatusOr<std::string> NoteSetUp();
  // For a fork that has just been given the files of `parent`: neither what that one's set-up made
  // nor the files of which only the time was changed count as written.
  absl::Status Follow(const WorkCopy& parent, const Strings& retimed);
  // From now on the work can be recovered, even if this process dies.
  absl::Status MarkOutset() const { return outset_.Save(directory_.outset()); }
  // Stores the patch and what it leaves out, sets both in `summary`, and removes the workspace
  // unless it `stays`. Returns warnings.
  absl::StatusOr<Strings> Save(const State& state, const Redactor& redactor, bool stays,
                               RunResult& summary);

  WorkspaceMaker& maker() { return maker_; }
  // After Save: the flat tree that the patch gives.
  const std::string& final_tree() const { return final_tree_; }

 private:
  WorkCopy(RunDirectory directory, WorkspaceMaker maker, Outset outset)
      : directory_(std::move(directory)), maker_(std::move(maker)), outset_(std::move(outset)) {}

  RunDirectory directory_;
  WorkspaceMaker maker_;
  Outset outset_;
  std::string final_tree_;
};

}  // namespace agentbox
