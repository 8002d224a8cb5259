// What a run's page reads.

#include "api/app.h"
#include "compare/changes.h"
#include "record/told_steps.h"

namespace agentbox {
namespace {

constexpr size_t kWholeFileBytes = size_t{16} << 20;

absl::StatusOr<Reply> GetReview(Call& call) {
  ABX_LET(const Review review, call.app.runtime.runs().GetReview(call.Text("id")));
  return TextReply(review.ToJson());
}

absl::StatusOr<Reply> ListSteps(Call& call) {
  ABX_LET(std::vector<Step> steps, call.app.runtime.runs().Steps(call.Text("id"), {.brief = true}));
  ABX_LET(const Page page, Page::Of(call, steps.size()));
  Strings listed;
  for (size_t i = page.first; i < page.end; ++i)
    listed.push_back(OutlineOf(std::move(steps[i])).ToJson());
  return TextReply(Cat(R"({"steps":[)", Join(listed, ","), R"(],"next":)", page.next.Canonical(),
                       R"(,"total":)", steps.size(), '}'));
}

absl::StatusOr<Reply> GetStep(Call& call) {
  const std::optional<uint64_t> number = ParseUint(call.Text("step"));
  if (!number) return Invalid("a step is a number, from 1");
  ABX_LET(const std::vector<Step> steps,
          call.app.runtime.runs().Steps(call.Text("id"), {.only = number}));
  return TextReply(steps.at(0).ToJson());
}

absl::StatusOr<Reply> GetChanges(Call& call) {
  PatchFiles::Options options;
  if (!call["path"].is_null()) options = {.file_bytes = kWholeFileBytes, .only = call.Text("path")};
  ABX_LET(Json files,
          ChangedFiles(call.app.store(), call.Text("id"), call["step"].count(), options));
  return JsonReply(Json::Object().Set("files", std::move(files)));
}

absl::StatusOr<Reply> GetStepChanges(Call& call) {
  ABX_LET(const RunResult run, call.app.store().runs.Get(call.Text("id")));
  ABX_LET(Json steps, ChangesBySteps(call.app.store(), run, call["from"].count().value_or(0), {}));
  return JsonReply(Json::Object().Set("steps", std::move(steps)));
}

// clang-format off
constexpr auto kReviewRoutes = std::to_array<Route>({
  {"GET", "/v1/runs/{id}/review", "owner", "Its summary, its answer, and the lines that show why it failed", "", "run:o answer:* failures:a pruned:b applied:b continued?:s", GetReview},
  {"GET", "/v1/runs/{id}/steps", "owner", "Its steps in outline", "limit?:n cursor?:n", "steps:a total:n next?:n", ListSteps},
  {"GET", "/v1/runs/{id}/steps/{step}", "owner", "All of one, as `abx log --json` gives it", "", "step:n calls:a files:a", GetStep},
  {"GET", "/v1/runs/{id}/changes", "owner", "Its patch or a step's, file by file, not redacted", "step?:n path?:s", "files:a", GetChanges},
  {"GET", "/v1/runs/{id}/step-changes", "owner", "The same for each step from one on; step 0 has the work of earlier runs", "from?:n", "steps:a", GetStepChanges},
});
// clang-format on

}  // namespace

std::span<const Route> ReviewRoutes() { return kReviewRoutes; }

}  // namespace agentbox
