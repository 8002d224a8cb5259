// A run as one HTML page that needs nothing else.

#include "agentbox/text.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "compare/export.h"
#include "record/stream.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPatchBytes = size_t{2} << 20;
constexpr size_t kMaxEvents = 2000;
constexpr size_t kMaxEventBytes = 2000;

// Markup. Text becomes that only through Escaped.
struct Html {
  Html& operator+=(const Html& more) {
    source += more.source;
    return *this;
  }

  std::string source;
};

Html Escaped(std::string_view text) {
  return {ReplaceAll(ReplaceAll(EscapeForTerminal(text), "&", "&amp;"), "<", "&lt;")};
}
Html Escaped(const Html& html) { return html; }

// `tag` may have attributes, which are never anyone else's text.
template <typename... Parts>
Html Tag(std::string_view tag, const Parts&... parts) {
  return {Cat('<', tag, '>', Escaped(parts).source..., "</", tag.substr(0, tag.find(' ')), '>')};
}

Html Pill(std::string_view word) { return Tag(Cat("span class=\"pill ", word, '"'), word); }

Html Section(std::string_view title, const Html& content) {
  return content.source.empty() ? content : Tag("section class=card", Tag("h2", title), content);
}

Html Facts(const RunResult& run, const Verification& verdict) {
  const auto figure = [](const Json& number) { return number.is_null() ? "" : number.Canonical(); };
  Html facts;
  for (const auto& [name, value] : std::vector<std::pair<const char*, std::string>>{
           {"Agent", Cat(run.agent, ' ', run.agent_version, ' ', run.model)},
           {"Started", FormatTimestamp(run.started)},
           {"Seconds", figure(static_cast<double>(absl::ToInt64Milliseconds(run.elapsed)) / 1000)},
           {"Tokens", figure(TotalOf(run.usage))},
           {"Cost in US$", figure(run.usage.cost_usd)},
           {"Base", run.base_commit},
           {"Signer", verdict.signer},
           {"Ended", run.outcome}}) {
    if (!Trim(value).empty()) facts += Tag("div", Tag("dt", name), Tag("dd", value));
  }
  return Tag("dl class=facts", facts);
}

Html Kept(const RunResult& run) {
  Html kept;
  if (run.kept.empty()) return kept;
  for (const std::string& file : run.kept.files) kept += Tag("p", Tag("code", file));
  for (const std::string& branch : run.kept.branches)
    kept += Tag("p", Tag("code", branch), " ", Tag("small", "branch"));
  return kept += Tag("p class=quiet",
                     Cat("Files: ", run.kept.file_count, ". Stashes: ", run.kept.stashes,
                         ". To get them: "),
                     Tag("code", "abx checkout ", run.id, " DIR"));
}

Html Lists(const RunResult& run) {
  Html checks;
  for (const CheckResult& check : run.checks)
    checks += Tag("p", Pill(check.passed ? "passed" : "failed"), " ", Tag("code", check.command),
                  " ", Tag("small", check.outcome), " ",
                  Tag("strong class=flag", check.changed.empty() ? "" : "The patch changes ",
                      Join(check.changed, ", ")));
  Html hosts;
  for (const HostUse& use : run.allowed)
    hosts += Tag("p", Pill(use.connected == 0 && use.failed > 0 ? "failed" : "allowed"), " ",
                 Tag("code", use.host), " ", Tag("small", Cat(use.sent, " bytes sent")));
  for (const HostDenial& denial : run.denied)
    hosts +=
        Tag("p", Pill("denied"), " ", Tag("code", denial.host), " ", Tag("small", denial.reason));
  Html files;
  for (const FileChange& file : run.patch.value_or(PatchSummary()).files)
    files += Tag("p", Tag("code", file.path), " ", Tag("small", file.change), " ",
                 Tag("strong class=flag", Join(file.flags, ", ")));
  Html warnings;
  for (const std::string& warning : run.warnings) warnings += Tag("p", warning);
  return Tag("div class=cards", Section("Checks", checks), Section("Files", files),
             Section("Kept outside the patch", Kept(run)), Section("Hosts", hosts),
             Section("Warnings", warnings));
}

Html Diff(std::string_view patch) {
  Html lines;
  for (const std::string_view line : Fields(TruncateUtf8(patch, kMaxPatchBytes), '\n')) {
    const char* kind = line.starts_with("diff ") ? "file" : "";
    if (line[0] == '+' || line[0] == '-') kind = line[0] == '+' ? "add" : "del";
    if (line[0] == '@') kind = "hunk";
    lines += Tag(Cat("span class=\"", kind, '"'), line);
  }
  if (patch.size() > kMaxPatchBytes) lines += Tag("span class=hunk", "The rest is left out.");
  return patch.empty() ? lines : Tag("pre class=diff tabindex=0", lines);
}

absl::StatusOr<Html> Timeline(const RunStore& runs, const std::string& id) {
  Html rows;
  size_t count = 0;
  ABX_TRY(runs.Events(id, 0, [&](const Event& event) {
    if (const std::optional<std::string> gist = GistOf(event)) {
      rows +=
          Tag(event.source == Source::kClaimed ? "li class=claimed" : "li class=observed",
              Tag("time", FormatTimestamp(event.time).substr(11, 8)),
              Tag("div", Tag("b", event.kind), Tag("pre", TruncateUtf8(*gist, kMaxEventBytes))));
      ++count;
    }
    return count < kMaxEvents;
  }));
  return Tag(
      "div",
      Tag("p class=lanes", Tag("span", "Claimed by the agent"), Tag("span", "Observed by the box")),
      Tag("ol class=timeline", rows),
      Tag("p", count < kMaxEvents ? "" : "The receipt has the rest."));
}

}  // namespace

absl::StatusOr<std::string> PageOf(const RunStore& runs, const RunResult& result,
                                   const Verification& verdict, const RedactorOptions& redaction,
                                   bool allow_secrets) {
  std::string patch;
  if (result.patch) {
    ABX_LET(const fs::path file, runs.PatchToShare(result, allow_secrets));
    // A little more than is shown, so that the cut cannot leave part of a secret.
    const absl::Status read = StreamFile(file, [&patch](std::string_view piece) {
      if (patch.size() < 2 * kMaxPatchBytes) patch += piece;
      return absl::OkStatus();
    });
    ABX_TRY(read);
  }
  ABX_LET(const Redactor redactor, Redactor::Create(redaction));
  ABX_LET(const Html timeline, Timeline(runs, result.id));
  const Html body = Tag("main",
                        Tag("h1", "Run ", result.id, " ", Pill(RunStatusName(result.status)), " ",
                            Pill(VerdictName(verdict.verdict))),
                        Tag("p class=task", result.task), Facts(result, verdict), Lists(result),
                        Section("Patch, redacted", agentbox::Diff(redactor.Redact(patch))),
                        Section("Timeline", timeline),
                        Tag("p", Tag("small",
                                     "This page is not signed. For proof, check the run's receipt "
                                     "with abx verify-receipt.")));
  const std::string_view style = ConsoleFile("style.css");
  return Cat(
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
      "content=\"width=device-width\">"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'sha256-",
      ToBase64(AsBytes(Sha256::Of(style))), "'\">", Tag("title", "Run ", result.id).source,
      "<style>", style, "</style>", body.source, "</html>\n");
}

}  // namespace agentbox
