#include "project/conversation.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/encoding.h"
#include "base/trees.h"
#include "box/supervisor.h"
#include "privacy/masking_stream.h"
#include "project/granted_search.h"
#include "project/secrets.h"
#include "record/events.h"
#include "record/stream.h"
#include "workspace/stamps.h"

namespace agentbox {

std::string_view MaskDatabasesScript();

namespace {

constexpr size_t kMaxAnswerTail = 2000;
constexpr size_t kMaxConversationBytes = size_t{1} << 30;
constexpr size_t kMinMarkBytes = 3;

// The regular files that the patterns name or hold. No link is followed.
absl::StatusOr<Strings> ConversationFiles(const fs::path& home, const Strings& patterns) {
  Strings files;
  for (const fs::path pattern : patterns) {
    const fs::path folder = pattern.parent_path();
    if (!OpenAbove(home, pattern, /*make=*/false).ok()) continue;
    for (const std::string& name : NamesIn(home / folder)) {
      if (fnmatch(pattern.filename().c_str(), name.c_str(), 0) != 0) continue;
      const fs::path found = folder / name;
      files.push_back(found);
      if (!StampOfFile(home / found).directory) continue;
      ABX_LET(const FileStamps inside, StampFiles(home / found));
      for (const auto& entry : inside) files.push_back(found / entry.first);
    }
  }
  std::erase_if(files, [&home](const std::string& name) {
    std::error_code ignored;
    return !fs::is_regular_file(fs::symlink_status(home / name, ignored));
  });
  return files;
}

bool IsDatabase(const fs::path& file) {
  const absl::StatusOr<UniqueFd> fd = OpenFile(file, O_RDONLY);
  std::array<char, 15> start{};
  return fd.ok() && ReadSome(fd->get(), start, "").value_or("") == "SQLite format 3";
}

// It keeps its time, by which agents tell their latest conversation.
absl::Status MaskFile(const fs::path& file, const Redactor& redactor) {
  std::error_code ignored;
  const fs::file_time_type time = fs::last_write_time(file, ignored);
  ABX_LET(AtomicFile out, AtomicFile::Create(file, 0600));
  MaskingStream masking(redactor);
  ABX_TRY(StreamFile(file, [&](std::string_view piece) { return out.Write(masking.Feed(piece)); }));
  ABX_TRY(out.Write(masking.Finish()));
  ABX_TRY(out.Commit(/*replace=*/true));
  fs::last_write_time(file, time, ignored);
  return absl::OkStatus();
}

absl::Status MaskDatabases(const State& state, const fs::path& root, const Strings& databases,
                           Strings secrets) {
  for (std::string& secret : secrets) secret = Cat(Trim(secret));
  std::erase_if(secrets,
                [](const std::string& each) { return each.size() < Redactor::kMinSecretBytes; });
  BoxSpec spec{.argv = {"python3", "-I", "-c", Cat(MaskDatabasesScript())},
               .workspace = root,
               .limits = {.timeout = absl::Minutes(5)},
               .input = {.kind = Input::Kind::kWritten}};
  Extend(spec.argv, databases);
  ABX_LET(
      const Box box,
      BoxAccess::Start(
          spec, {.own_workspace = true, .own_command = true, .private_paths = PrivatePaths(state)},
          {}));
  box.Write(Json(secrets).Canonical()).IgnoreError();
  box.CloseInput();
  ABX_LET(const Outcome outcome, box.Wait());
  if (outcome.ok()) return absl::OkStatus();
  return Unready("python3, which masks secrets in ", databases[0], ", ended with ",
                 outcome.Describe());
}

absl::Status MaskFiles(const State& state, const fs::path& root, const Strings& files,
                       const Strings& secrets, bool had_secrets) {
  ABX_LET(const Redactor redactor, Redactor::Create({.secrets = secrets}));
  Strings databases;
  // A database may hold a value in pieces, where no search finds it.
  bool in_doubt = had_secrets;
  for (const std::string& name : files) {
    const bool is_database = IsDatabase(root / name);
    if (is_database) databases.push_back(name);
    if (!FileHoldsGranted(root / name, redactor)) continue;
    if (is_database || name.ends_with("-wal") || name.ends_with("-journal")) {
      in_doubt = true;
    } else {
      ABX_TRY(MaskFile(root / name, redactor));
    }
  }
  if (!in_doubt) return absl::OkStatus();
  if (!databases.empty()) ABX_TRY(MaskDatabases(state, root, databases, secrets));
  return WalkTree(root,
                  [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
                    if (S_ISDIR(status.st_mode) ||
                        (S_ISREG(status.st_mode) && !FileHoldsGranted(root / name, redactor)))
                      return true;
                    return Unready("a secret in ", name, " cannot be masked");
                  });
}

// An agent may note the next step's start before this one's end, but not that of the one after.
std::string CutAfterStep(std::string_view lines, const std::vector<Strings>& marks) {
  std::string kept;
  size_t size = 0;
  for (const std::string_view line : Fields(lines, '\n')) {
    const auto tells_of = [&](size_t step) {
      return step < marks.size() &&
             std::ranges::any_of(
                 marks[step],
                 [line](const std::string& mark) {  // Gemini CLI puts the tool's name before it.
                   return Contains(line, Cat('"', mark, '"')) ||
                          Contains(line, Cat("__", mark, '"'));
                 });
    };
    if (size > 0 && tells_of(2)) break;
    if (size > 0 && tells_of(1)) continue;
    Append(kept, line, '\n');
    if (tells_of(0)) size = kept.size();
  }
  return kept.substr(0, size);
}

}  // namespace

absl::Status ExpectConversation(const RunDirectory& directory, const Strings& patterns) {
  return WriteScratchFile(directory.conversing(), Json(patterns).Canonical());
}

Strings ExpectedConversation(const RunDirectory& directory) {
  return Json::ParseOrNull(ReadFile(directory.conversing(), size_t{1} << 20).value_or(""))
      .strings();
}

std::string LatestConversation(const fs::path& home, const std::string& folder) {
  std::pair<fs::file_time_type, std::string> latest = {fs::file_time_type::min(), ""};
  for (const fs::path name : ConversationFiles(home, {folder}).value_or(Strings())) {
    std::error_code ignored;
    if (const std::string id = name.stem();
        id.size() == 36 && IsLowerHex(ReplaceAll(id, "-", ""), 32))
      latest = std::max(latest, {fs::last_write_time(home / name, ignored), id});
  }
  return latest.second;
}

double CostOfConversation(const fs::path& home, const Strings& patterns, const std::string& id) {
  double cost = 0;
  for (const fs::path name : ConversationFiles(home, patterns).value_or(Strings())) {
    if (name.filename() != id + ".jsonl") continue;
    const std::string text = ReadRegularFile(home / name, kMaxConversationBytes).value_or("");
    const size_t at = text.rfind(R"({"type":"cost-state")");
    if (at == std::string::npos) continue;
    const Json state = Json::ParseOrNull(text.substr(at, text.find('\n', at) - at));
    cost = state["totalCostUSD"].number().value_or(0);
  }
  return cost;
}

bool FileHoldsGranted(const fs::path& file, const Redactor& redactor) {
  return MayHoldGranted(redactor, [&file](const auto& feed) { return StreamFile(file, feed); });
}

absl::Status SaveConversation(const State& state, const RunDirectory& directory,
                              const fs::path& home, const Strings& secrets, bool had_secrets) {
  ABX_LET(const Strings files, ConversationFiles(home, ExpectedConversation(directory)));
  if (files.empty()) return absl::OkStatus();
  ABX_LET(const ScratchDirectory staging, ScratchDirectory::In(directory.scratch()));
  for (const std::string& name : files) {
    if (!Exists(staging.path() / name)) ABX_TRY(CopyTree(home / name, staging.path() / name));
  }
  if (!secrets.empty()) ABX_TRY(MaskFiles(state, staging.path(), files, secrets, had_secrets));
  return staging.Replace(directory.conversation());
}

absl::Status RestoreConversation(const fs::path& saved, const fs::path& home,
                                 const std::map<std::string, std::string>& rewound) {
  return WalkTree(saved,
                  [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
                    if (!S_ISREG(status.st_mode)) return true;
                    ABX_TRY(OpenAbove(home, name, /*make=*/true).status());
                    ABX_TRY(RemoveTree(home / name));
                    const auto cut = rewound.find(name);
                    ABX_TRY(cut == rewound.end() ? CopyTree(saved / name, home / name)
                                                 : WriteScratchFile(home / name, cut->second));
                    return true;
                  });
}

absl::StatusOr<std::map<std::string, std::string>> RewindConversation(
    const fs::path& saved, const std::vector<Strings>& marks) {
  std::map<std::string, std::string> files;
  // Some servers give every call the same id.
  const auto is_ambiguous = [&marks](const std::string& mark) {
    return mark.size() < kMinMarkBytes ||
           std::any_of(
               marks.begin() + 1, marks.end(),
               [&mark](const Strings& later) { return Has(later, mark); });
  };
  if (marks.empty() || std::ranges::any_of(marks[0], is_ambiguous)) return files;
  ABX_LET(const FileStamps all, StampFiles(saved));
  for (const auto& [name, stamp] : all) {
    if (stamp.directory || !name.ends_with(".jsonl")) continue;
    ABX_LET(const std::string text, ReadRegularFile(saved / name, kMaxConversationBytes));
    if (std::string cut = CutAfterStep(text, marks); !cut.empty()) files[name] = std::move(cut);
  }
  return files;
}

absl::StatusOr<std::string> FinalAnswer(const RunStore& runs, std::string_view run) {
  std::optional<uint64_t> agent;
  bool has_events = false;
  std::string message;
  std::string printed;
  ABX_TRY(runs.Events(run, 0, [&](const Event& event) {
    if (const auto start = As<CommandStarted>(event); start && start->role == Role::kAgent)
      agent = start->command;
    has_events = has_events || event.kind.starts_with("agent.");
    if (event.kind == "agent.message") message = FromJson<AgentSaid>(DataOf(event)).text.text;
    const auto output = As<CommandOutput>(event);
    if (output && output->command == agent && output->channel == Channel::kStdout)
      printed += output->text.text;
    if (printed.size() > kMaxAnswerTail) {
      const size_t cut = printed.find('\n', printed.size() - kMaxAnswerTail);
      printed.replace(0, cut, "[Its earlier output is left out.]");
    }
    return true;
  }));
  // What was drawn on a terminal is no message.
  return Cat(Trim(has_events || Contains(printed, "\r") ? message : printed));
}

}  // namespace agentbox
