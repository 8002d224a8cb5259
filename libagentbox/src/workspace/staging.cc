#include "workspace/staging.h"

#include <fcntl.h>
#include <unistd.h>

#include <span>

#include "base/trees.h"

namespace agentbox {
namespace {

class Stager {
 public:
  Stager(const Modules& modules, size_t index, const fs::path& files, const Strings& filters)
      : settings_(modules[index].settings),
        files_(files),
        git_(modules.Own(index, files, modules.scratch() / "staging.index")),
        as_it_was_(modules.git(index).WithIndex(modules.scratch() / "staging.index")),
        sealed_(settings_.Sealed(filters)) {}

  absl::StatusOr<StagedModule> Stage(const std::string& tree, const ModuleEdits& edits) {
    ABX_LET(before_, ListTree(git_, tree));
    ABX_TRY(git_.Do({"read-tree", tree}));
    ABX_LET(const FilteredFiles filtered, FilesByFilter(as_it_was_));
    for (const auto& [filter, names] : filtered) {
      for (const std::string& name : names) {
        encoded_.insert(before_.at(name).id);
        if (Has(sealed_, filter)) unreadable_.insert(name);
      }
    }
    TreeEntries gone;
    for (const std::string& name : edits.gone) {
      if (before_.contains(name)) gone[name] = {};
    }
    ABX_TRY(EditIndex(git_, gone));

    Strings others;
    if (!std::ranges::all_of(edits.written,
                             [this](const std::string& name) { return before_.contains(name); })) {
      ABX_LET(others, git_.Names({"ls-files", "-z", "--others", "--exclude-standard"}));
      std::ranges::sort(others);
    }
    Strings wanted;
    for (const std::string& name : edits.written) {
      const bool counts = before_.contains(name) || edits.forced.contains(name) ||
                          std::ranges::binary_search(others, name);
      (counts ? wanted : staged_.left_out).push_back(name);
    }
    ABX_TRY(TakeStoredForms(wanted));
    ABX_TRY(Add(wanted));
    ABX_LET(staged_.tree, WriteTree(git_));
    Extend(staged_.left_out, staged_.refused);
    return staged_;
  }

 private:
  // For each file that git may convert, its filter, if any.
  absl::StatusOr<std::map<std::string, std::string>> Conversions(const Strings& names) const {
    std::map<std::string, std::string> filters;
    if (names.empty()) return filters;
    ABX_LET(const std::string answers,
            git_.Run({"check-attr", "-z", "--stdin", "--all"}, NulSeparated(names)));
    const std::vector<std::string_view> fields = Split(answers, '\0');
    for (size_t i = 0; i + 2 < fields.size(); i += 3) {
      std::string& filter = filters[Cat(fields[i])];
      if (fields[i + 1] == "filter") filter = fields[i + 2];
    }
    return filters;
  }

  // Takes from `names` the files that must not be converted: one that has a stored file's very
  // bytes was only touched or moved, and an edit to ciphertext or a pointer would destroy the file.
  absl::Status TakeStoredForms(Strings& names) {
    ABX_LET(auto filters, Conversions(names));
    for (const std::string& name : names) {
      if (unreadable_.contains(name)) filters.try_emplace(name);
    }
    std::erase_if(filters, [this](const auto& entry) {
      return !OpenBeneath(files_, entry.first, O_RDONLY).ok();
    });
    if (filters.empty()) return absl::OkStatus();
    std::string paths;
    for (const auto& [name, filter] : filters) Append(paths, QuoteForGit(name), '\n');
    ABX_LET(const std::string listing,
            git_.Run({"hash-object", "--no-filters", "--stdin-paths"}, paths));
    const std::vector<std::string_view> ids = Fields(listing, '\n');
    TreeEntries as_stored;
    std::set<std::string> taken;
    for (auto next = ids.begin(); const auto& [name, filter] : filters) {
      const std::string id(*next++);
      const auto old = before_.find(name);
      if ((old != before_.end() && old->second.id == id) || encoded_.contains(id)) {
        as_stored[name] = {access((files_ / name).c_str(), X_OK) == 0 ? "100755" : "100644", id};
      } else if (unreadable_.contains(name) ||
                 (filter == "lfs" && old != before_.end() && IsLfsPointer(files_, name))) {
        staged_.refused.push_back(name);
      } else {
        continue;
      }
      taken.insert(name);
    }
    std::erase_if(names, [&taken](const std::string& name) { return taken.contains(name); });
    return EditIndex(git_, as_stored);
  }

  // One file that git or a filter will not take must not cost the rest.
  absl::Status Add(std::span<const std::string> names) {
    if (names.empty()) return absl::OkStatus();
    absl::Status added = settings_.Cleaning(git_).Do(
        {"update-index", "--add", "--replace", "-z", "--stdin"}, NulSeparated(names));
    if (!absl::IsFailedPrecondition(added)) return added;
    if (names.size() == 1) {
      staged_.refused.push_back(names[0]);
      return absl::OkStatus();
    }
    ABX_TRY(Add(names.first(names.size() / 2)));
    return Add(names.subspan(names.size() / 2));
  }

  const GitSettings& settings_;
  fs::path files_;
  Git git_;
  Git as_it_was_;  // With the same index, but no file that could change its attributes.
  Strings sealed_;
  TreeEntries before_;
  std::set<std::string> encoded_;     // The ids of the files that had a filter.
  std::set<std::string> unreadable_;  // The files whose filter was not run.
  StagedModule staged_;
};

absl::StatusOr<StagedModule> StageModule(const Modules& modules, size_t index,
                                         const std::string& tree, const fs::path& files,
                                         const ModuleEdits& edits, const Strings& filters) {
  if (edits.gone.empty() && edits.written.empty()) return StagedModule{tree};
  // With nothing written, the module's own directory may be missing.
  const fs::path nowhere = modules.scratch() / "nowhere";
  ABX_TRY(MakePrivateDirectories(nowhere));
  return Stager(modules, index, edits.written.empty() ? nowhere : files, filters)
      .Stage(tree, edits);
}

}  // namespace

absl::StatusOr<StagedModule> StageFlat(const Modules& modules, const std::string& tree,
                                       const fs::path& files, const ModuleEdits& edits,
                                       const Strings& filters) {
  std::vector<ModuleEdits> parts(modules.size());
  const auto place = [&](const std::string& name) {
    const size_t index = modules.Owner(name);
    return std::pair(&parts[index], name.substr(modules[index].FromRoot("").size()));
  };
  for (const std::string& name : edits.gone) {
    auto [part, inner] = place(name);
    part->gone.push_back(std::move(inner));
  }
  for (const std::string& name : edits.written) {
    const auto [part, inner] = place(name);
    part->written.insert(inner);
    if (edits.forced.contains(name)) part->forced.insert(inner);
  }
  ABX_LET(Strings trees, modules.Split(tree));
  StagedModule whole;
  for (size_t index = 0; index < modules.size(); ++index) {
    const Module& module = modules[index];
    ABX_LET(const StagedModule staged,
            StageModule(modules, index, trees[index], index == 0 ? files : files / module.path,
                        parts[index], filters));
    trees[index] = staged.tree;
    for (const std::string& name : staged.left_out) whole.left_out.push_back(module.FromRoot(name));
    for (const std::string& name : staged.refused) whole.refused.push_back(module.FromRoot(name));
  }
  ABX_LET(whole.tree, modules.Flatten(trees));
  return whole;
}

}  // namespace agentbox
