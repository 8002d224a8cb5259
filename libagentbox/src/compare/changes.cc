#include "compare/changes.h"

#include "project/run_trees.h"
#include "project/step_history.h"

namespace agentbox {
namespace {

ByteSink Into(PatchFiles& reader) {
  return [&reader](std::string_view piece) {
    reader.Feed(piece);
    return absl::OkStatus();
  };
}

}  // namespace

absl::StatusOr<Json> ChangedFiles(const ProjectStore& store, std::string_view run,
                                  std::optional<uint64_t> step, PatchFiles::Options options) {
  PatchFiles reader(std::move(options));
  ABX_TRY(DiffRun(store, run, {.step = step}, Into(reader)));
  std::vector<Json::Array> patches = std::move(reader).Finish();
  return patches.empty() ? Json::Array() : std::move(patches[0]);
}

absl::StatusOr<Json> ChangesBySteps(const ProjectStore& store, const RunResult& run, uint64_t first,
                                    PatchFiles::Options options) {
  ABX_LET(const StepHistory history, StepHistory::Open(store, run));
  PatchFiles reader(std::move(options));
  ABX_TRY(history.WriteChanges(first, Into(reader)));
  return std::move(reader).Finish();
}

}  // namespace agentbox
