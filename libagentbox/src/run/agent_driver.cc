#include "run/agent_driver.h"

#include <fcntl.h>

#include "base/trees.h"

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
    std::map<std::string, std::string> search;
    if (const auto path = box.env.find("PATH"); path != box.env.end()) search.insert(*path);
    const std::string answer = session_.executor()
                                   .Ask({.argv = launch_.version_argv,
                                         .programs = box.programs,
                                         .env = search,
                                         .read_only = box.read_only,
                                         .root = box.root})
                                   .value_or("");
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
  Transcript transcript(reader, std::bind_front(&AgentDriver::RecordClaim, this));
  if (reader != nullptr) {
    request.show_stdout = false;
    request.tap = std::bind_front(&Transcript::Feed, &transcript);
  }
  const fs::path home = request.spec.home;
  // A HOME that is kept would otherwise go on with an earlier run's.
  for (const auto& [name, text] : launch_.wiring.files) {
    if (home.empty()) break;
    if (const auto file = OpenBeneath(home, name, O_WRONLY | O_TRUNC); file.ok())
      ABX_TRY(WriteAll(file->get(), text, name));
  }
  if (login) ABX_TRY(login->Lend(home));
  absl::StatusOr<CommandResult> result = session_.Run(std::move(request));
  if (login) ABX_TRY(login->TakeBack(home).status());
  return result;
}

}  // namespace agentbox
