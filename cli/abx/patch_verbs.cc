// Taking a run's work: diff, apply, pr and checkout.

#include <unistd.h>

#include "agentbox/text.h"
#include "console.h"
#include "open.h"
#include "pager.h"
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

void NoteOthers(const RunResult& result, std::string_view verb) {
  for (const agentbox::OtherRepository& other : result.with) {
    if (other.patch && other.patch->file_count == 0) continue;
    Note(Text("The work on ", OneLine(other.name), " is apart: `abx ", verb, ' ', result.id, ':',
              OneLine(other.name), "`.\n"));
  }
}

Exit Diff(const Arguments& arguments) {
  const absl::StatusOr<std::optional<uint64_t>> step = StepOption(arguments, "step");
  if (!step.ok()) return Fail(kUsage, step.status());
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const RunResult named, runtime.runs().Get(arguments.Get("run", "last")));
  {
    const bool paged = IsTerminal(STDOUT_FILENO);
    PatchPager pager;
    const absl::Status shown = runtime.runs().Diff(
        named.id,
        [&](std::string_view piece) {
          return paged ? pager.Feed(piece) : Write(STDOUT_FILENO, piece);
        },
        {.only = arguments.Has("only"), .stat = arguments.Has("stat"), .step = *step});
    if (!paged || !IsBrokenPipe(shown)) ABX_TRY(shown);
  }
  ABX_TRY(WarnIfRecovered(runtime.runs(), named.id).status());
  NoteOthers(named, "diff");
  return kSuccess;
}

std::string DescribeLanding(const RunResult& result, const std::string& branch,
                            const agentbox::Landing& landing) {
  const char* part = landing.partial ? "part of run " : "run ";
  if (!landing.commit.empty()) {
    return Text(
        "Committed ", part, result.id, " to the branch ", OneLine(branch), ": ",
        Counted(landing.commits, "commit"), ", up to ", landing.commit.substr(0, 12),
        ". Your files are as they were.\n",
        landing.partial ? "The run's checks were on the whole patch, so they do not count for it.\n"
                        : "",
        landing.receipt.empty()
            ? ""
            : Text("Its receipt is attached; `abx receipts push ",
                   OneLine(agentbox::QuoteForShell(branch)), "` sends that, as `abx pr` does.\n"),
        result.snapshot ? "Untracked files that only --dirty carried in are not on it.\n" : "");
  }
  if (landing.files == 0) return Text("Run ", result.id, " changed nothing.\n");
  std::string out = Text("Applied ", part, result.id, " to ", Counted(landing.files, "file"),
                         ". Nothing is staged or committed.\n");
  if (!landing.conflicts.empty()) out += "Resolve the conflicts in:\n";
  for (const std::string& path : landing.conflicts) out += Text("  ", OneLine(path), '\n');
  return out;
}

agentbox::LandOptions LandOptionsOf(const Arguments& arguments) {
  agentbox::LandOptions options{.branch = arguments.Get("branch"),
                                .squash = arguments.Has("squash"),
                                .message = arguments.Get("message"),
                                .paths = arguments.All("path"),
                                .markers = arguments.Has("markers"),
                                .hooks = !arguments.Has("no-verify"),
                                .allow_secrets = arguments.Has("allow-secrets"),
                                .sign_with = arguments.All("sign-with")};
  options.paths.insert(options.paths.end(), arguments.rest.begin(), arguments.rest.end());
  return options;
}

// What someone who has just taken a run's work should know.
absl::StatusOr<RunResult> Caution(const agentbox::Runs& runs, const std::string& id,
                                  const std::vector<std::string>& warnings, std::string_view verb) {
  ABX_LET(RunResult result, WarnIfRecovered(runs, id));
  for (const std::string& warning : warnings) Warn(warning);
  const uint64_t files = result.patch ? result.patch->file_count : 0;
  if (result.status != agentbox::RunStatus::kPassed && files > 0 && !result.recovered) {
    Warn(
        Text("the status of this run is ", agentbox::RunStatusName(result.status), ", not passed"));
  }
  if (!result.kept.empty()) {
    Note(Text("Not in the patch: ", DescribeKept(result.kept), "; `abx checkout ", result.id,
              " DIR` has all of it.\n"));
  }
  NoteOthers(result, verb);
  return result;
}

Exit Apply(const Arguments& arguments) {
  const agentbox::LandOptions options = LandOptionsOf(arguments);
  if (arguments.Has("branch") && options.branch.empty())
    return Fail(kRefused, "'' cannot be the name of a branch");
  if (arguments.Has("branch") && options.markers)
    return Fail(kUsage, "a branch starts at the run's base and has no conflicts; drop --markers");
  if (const absl::Status given = RefuseEmpty(arguments, {"message"}); !given.ok())
    return Fail(kUsage, given);
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  const std::string run = arguments.Get("run", "last");
  const absl::StatusOr<agentbox::Landing> landing = runtime.runs().Land(run, options);
  if (!landing.ok() && access(run.c_str(), F_OK) == 0 &&
      absl::IsNotFound(runtime.runs().Get(run).status()))
    return Fail(kUsage, Text("name the run before the paths, as in `abx apply last ",
                             agentbox::QuoteForShell(run), '`'));
  ABX_TRY(landing.status());
  ABX_LET(const RunResult result, Caution(runtime.runs(), landing->id, landing->warnings, "apply"));
  return Print(arguments.json() ? landing->ToJson() + '\n'
                                : DescribeLanding(result, options.branch, *landing),
               landing->conflicts.empty() ? kSuccess : kNegative);
}

