#include "run/agent_run.h"

#include <fcntl.h>

#include <array>

#include <absl/time/clock.h>

#include "base/error.h"
#include "base/trees.h"
#include "run/transcript.h"

namespace agentbox {
namespace {

constexpr size_t kMaxClaimBytes = size_t{16} << 10;

absl::Status RecordClaim(Session::Impl& session, const Claim& claim) {
  using enum Claim::Kind;
  if (claim.kind == kUsage) return session.AddUsage(claim.usage);
  Recorder& recorder = session.recorder();
  if (claim.kind == kFailure)
    session.Amend([&](RunResult& result) { result.outcome = recorder.Excerpt(claim.text, 1000); });
  constexpr std::array kKinds = {"agent.message", "agent.command", "agent.tool", "agent.result",
                                 "agent.notice",  "agent.failure", "agent.raw"};
  const std::string text = recorder.Excerpt(claim.text, kMaxClaimBytes);
  Json data = Json::Object({{"text", text}});
  if (claim.kind == kResult) data.Set("exit_status", claim.exit_status);
  ABX_RETURN_IF_ERROR(
      recorder.Queue(kKinds[static_cast<size_t>(claim.kind)], data, Source::kClaimed));
  // An event that we do not know is of no use to a person, but a line of text may be.
  if (claim.kind == kResult || (claim.kind == kRaw && text.starts_with('{')))
    return absl::OkStatus();
  if (claim.kind == kNotice || claim.kind == kFailure)
    return recorder.Tell(Progress::Kind::kWarning, text);
  const bool call = claim.kind == kCommand || claim.kind == kTool;
  return recorder.Tell(call ? Progress::Kind::kCommand : Progress::Kind::kMessage, text);
}

absl::Status Announce(Session::Impl& session, const AgentLaunch& launch, const BoxSpec& box) {
  std::string version;
  if (!launch.version_argv.empty()) {
    std::map<std::string, std::string> search;
    if (const auto path = box.env.find("PATH"); path != box.env.end()) search.insert(*path);
    const std::string answer = session.executor()
                                   .Ask({.argv = launch.version_argv,
                                         .programs = box.programs,
                                         .env = search,
                                         .read_only = box.read_only,
                                         .root = box.root})
                                   .value_or("");
    version = session.recorder().Excerpt(Trim(answer.substr(0, answer.find('\n'))), 200);
    session.Amend([&version](RunResult& result) { result.agent_version = version; });
  }
  return session.recorder().Tell(
      Progress::Kind::kAgent,
      Cat("Running ", launch.name, version.empty() ? "" : Cat(" (", version, ')'),
          launch.access.login ? " with your login" : ""));
}

absl::StatusOr<UniqueFd> AwaitLogin(Session::Impl& session, const LoginStore& login) {
  for (bool told = false;; told = true) {
    ABX_ASSIGN_OR_RETURN(UniqueFd lock, login.TryLock());
    if (lock) return lock;
    if (session.executor().cancelled()) return absl::CancelledError("the run was cancelled");
    if (!told) {
      ABX_RETURN_IF_ERROR(session.recorder().Tell(Progress::Kind::kPhase,
                                                  "Waiting for another run that uses this login"));
    }
    absl::SleepFor(absl::Milliseconds(100));
  }
}

}  // namespace

absl::StatusOr<CommandResult> RunAgent(Session::Impl& session, const AgentLaunch& launch) {
  const std::optional<LoginStore>& login = launch.access.login;
  UniqueFd lock;
  if (login) {
    ABX_ASSIGN_OR_RETURN(lock, AwaitLogin(session, *login));
    ABX_RETURN_IF_ERROR(session.KeepHomeOnDisk());
  }
  Step step{.role = "agent", .spec = session.NewBox(), .input = launch.input};
  launch.AddTo(step.spec);
  ABX_RETURN_IF_ERROR(Announce(session, launch, step.spec));
  if (launch.access.route) session.Meter(step);
  const Transcript::Reader reader = Transcript::ReaderFor(launch.spec.format);
  Transcript transcript(reader, std::bind_front(RecordClaim, std::ref(session)));
  if (reader != nullptr) {
    step.show_stdout = false;
    step.tap = std::bind_front(&Transcript::Feed, &transcript);
  }
  const fs::path home = step.spec.home;
  // A HOME that is kept would otherwise go on with an earlier run's.
  for (const auto& [name, text] : launch.wiring.files) {
    if (home.empty()) break;
    if (const auto file = OpenBeneath(home, name, O_WRONLY | O_TRUNC); file.ok())
      ABX_RETURN_IF_ERROR(WriteAll(file->get(), text, name));
  }
  if (login) ABX_RETURN_IF_ERROR(login->Lend(home));
  absl::StatusOr<CommandResult> result = session.Run(std::move(step));
  if (login) ABX_RETURN_IF_ERROR(login->TakeBack(home).status());
  return result;
}

}  // namespace agentbox
