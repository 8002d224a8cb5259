#include "agent/login.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/launch.h"
#include "base/trees.h"
#include "box/supervisor.h"
#include "privacy/shapes.h"
#include "project/secrets.h"

namespace agentbox {
namespace {

constexpr size_t kMaxFileBytes = size_t{64} << 10;

void CollectTokens(const Json& value, Strings& tokens) {
  for (const auto& [name, member] : value.members()) {
    const bool telling = ClassifyName(name) != NameKind::kPlain || name == "access" ||
                         name == "refresh" || name == "key";
    if (telling && member.str().size() >= 16) tokens.push_back(member.bytes());
    CollectTokens(member, tokens);
  }
}

absl::StatusOr<UniqueFd> LockNow(const LoginStore& store, std::string_view agent) {
  absl::StatusOr<UniqueFd> lock = store.Lock({.at = absl::InfinitePast()});
  if (absl::IsDeadlineExceeded(lock.status()))
    return Unready("a run is using the login of ", agent, "; try again when it has ended");
  return lock;
}

}  // namespace

bool LoginStore::exists() const {
  return std::ranges::any_of(files_,
                             [this](const std::string& name) { return Exists(directory_ / name); });
}

Strings LoginStore::Secrets() const {
  Strings tokens;
  for (const std::string& name : files_) {
    const std::string text = ReadFile(directory_ / name, kMaxFileBytes).value_or("");
    CollectTokens(Json::ParseOrNull(text), tokens);
  }
  return tokens;
}

absl::StatusOr<UniqueFd> LoginStore::Lock(const Deadline& deadline) const {
  ABX_TRY(MakePrivateDirectories(directory_.parent_path()));
  return LockFile(Cat(directory_, ".lock"), deadline);
}

absl::Status LoginStore::Lend(const fs::path& home) const {
  for (const std::string& name : files_) {
    if (!Exists(directory_ / name)) continue;
    ABX_LET(const std::string text, ReadFile(directory_ / name, kMaxFileBytes));
    ABX_LET(const UniqueFd file, OpenBeneath(home, name, O_WRONLY | O_CREAT | O_TRUNC));
    ABX_TRY(WriteAll(file.get(), text, name));
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> LoginStore::TakeBack(const fs::path& home) const {
  size_t taken = 0;
  for (const std::string& name : files_) {
    const absl::StatusOr<UniqueFd> file = OpenBeneath(home, name, O_RDONLY);
    if (!file.ok()) continue;
    const std::string text = ReadAll(file->get(), kMaxFileBytes, name).value_or("");
    unlink((home / name).c_str());
    // An agent that was killed while it wrote must not cost the login.
    if (Trim(text).empty() || (text.starts_with('{') && !Json::Parse(text).ok())) continue;
    ABX_TRY(MakePrivateDirectories((directory_ / name).parent_path()));
    ABX_TRY(ReplaceFile(directory_ / name, text, 0600));
    ++taken;
  }
  return taken;
}

absl::StatusOr<std::map<std::string, std::string>> LoginVariables(const State& state,
                                                                  const std::string& agent,
                                                                  const AgentSpec& spec) {
  std::map<std::string, std::string> variables = spec.login_env;
  for (const std::string& name : spec.login_needs) {
    variables[name] = NamedSecret(state, name);
    if (variables[name].empty())
      return Unready("the login of ", agent, " works only for accounts that have a ", name,
                     "; set that, or use an API key");
  }
  return variables;
}

absl::Status LogIn(const Manifest& manifest, const State& state, const LoginOptions& options) {
  ABX_LET(const AgentSpec spec, FindAgent(manifest, options.agent));
  if (spec.login.empty() || spec.login_files.empty())
    return Unready(options.agent, " has no login; give it an API key");
  ABX_LET(const auto variables, LoginVariables(state, options.agent, spec));
  ABX_TRY(CheckInstalled(spec.login[0], spec));
  const LoginStore store(state, options.agent, spec);
  ABX_LET(const UniqueFd lock, LockNow(store, options.agent));
  BoxSpec box{.argv = spec.login,
              .env = variables,
              .home = Cat(store.directory(), ".home"),
              .home_files = spec.files,
              .egress = {.allow = spec.login_hosts, .hosts = manifest.egress.hosts},
              .terminal = options.terminal};
  Extend(box.argv, options.args);
  box.env.insert(spec.env.begin(), spec.env.end());
  if (options.input_fd >= 0) box.input = {.kind = Input::Kind::kDescriptor, .fd = options.input_fd};
  ABX_TRY(RemoveTree(box.home));
  ABX_TRY(MakePrivateDirectories(box.home));
  const auto show = [&options](Channel channel, std::string_view bytes) {
    return CallHost(options.on_output, channel, bytes);
  };
  const absl::StatusOr<Box> started =
      BoxAccess::Start(box, {.own_home = true}, {.on_output = show});
  const absl::StatusOr<Outcome> outcome = started.ok() ? started->Wait() : started.status();
  const absl::StatusOr<size_t> taken = outcome.ok() ? store.TakeBack(box.home) : outcome.status();
  RemoveTree(box.home).IgnoreError();
  if (!taken.ok() || *taken > 0) return taken.status();
  return absl::AbortedError(
      Cat(options.agent, " ended with ", outcome->Describe(), " and left no login"));
}

absl::StatusOr<bool> LogOut(const Manifest& manifest, const State& state,
                            const std::string& agent) {
  ABX_LET(const AgentSpec spec, FindAgent(manifest, agent));
  const LoginStore store(state, agent, spec);
  ABX_LET(const UniqueFd lock, LockNow(store, agent));
  const bool existed = store.exists();
  ABX_TRY(RemoveTree(store.directory()));
  return existed;
}

}  // namespace agentbox
