#include "run/agent_driver.h"

#include "session/home_files.h"
namespace agentbox {
namespace {

constexpr size_t kMaxClaimBytes = size_t{16} << 10;

}  // namespace

absl::Status AgentDriver::RecordClaim(const Claim& claim) const {
  using enum Claim::Kind;
  if (claim.kind == kUsage) return session_.AddUsage(claim.usage);
  Recorder& recorder = session_.recorder();
  if (claim.kind == kFailure)
    session_.Amend([&](RunResult& result) { result.outcome = recorder.Excerpt(claim.text, 1000); });
  constexpr std::array kKinds = {"message", "command", "tool", "result",
                                 "notice",  "failure", "raw"};
  const std::string text = recorder.Excerpt(claim.text, kMaxClaimBytes);
  AgentSaid said{.text = {text}, .what = {kKinds[static_cast<size_t>(claim.kind)]}};
  if (claim.kind == kResult) said.exit_status.emplace(claim.exit_status);
  ABX_TRY(recorder.events().Queue(said));
  // An event that we do not know is of no use to a person, but a line of text may be.
  if (claim.kind == kResult || (claim.kind == kRaw && text.starts_with('{')))
    return absl::OkStatus();
  if (claim.kind == kNotice || claim.kind == kFailure)
    return recorder.Tell(Progress::Kind::kWarning, text);
  const bool call = claim.kind == kCommand || claim.kind == kTool;
  return recorder.Tell(call ? Progress::Kind::kCommand : Progress::Kind::kMessage, text);
}

absl::Status AgentDriver::Announce(const BoxSpec& box) const {
  std::string version;
  if (!launch_.version_argv.empty()) {
    // A version manager's shim needs its settings.
    const BoxSpec probe{.argv = launch_.version_argv,
                        .programs = box.programs,
                        .env = box.env,
                        .home_files = box.home_files,
                        .read_only = box.read_only,
                        .root = box.root,
                        .search_path = box.search_path};
    const std::string answer = session_.executor().Ask(probe).value_or("");
    version = session_.recorder().Excerpt(Trim(answer.substr(0, answer.find('\n'))), 200);
    session_.Amend([&version](RunResult& result) { result.agent_version = version; });
  }
  return session_.recorder().Tell(
      Progress::Kind::kAgent,
      Cat("Running ", launch_.name, version.empty() ? "" : Cat(" (", version, ')'),
          launch_.access.login ? " with your login" : ""));
}

absl::StatusOr<UniqueFd> AgentDriver::AwaitLogin(const LoginStore& login) const {
  absl::StatusOr<UniqueFd> lock = login.Lock({.at = absl::InfinitePast()});
  if (!absl::IsDeadlineExceeded(lock.status())) return lock;
  ABX_TRY(session_.recorder().Tell(Progress::Kind::kPhase,
                                   "Waiting for another run that uses this login"));
  return login.Lock({session_.executor().cancellation()});
}

absl::StatusOr<CommandResult> AgentDriver::Run() const {
  const std::optional<LoginStore>& login = launch_.access.login;
  UniqueFd lock;
  if (login) {
    ABX_LET(lock, AwaitLogin(*login));
    ABX_TRY(session_.KeepHomeOnDisk().status());
  }
  BoxRequest request{.role = Role::kAgent, .spec = session_.NewBox(), .input = launch_.input};
  launch_.AddTo(request.spec);
  ABX_TRY(Announce(request.spec));
  if (launch_.access.route) session_.Meter(request);
  const Transcript::Reader reader = Transcript::ReaderFor(launch_.spec.format);
  std::function<absl::Status(std::string_view)> explain;
  request.explain_with = [&explain](auto given) { explain = std::move(given); };
  Transcript transcript(reader, [&](const Claim& claim) {
    if (claim.failed || claim.exit_status > 0) ABX_TRY(explain(claim.text));
    return RecordClaim(claim);
  });
  if (reader != nullptr) {
    request.show_stdout = false;
    request.tap = std::bind_front(&Transcript::Feed, &transcript);
  }
  const fs::path home = request.spec.home;
  if (!home.empty()) ABX_TRY(RenewFiles(home, launch_.wiring.files));
  if (login) ABX_TRY(login->Lend(home));
  absl::StatusOr<CommandResult> result = session_.Run(std::move(request));
  if (login) ABX_TRY(login->TakeBack(home).status());
  if (const std::string complaint = transcript.unstarted(); !complaint.empty()) {
    ABX_TRY(RecordClaim({Claim::Kind::kFailure, "none of its tools could start: " + complaint}));
    session_.Amend([](RunResult& summary) { summary.status = RunStatus::kFailed; });
  }
  return result;
}

}  // namespace agentbox
