#include "following.h"

#include "agentbox/text.h"
#include "cards.h"
#include "console.h"
#include "report.h"

namespace abx {
namespace {

using agentbox::Channel;
using agentbox::Progress;
using agentbox::RunResult;

constexpr size_t kMaxHeldWarnings = 20;

// A retry has an id of its own.
bool IsOrFollows(const agentbox::Runs& runs, std::string id, const std::string& first) {
  while (!id.empty() && id != first)
    id = runs.Get(id).value_or(RunResult()).parent.value_or(agentbox::RunLink()).run;
  return !id.empty();
}

}  // namespace

agentbox::RunObserver Stage::Observer() {
  const auto show = [this](Channel channel, std::string_view text) {
    drawn_ = raw_.has_value();
    if (raw_) {
      Write(STDOUT_FILENO, text).IgnoreError();
    } else if (working_ && passes_output_) {
      WriteForeign(channel == Channel::kStdout ? STDOUT_FILENO : STDERR_FILENO, text).IgnoreError();
    } else if (usual_.on_output) {
      usual_.on_output(channel, text);
    }
  };
  return {.on_progress = std::bind_front(&Stage::OnProgress, this), .on_output = show};
}

void Stage::OnProgress(const Progress& progress) {
  using enum Progress::Kind;
  const bool lent = progress.terminal || (raw_ && progress.kind != kPhase);
  if (lent && drawn_) {
    if (progress.kind == kWarning && held_.size() < kMaxHeldWarnings) held_.push_back(progress);
    return;
  }
  Clear();
  if (progress.kind == kPhase || progress.kind == kAgent) working_ = progress.kind == kAgent;
  if (usual_.on_progress) usual_.on_progress(progress);
  if (lent) raw_.emplace(TerminalMode::Kind::kRaw);
}

void Stage::Clear() {
  raw_.reset();
  drawn_ = false;
  for (const Progress& warning : std::exchange(held_, {})) {
    if (usual_.on_progress) usual_.on_progress(warning);
  }
}

Exit Report(const Arguments& arguments, const RunResult& result, int cancelled_by) {
  if (result.status != agentbox::RunStatus::kRunning) {
    return Print(arguments.json() ? result.ToJson() + '\n'
                                  : Summary(STDOUT_FILENO, result, /*with_task=*/false),
                 ExitStatusOf(result.status, cancelled_by));
  }
  const std::string name = agentbox::QuoteForShell(result.name.empty() ? result.id : result.name);
  Note(Text("The run goes on. `abx attach ", name, "` joins it, and `abx cancel ", name,
            "` ends it.\n"));
  return Print(arguments.json() ? result.ToJson() + '\n' : result.id + '\n');
}

Exit Follow(const Arguments& arguments, const agentbox::Runtime& runtime, const agentbox::Run& run,
            Stage& stage, Signals& signals, bool ours) {
  std::optional<Interviewer> person;
  if (!run.interactive()) {
    person.emplace(runtime.inbox(), [&](const agentbox::Card& card) {
      return IsOrFollows(runtime.runs(), card.run, run.id());
    });
  }
  int cancelled_by = SIGINT;
  signals.Start([&](int signal) {
    if (signal == SIGWINCH) {
      if (const auto size = OwnTerminal()) run.Resize(*size);
    } else if (signal == SIGINT || (signal == SIGTERM && ours) || !run.Detach().ok()) {
      cancelled_by = signal;
      run.Cancel();
    }
  });
  const absl::StatusOr<RunResult> result = run.Wait();
  signals.Stop();
  person.reset();
  stage.Clear();
  return result.ok() ? Report(arguments, *result, cancelled_by) : Fail(kRefused, result.status());
}

}  // namespace abx
