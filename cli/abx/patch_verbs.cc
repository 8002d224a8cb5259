// Taking a run's work: diff, apply and checkout.

#include <unistd.h>

#include "agentbox/text.h"
#include "console.h"
#include "open.h"
#include "report.h"

namespace abx {
namespace {

using agentbox::RunResult;

std::string JsonStrings(std::vector<std::string> texts) {
  for (std::string& text : texts) text = agentbox::QuoteJson(text);
  return Text('[', Joined(texts, ","), ']');
}

// Returns the run as it is now, since taking its work may just have recovered that.
absl::StatusOr<RunResult> WarnIfRecovered(const agentbox::Runs& runs, const std::string& id) {
  ABX_LET(RunResult result, runs.Get(id));
  if (!result.recovered) return result;
  Warn(Text("run ", id, " was interrupted, so this work is unchecked and not in its receipt"));
  for (const std::string& warning : result.warnings) Warn(warning);
  return result;
}

Exit Diff(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const RunResult named, runtime.runs().Get(arguments.Get("run", "last")));
  // On a terminal not even colours act: they could hide a line from the reader.
  const bool escaped = IsTerminal(STDOUT_FILENO);
  ABX_TRY(runtime.runs().Diff(named.id, [escaped](std::string_view piece) {
    return escaped ? Write(STDOUT_FILENO, agentbox::EscapeForTerminal(piece))
                   : Write(STDOUT_FILENO, piece);
  }));
  ABX_TRY(WarnIfRecovered(runtime.runs(), named.id).status());
  return kSuccess;
}

std::string DescribeApplying(const RunResult& result, const std::string& branch,
                             const std::string& commit, const std::vector<std::string>& conflicts) {
  const uint64_t files = result.patch ? result.patch->file_count : 0;
  if (!commit.empty()) {
    return Text(
        "Committed run ", result.id, " as ", commit.substr(0, 12), " on the new branch ",
        OneLine(branch), ". Your files are as they were.\n",
        result.snapshot ? "Untracked files that only --dirty carried in are not on it.\n" : "");
  }
  if (files == 0) return Text("Run ", result.id, " changed nothing.\n");
  std::string out = Text("Applied run ", result.id, " to ", Counted(files, "file"),
                         ". Nothing is staged or committed.\n");
  if (!conflicts.empty()) out += "Resolve the conflicts in:\n";
  for (const std::string& path : conflicts) out += Text("  ", OneLine(path), '\n');
  return out;
}

Exit Apply(const Arguments& arguments) {
  if (arguments.Has("branch") && arguments.Has("markers"))
    return Fail(kUsage, "a branch starts at the run's base and has no conflicts; drop --markers");
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  const agentbox::Runs& runs = runtime.runs();
  ABX_LET(RunResult result, runs.Choose(arguments.Get("run", "last")));
  const std::string branch = arguments.Get("branch");
  const bool allow_secrets = arguments.Has("allow-secrets");
  std::string commit;
  std::vector<std::string> conflicts;
  if (arguments.Has("branch")) {
    ABX_LET(commit, runs.Commit(result.id, branch, allow_secrets));
  } else if (arguments.Has("markers")) {
    ABX_LET(conflicts, runs.ApplyWithMarkers(result.id, allow_secrets));
  } else {
    ABX_TRY(runs.Apply(result.id, allow_secrets));
  }
  ABX_LET(result, WarnIfRecovered(runs, result.id));
  const uint64_t files = result.patch ? result.patch->file_count : 0;
  if (result.status != agentbox::RunStatus::kPassed && files > 0 && !result.recovered) {
    Warn(
        Text("the status of this run is ", agentbox::RunStatusName(result.status), ", not passed"));
  }
  if (!result.kept.empty()) {
    Note(Text("Not in the patch: ", DescribeKept(result.kept), "; `abx checkout ", result.id,
              " DIR` has all of it.\n"));
  }
  return Print(arguments.json()
                   ? JsonObject({{"id", agentbox::QuoteJson(result.id)},
                                 {"files", Text(files)},
                                 {"commit", commit.empty() ? "null" : agentbox::QuoteJson(commit)},
                                 {"conflicts", JsonStrings(conflicts)}})
                   : DescribeApplying(result, branch, commit, conflicts),
               conflicts.empty() ? kSuccess : kNegative);
}

Exit Checkout(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const RunResult result, runtime.runs().Choose(arguments.Get("run")));
  const std::string directory = arguments.Get("directory");
  ABX_LET(const std::vector<std::string> warnings,
          runtime.runs().Checkout(result.id, directory, arguments.Get("savepoint")));
  ABX_TRY(WarnIfRecovered(runtime.runs(), result.id).status());
  for (const std::string& warning : warnings) Warn(warning);
  return Print(arguments.json() ? JsonObject({{"id", agentbox::QuoteJson(result.id)},
                                              {"directory", agentbox::QuoteJson(directory)},
                                              {"warnings", JsonStrings(warnings)}})
                                : Text("Wrote run ", result.id, " to ", OneLine(directory), '\n'));
}

}  // namespace

Verb DiffVerb() {
  return {.name = "diff",
          .summary = "Print a run's patch",
          .example = "abx diff last",
          .options = {kRun},
          .run = Diff};
}

Verb ApplyVerb() {
  return {
      .name = "apply",
      .summary = "Merge a run's patch into your files",
      .example = "abx apply last",
      .options = {kRun,
                  {"--branch", "NAME", "Commit it to this new branch instead, naming the receipt"},
                  {"--markers", "", "Write conflicts with markers, in place of changing nothing"},
                  {"--allow-secrets", "",
                   "Apply it even if it holds a secret that the box was given"},
                  kJson},
      .run = Apply};
}

Verb CheckoutVerb() {
  return {
      .name = "checkout",
      .summary = "Write all that a run left, with its branches and stashes, as a new repository",
      .example = "abx checkout last ../review",
      .options = {{"run", "RUN", "An id, the start of one, or 'last'", Option::Count::kRequired},
                  {"directory", "DIR", "A new or empty directory", Option::Count::kRequired},
                  {"--savepoint", "ID", "Write that savepoint of a live session instead"},
                  kJson},
      .run = Checkout};
}

}  // namespace abx
