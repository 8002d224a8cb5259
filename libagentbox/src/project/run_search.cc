#include "project/run_search.h"

#include <ranges>

#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr std::string_view kWaiting = "waiting";

absl::Status CheckStatusWord(const std::string& word) {
  const auto words = WordsFor(RunStatus::kRunning);
  if (word.empty() || word == kWaiting || Has(words, word)) return absl::OkStatus();
  return Invalid("there is no status '", word, "'; give one of ", Join(words, ", "), " or waiting");
}

bool HasWords(const RunResult& run, const std::vector<std::string_view>& words) {
  const std::string text =
      FoldCase(Join(Strings{run.id, run.name, run.agent.empty() ? run.kind : run.agent, run.model,
                            Join(run.models, " "), run.project, Join(run.offered, " ")},
                    " ")) +
      ' ' + FoldCase(run.task);
  // Any few digits would be found in a DID.
  return std::ranges::all_of(
      words, [&](std::string_view word) { return Contains(text, word) || word == run.agent_did; });
}

}  // namespace

absl::StatusOr<FoundRuns> SearchRuns(const ProjectStore& store, const RunQuery& query,
                                     const std::function<void(RunResult&)>& amend) {
  const std::string status = Lower(Trim(query.status));
  ABX_TRY(CheckStatusWord(status));
  const std::string folded = FoldCase(Trim(query.text));
  const std::vector<std::string_view> words = Fields(folded, ' ');
  const bool only_live = status == kWaiting || status == RunStatusName(RunStatus::kRunning);
  ABX_LET(const Strings ids, store.runs.Ids());
  FoundRuns found;
  for (const std::string& id : std::views::reverse(ids)) {
    const RunDirectory directory = store.runs.Directory(id);
    if ((only_live && !directory.IsLive()) ||
        (!query.project.empty() && directory.ReadProject() != query.project))
      continue;
    const bool on_page =
        found.total >= query.first && (query.limit == 0 || found.runs.size() < query.limit);
    // Only a summary that can matter is read.
    if (on_page || !words.empty() || !status.empty()) {
      ABX_LET(RunResult run, store.runs.Get(id));
      amend(run);
      const bool fits =
          status == kWaiting ? run.waiting : status.empty() || status == RunStatusName(run.status);
      if (!fits || (!words.empty() && !HasWords(run, words))) continue;
      if (on_page) found.runs.push_back(std::move(run));
    }
    ++found.total;
  }
  return found;
}

}  // namespace agentbox
