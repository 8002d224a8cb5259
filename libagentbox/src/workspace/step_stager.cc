#include "workspace/step_stager.h"

#include "base/trees.h"

namespace agentbox {
namespace {

bool IsRuleFile(const fs::path& name) {
  return name.filename() == ".gitignore" || name.filename() == ".gitattributes";
}

}  // namespace

absl::Status StepStager::Place(const std::string& name, const fs::path& copy) const {
  ABX_TRY(OpenAbove(files_, name, /*make=*/true).status());
  ABX_TRY(RemoveTree(files_ / name));
  return MoveFile(copy, files_ / name);
}

absl::Status StepStager::Absorb(const CaughtChanges& caught) {
  for (const std::string& name : caught.gone) {
    if (OpenAbove(files_, name, /*make=*/false).ok()) ABX_TRY(RemoveTree(files_ / name));
    for (Edits* edits : {&all_, &news_}) {
      edits->written.erase(name);
      edits->gone.insert(name);
    }
  }
  for (const auto& [name, copy] : caught.rules) ABX_TRY(Place(name, copy));
  for (const auto& [name, copy] : caught.written) {
    ABX_TRY(Place(name, copy));
    for (Edits* edits : {&all_, &news_}) {
      edits->gone.erase(name);
      edits->written.insert(name);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<StepStager::Staged> StepStager::Stage() {
  const Edits news = std::exchange(news_, {});
  // New rules hold for the files of earlier steps too.
  const bool afresh =
      std::ranges::any_of(news.written, IsRuleFile) || std::ranges::any_of(news.gone, IsRuleFile);
  const Edits& edits = afresh ? all_ : news;
  ModuleEdits wanted{.gone = {edits.gone.begin(), edits.gone.end()}};
  std::set<std::string> outside;
  for (const std::string& name : edits.written)
    (outset_.IsApart(name) ? outside : wanted.written).insert(name);
  if (afresh || !wanted.gone.empty() || !wanted.written.empty()) {
    ABX_LET(StagedModule staged,
            StageFlat(modules_, afresh ? outset_.tree : tree_, files_, wanted, outset_.filters));
    tree_ = std::move(staged.tree);
    outside.insert(staged.left_out.begin(), staged.left_out.end());
  }
  Staged result{.tree = tree_, .gone = {news.gone.begin(), news.gone.end()}};
  for (const std::string& name : news.gone) ignored_.erase(name);
  for (const std::string& name : edits.written) {
    if (!outside.contains(name)) {
      if (ignored_.erase(name) > 0) result.gone.push_back(name);
    } else if (ignored_.insert(name).second || news.written.contains(name)) {
      result.ignored.push_back(name);
    }
  }
  return result;
}

}  // namespace agentbox
