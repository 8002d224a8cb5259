#include "session/refusals.h"

#include "agentbox/text.h"
#include "base/subprocess.h"
#include "box/toolchain.h"
#include "net/host.h"
#include "record/host_tally.h"

namespace agentbox {
namespace {

constexpr absl::Duration kJustBefore = absl::Seconds(30);
constexpr size_t kMaxReasons = 3;
constexpr size_t kTailBytes = size_t{8} << 10;
constexpr std::array kComplaints = {
    "no such file",   "not found",   "permission denied", "enoent",     "eacces",
    "does not exist", "cannot find", "cannot open",       "can't open", "read-only file system"};

void Remember(std::vector<std::pair<absl::Time, std::string>>& recent, std::string reason) {
  std::erase_if(recent, [&reason](const auto& entry) { return entry.second == reason; });
  if (recent.size() == kMaxReasons) recent.erase(recent.begin());
  recent.emplace_back(absl::Now(), std::move(reason));
}

}  // namespace

void Refusals::Note(const BoxSetup& setup) {
  const std::lock_guard lock(mutex_);
  setup_ = setup;
}

void Refusals::Note(const EgressDecision& decision) {
  if (decision.allowed || decision.host.empty()) return;
  const std::string pattern = AllowPattern(decision.host, decision.port, decision.reason);
  const std::string grant = is_setup_ ? Cat("add \"", pattern, "\" to verify.setup_allow")
                                      : Cat("run `abx allow ", pattern, '`');
  const std::lock_guard lock(mutex_);
  Remember(recent_, Cat("just after it was refused ", decision.host,
                        pattern.empty() ? ": " + decision.detail : "; to grant that, " + grant));
}

void Refusals::NoteCall(std::string_view name) {
  const std::lock_guard lock(mutex_);
  Remember(recent_, name == kNewUserNamespace
                        ? Cat("just after it was refused ", name,
                              ", which cannot be granted; turn the program's own sandbox off, as "
                              "the recipe `browser` does for Chromium")
                        : Cat("just after it was refused the system call ", name,
                              ", which cannot be granted"));
}

void Refusals::NoteOutput(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kTailBytes));
  if (tail_.size() > 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
}

std::string Refusals::ExplainHostPath(const fs::path& path) const {
  const auto holds = [&path](const fs::path& tree) {
    return !tree.empty() && (IsWithin(path, tree) || IsWithin(tree, path));
  };
  constexpr std::array kOwn = {"/proc", "/sys", "/dev", "/run"};
  if (!Exists(path) || IsSystemPath(path) || std::ranges::any_of(kOwn, holds) ||
      std::ranges::any_of(setup_.read_only, holds) ||
      holds(privileges_.own_workspace ? fs::path() : spec_.workspace))
    return "";
  const absl::Status safe =
      MountGuard(HomeDirectory(), privileges_.private_paths).Check(ResolveExisting(path));
  return Cat("for want of ", path, ", which the box is not shown",
             safe.ok() ? Cat("; to grant that, pass --read-only ", QuoteForShell(path.native()))
                       : ", and which cannot be granted");
}

std::string Refusals::ExplainWord(std::string_view word, std::string_view line) const {
  fs::path path = fs::path(word).lexically_normal();
  if (!Contains(word, "/") && (Contains(line, Cat(word, ": not found")) ||
                               Contains(line, Cat(word, ": command not found")))) {
    const std::optional<fs::path> program = FindInPath(word);
    if (!program || IsSystemPath(*program)) return "";
    return Cat("for want of ", *program, ", which the box is not shown; to grant that, add ",
               QuoteJson(word), " to box.programs");
  }
  if (IsWithin(path, kHomePath))
    return ExplainHostPath(HomeDirectory() / path.lexically_relative(kHomePath));
  if (path.is_absolute() && !IsWithin(path, kWorkspacePath)) return ExplainHostPath(path);
  path = path.is_absolute() ? path.lexically_relative(kWorkspacePath)
                            : (spec_.directory / path).lexically_normal();
  if (Has(setup_.hidden, path))
    return Cat("for want of ", path,
               ", which is hidden from the box; to grant that, pass --read-only ",
               QuoteForShell(path.native()));
  const fs::path& project = privileges_.project;
  if (!privileges_.own_workspace || project.empty() || Has(path, "..") ||
      word.find_first_of("./") == std::string_view::npos || !Exists(project / path) ||
      Exists(spec_.workspace / path))
    return "";
  return Cat("for want of ", path, ", which the copy lacks; if git ignores it, pass --include ",
             QuoteForShell(path.native()), ", or else --dirty");
}

Strings Refusals::Explain(std::optional<std::string_view> output) {
  const std::lock_guard lock(mutex_);
  Strings reasons;
  for (const auto& [time, reason] : std::exchange(recent_, {})) {
    if (absl::Now() - time < kJustBefore) reasons.push_back(reason);
  }
  const std::string_view text = output.value_or(tail_);
  for (const std::string_view line :
       Fields(text.substr(text.size() - std::min(text.size(), kTailBytes)), '\n')) {
    std::string words = Lower(line);
    if (std::ranges::none_of(
            kComplaints, [&words](const char* complaint) { return Contains(words, complaint); }))
      continue;
    words = line;
    std::ranges::replace_if(
        words, [](char c) { return (c >= 0 && c < ' ') || Contains(":;,'\"`()[]", {&c, 1}); }, ' ');
    words = ReplaceAll(ReplaceAll(words, "‘", " "), "’", " ");
    for (const std::string_view word : Fields(words, ' ')) {
      const std::string reason = reasons.size() < kMaxReasons ? ExplainWord(word, line) : "";
      if (!reason.empty() && !Has(reasons, reason)) reasons.push_back(reason);
    }
  }
  return reasons;
}

}  // namespace agentbox