Exit OpenPullRequest(const Arguments& arguments) {
  if (const absl::Status given =
          RefuseEmpty(arguments, {"branch", "message", "remote", "base", "title"});
      !given.ok())
    return Fail(kUsage, given);
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  const agentbox::PullRequestOptions options{.landing = LandOptionsOf(arguments),
                                             .remote = arguments.Get("remote"),
                                             .base = arguments.Get("base"),
                                             .title = arguments.Get("title"),
                                             .draft = arguments.Has("draft"),
                                             .events = arguments.Has("events")};
  ABX_LET(const agentbox::PullRequest request,
          runtime.runs().OpenPullRequest(arguments.Get("run", "last"), options));
  Note(Text("Pushed ", OneLine(request.branch), " to ", OneLine(request.remote), ".\n"));
  ABX_TRY(Caution(runtime.runs(), request.id, request.warnings, "pr").status());
  const std::string text =
      request.url.empty() ? Text(request.title, "\n\n", request.body) : OneLine(request.url) + '\n';
  return Print(arguments.json() ? request.ToJson() + '\n' : text,
               request.refused ? kNegative : kSuccess);
}

std::vector<Option> WithCommitOptions(std::vector<Option> options) {
  options.insert(
      options.end(),
      {{"--squash", "", "Make one commit, in place of the agent's own"},
       {"-m,--message", "TEXT", "The message of that commit (default: the task)"},
       {"--no-verify", "", "Skip your git hooks"},
       kSignWith,
       {"--allow-secrets", "", "Go ahead even if the work holds a secret that the box was given"},
       kJson});
  return options;
}

Exit Checkout(const Arguments& arguments) {
  const absl::StatusOr<std::optional<uint64_t>> given = StepOption(arguments, "at");
  if (!given.ok()) return Fail(kUsage, given.status());
  const std::optional<uint64_t>& at = *given;
  if (at && arguments.Has("savepoint")) return Fail(kUsage, "give either --at or --savepoint");
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const RunResult result, runtime.runs().Choose(arguments.Get("run")));
  const std::string directory = arguments.Get("directory");
  ABX_LET(const std::vector<std::string> warnings,
          at ? runtime.runs().CheckoutStep(result.id, directory, *at)
             : runtime.runs().Checkout(result.id, directory, arguments.Get("savepoint")));
  ABX_TRY(WarnIfRecovered(runtime.runs(), result.id).status());
  for (const std::string& warning : warnings) Warn(warning);
  return Print(arguments.json() ? JsonObject({{"id", agentbox::QuoteJson(result.id)},
                                              {"directory", agentbox::QuoteJson(directory)},
                                              {"warnings", JsonStrings(warnings)}})
                                : Text("Wrote ", at ? Text("step ", *at, " of ") : "", "run ",
                                       result.id, " to ", OneLine(directory), '\n'));
}

}  // namespace

Verb DiffVerb() {
  return {.name = "diff",
          .summary = "Print a run's patch, or a live run's changes so far",
          .example = "abx diff last",
          .options = {kRun,
                      {"--stat", "", "Show a line for each file"},
                      {"--step", "N", "Show just what this step changed"},
                      {"--only", "", "Show just what this run added to the one that it continued"}},
          .run = Diff};
}

Verb ApplyVerb() {
  return {.name = "apply",
          .summary = "Merge a run's patch into your files",
          .example = "abx apply last",
          .options = WithCommitOptions(
              {kRun,
               {"path", "PATH", "Apply only the changes at these paths", Option::Count::kMany},
               {"--branch", "NAME",
                "Commit it to this branch instead, with the agent's commits and the receipt"},
               {"--markers", "", "Write conflicts with markers, in place of changing nothing"}}),
          .run = Apply,
          .rest = Verb::Rest::kAfterDashes,
          .rest_help = "More paths"};
}

Verb PullRequestVerb() {
  return {.name = "pr",
          .summary = "Push a run's work as a branch, with its receipt, and open a pull request",
          .example = "abx pr last --draft",
          .options = WithCommitOptions(
              {kRun,
               {"--branch", "NAME",
                "The branch to push (default: the one that has the work, else the run's name)"},
               {"--remote", "NAME", "Where to push it (default: remote.pushDefault, else origin)"},
               {"--base", "BRANCH",
                "The branch to merge into (default: the one that the run started on)"},
               {"--title", "TEXT", "The title (default: the first line of the task)"},
               {"--draft", "", "Open it as a draft"},
               {"--events", "", "Disclose all of the run's events in the receipt"}}),
          .run = OpenPullRequest};
}

Verb CheckoutVerb() {
  return {
      .name = "checkout",
      .summary = "Write all that a run left, with its branches and stashes, as a new repository",
      .example = "abx checkout last ../review",
      .options = {{"run", "RUN", "An id, the start of one, or 'last'", Option::Count::kRequired},
                  {"directory", "DIR", "A new or empty directory", Option::Count::kRequired},
                  {"--at", "N", "Write the files after this step instead; 0 is the start"},
                  {"--savepoint", "ID", "Write that savepoint of a live session instead"},
                  kJson},
      .run = Checkout};
}

}  // namespace abx
