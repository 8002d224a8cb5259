// A range's report in words, JSON and Markdown.

#include <ranges>

#include "agentbox/merge.h"
#include "base/json.h"
#include "base/markdown.h"

namespace agentbox {
namespace {

// GitHub takes 65,536 characters in a comment.
constexpr size_t kMaxMarkdownSectionBytes = 20000;
constexpr size_t kMaxPlacesInMarkdown = 20;

// "+3 -1", and the files that changed as a whole; empty if `by` made no change.
std::string ShareOf(std::span<const JudgedCommit> commits, std::string_view by) {
  uint64_t added = 0;
  uint64_t removed = 0;
  uint64_t files = 0;
  for (const JudgedCommit& commit : commits) {
    for (const JudgedChange& change : commit.changes) {
      if (change.by != by) continue;
      (change.kind == "added" || change.kind == "kept" ? added : removed) += change.count;
      files += change.kind == "file" ? 1U : 0U;
    }
  }
  const std::string lines = added + removed == 0 ? "" : Cat('+', added, " -", removed);
  if (files == 0) return lines;
  return Cat(lines, lines.empty() ? "" : " and ", files, files == 1 ? " file" : " files");
}

std::string SharesOf(std::span<const JudgedCommit> commits) {
  constexpr std::array<std::pair<const char*, const char*>, 4> kWho = {{{"run", "runs "},
                                                                        {"person", "people "},
                                                                        {"differs", "differing "},
                                                                        {"unproven", "unproven "}}};
  Strings parts;
  for (const auto& [by, word] : kWho) {
    if (const std::string share = ShareOf(commits, by); !share.empty())
      parts.push_back(word + share);
  }
  return parts.empty() ? "no changes" : Join(parts, ", ");
}

template <typename Item>
std::string MarkdownSection(std::string_view title, const std::vector<Item>& items,
                            const std::function<std::string(const Item&)>& describe) {
  std::string text;
  size_t shown = 0;
  for (; shown < items.size() && text.size() < kMaxMarkdownSectionBytes - 6000; ++shown)
    Append(text, "- ", describe(items[shown]), '\n');
  if (shown < items.size()) Append(text, "- and ", items.size() - shown, " more\n");
  return items.empty() ? "" : Cat("\n### ", title, "\n\n", text);
}

std::string PlacesInMarkdown(const Strings& places) {
  Strings spans;
  for (const std::string& place : places | std::views::take(kMaxPlacesInMarkdown))
    spans.push_back(CodeSpan(place));
  if (places.size() > spans.size())
    spans.push_back(Cat("and ", places.size() - spans.size(), " more"));
  return places.empty() ? "" : "\n  - " + Join(spans, ", ");
}

}  // namespace

std::string JudgedChange::Place() const {
  if (kind == "file") return path;
  if (kind == "omitted")
    return Cat(path, ':', first, " (lacks ", count, count == 1 ? " line" : " lines",
               " of the run)");
  return Cat(path, ':', first, count > 1 ? Cat('-', first + count - 1) : "",
             kind == "removed" ? " (removed)" : "",
             kind == "kept" ? " (which the run removed)" : "");
}

std::string JudgedCommit::Totals() const { return SharesOf({this, 1}); }

std::string RangeReport::Totals() const {
  return Cat(commits.size(), commits.size() == 1 ? " commit: " : " commits: ", SharesOf(commits));
}

void RangeReport::AddRerun(const RunResult& result) {
  rerun = result;
  if (result.status == RunStatus::kPassed) return;
  const auto failed = std::ranges::find(result.checks, false, &CheckResult::passed);
  refusals.push_back(
      {"rerun", head,
       failed == result.checks.end()
           ? Cat("the checks on the head are ", RunStatusName(result.status))
           : Cat('`', failed->command, "` did not pass on the head: ", failed->outcome)});
}

std::string RangeReport::ToJson() const {
  Json::Array judged;
  for (const JudgedCommit& commit : commits) {
    Json::Array changes;
    for (const auto& [path, kind, first, count, by, run] : commit.changes) {
      changes.push_back(Json::Object({{"path", path},
                                      {"kind", kind},
                                      {"first", first},
                                      {"count", count},
                                      {"by", by},
                                      {"run", OrNull(run)}}));
    }
    judged.push_back(Json::Object({{"id", commit.id},
                                   {"subject", commit.subject},
                                   {"verdict", commit.verdict},
                                   {"changes", changes}}));
  }
  Json::Array covered;
  for (const CoveredRun& each : runs) {
    covered.push_back(Json::Object({{"run", Json::ParseOrNull(each.run.ToJson())},
                                    {"signer", each.signer},
                                    {"receipt", each.receipt},
                                    {"lines_added", each.lines_added},
                                    {"lines_removed", each.lines_removed}}));
  }
  Json::Array refused;
  for (const auto& [rule, commit, reason, places] : refusals)
    refused.push_back(
        Json::Object({{"rule", rule}, {"commit", commit}, {"reason", reason}, {"places", places}}));
  return Json::Object({{"ok", ok()},
                       {"base", base},
                       {"head", head},
                       {"merge_base", merge_base},
                       {"policy", OrNull(policy)},
                       {"commits", judged},
                       {"runs", covered},
                       {"refusals", refused},
                       {"rerun", rerun ? Json::ParseOrNull(rerun->ToJson()) : Json()}})
      .Canonical();
}

std::string RangeReport::ToMarkdown() const {
  return Cat(
      "## Merge check: ", ok() ? "passed" : "refused", "\n\n", Totals(), ". ",
      policy.empty() ? "The target branch has no policy."
                     : Cat("The policy is ", CodeSpan(policy), " of ", base.substr(0, 12), '.'),
      rerun ? Cat(" The checks were run again on the head: ", RunStatusName(rerun->status), '.')
            : "",
      '\n',
      MarkdownSection<RangeRefusal>(
          "Refusals", refusals,
          [](const RangeRefusal& refusal) {
            return Cat("**", refusal.rule, "** in ", refusal.commit.substr(0, 12), ": ",
                       CodeSpan(refusal.reason, 500), PlacesInMarkdown(refusal.places));
          }),
      MarkdownSection<CoveredRun>(
          "Runs", runs,
          [](const CoveredRun& each) {
            const RunResult& run = each.run;
            return Cat(
                CodeSpan(run.id), " by ",
                run.kind == "shell"
                    ? "a person"
                    : CodeSpan(Trim(Cat(run.agent.empty() ? run.kind : run.agent, ' ', run.model))),
                run.shells > 0 && run.kind != "shell" ? " and a person" : "", ": ",
                RunStatusName(run.status), ", +", each.lines_added, " -", each.lines_removed,
                ", signed by ", CodeSpan(each.signer));
          }),
      MarkdownSection<JudgedCommit>("Commits", commits, [](const JudgedCommit& commit) {
        Strings by_hand;
        for (const JudgedChange& change : commit.changes) {
          if (change.by == "person" && commit.verdict != "person")
            by_hand.push_back(change.Place());
        }
        return Cat(commit.id.substr(0, 12), " **", commit.verdict, "** ",
                   commit.subject.empty() ? "" : CodeSpan(commit.subject), " (", commit.Totals(),
                   ')', by_hand.empty() ? "" : ". By hand:", PlacesInMarkdown(by_hand));
      }));
}

}  // namespace agentbox
