// What a reviewer asks of a run first.

#include "compare/export.h"
#include "compare/telling_lines.h"
#include "project/conversation.h"
#include "record/events.h"
#include "record/stream.h"

namespace agentbox {

void Fields(auto& field, Like<OutputLine> auto& line) {
  field("number", line.number);
  field("text", line.text);
  field("telling", line.telling);
}

void Fields(auto& field, Like<Failure> auto& failure) {
  field("check", failure.check);
  field("command", failure.command);
  field("outcome", failure.outcome);
  field("lines", failure.lines);
}

namespace {

// Follows a run's commands through its events, and keeps those that it failed by.
class FailureFinder {
 public:
  explicit FailureFinder(const RunResult& run) : run_(run) {}

  void Add(const Event& event) {
    if (const auto start = As<CommandStarted>(event)) Begin(*start);
    if (const auto output = As<CommandOutput>(event); output && open_.contains(output->command))
      open_[output->command].output.Feed(output->text.text);
    if (event.kind == "agent.failure" && open_.contains(work_))
      open_[work_].output.Feed(FromJson<AgentSaid>(DataOf(event)).text.text + '\n');
    if (const auto end = As<CommandEnded>(event)) End(*end);
  }

  std::vector<Failure> Finish() const {
    std::vector<Failure> failures;
    for (const auto& [check, failure] : failed_) {
      const bool counts = check ? !run_.checks[*check].passed : run_.exit_status.value_or(0) != 0;
      if (counts) failures.push_back(failure);
    }
    return failures;
  }

 private:
  struct Open {
    Failure failure;
    TellingLines output = {};
  };

  // The first after `checked_` that `wanted` holds for.
  std::optional<uint64_t> FindCheck(const auto& wanted) const {
    for (size_t i = checked_; i < run_.checks.size(); ++i) {
      if (wanted(run_.checks[i])) return i;
    }
    return std::nullopt;
  }

  void Begin(const CommandStarted& start) {
    Open open{.failure = {.command = start.line.text}};
    if (start.role == Role::kAgent || start.role == Role::kCommand) {
      work_ = start.command;
    } else {
      // A set-up may run several times, and the summary tells of the last.
      if (start.role == Role::kSetup) {
        open.failure.check = FindCheck([](const CheckResult& check) {
          return check.setup && !check.passed && check.exit_status;
        });
      } else if (start.role == Role::kCheck) {
        open.failure.check = FindCheck([](const CheckResult& check) { return !check.setup; });
        checked_ = open.failure.check.value_or(checked_) + 1;
      }
      if (!open.failure.check) return;
      open.failure.command = run_.checks[*open.failure.check].command;
    }
    open_[start.command] = std::move(open);
  }

  void End(const CommandEnded& end) {
    auto entry = open_.extract(end.command);
    if (!entry || (end.exit_status == 0 && !end.limit)) return;
    Failure& failure = entry.mapped().failure;
    failure.outcome = end.outcome.text;
    failure.lines = std::move(entry.mapped().output).Finish();
    failed_[failure.check] = failure;
  }

  const RunResult& run_;
  uint64_t work_ = UINT64_MAX;
  size_t checked_ = 0;
  std::map<uint64_t, Open> open_;
  std::map<std::optional<uint64_t>, Failure> failed_;
};

}  // namespace

std::string Review::ToJson() const {
  return Json::Object({{"run", Json::ParseOrNull(run.ToJson())},
                       {"answer", answer},
                       {"failures", agentbox::ToJson(failures)},
                       {"pruned", pruned},
                       {"applied", applied},
                       {"continued", OrNull(continued)}})
      .Canonical();
}

absl::StatusOr<Review> ReviewOf(const ProjectStore& store, RunResult run) {
  ABX_LET(const std::string id, store.runs.Resolve(run.id));
  ABX_LET(const StreamInfo stream, store.journal.Stream(id));
  Review review{.run = std::move(run), .pruned = stream.pruned};
  review.applied = Exists(store.runs.Directory(review.run.id).applied());
  review.continued = store.runs.Later(review.run);
  if (review.pruned) return review;
  ABX_LET(review.answer, FinalAnswer(store.runs, id));
  if (review.run.status == RunStatus::kPassed || review.run.status == RunStatus::kUnchecked)
    return review;
  FailureFinder finder(review.run);
  ABX_TRY(store.runs.Events(id, 0, [&finder](const Event& event) {
    finder.Add(event);
    return true;
  }));
  review.failures = finder.Finish();
  return review;
}

}  // namespace agentbox
