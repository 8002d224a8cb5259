#include "workspace/staging.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/trees.h"

namespace agentbox {
namespace {

class Stager {
 public:
  Stager(const Modules& modules, size_t index, const fs::path& files,
         const std::vector<std::string>& filters)
      : settings_(modules[index].settings),
        files_(files),
        git_(modules.Own(index, files, modules.scratch() / "staging.index")),
        as_it_was_(modules.git(index).WithIndex(modules.scratch() / "staging.index")),
        sealed_(settings_.Sealed(filters)) {}

  absl::StatusOr<StagedModule> Stage(const std::string& tree, const ModuleEdits& edits) {
    ABX_ASSIGN_OR_RETURN(before_, ListTree(git_, tree));
    ABX_RETURN_IF_ERROR(git_.Do({"read-tree", tree}));
    ABX_ASSIGN_OR_RETURN(const FilteredFiles filtered, FilesByFilter(as_it_was_));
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
    ABX_RETURN_IF_ERROR(EditIndex(git_, gone));

    std::vector<std::string> others;
    if (!std::ranges::all_of(edits.written,
                             [this](const std::string& name) { return before_.contains(name); })) {
      ABX_ASSIGN_OR_RETURN(others,
                           git_.Names({"ls-files", "-z", "--others", "--exclude-standard"}));
      std::ranges::sort(others);
    }
    std::vector<std::string> wanted;
    for (const std::string& name : edits.written) {
      const bool counts = before_.contains(name) || edits.forced.contains(name) ||
                          std::ranges::binary_search(others, name);
      (counts ? wanted : staged_.left_out).push_back(name);
    }
    ABX_RETURN_IF_ERROR(TakeStoredForms(wanted));
    ABX_RETURN_IF_ERROR(Add(wanted));
    ABX_ASSIGN_OR_RETURN(staged_.tree, WriteTree(git_));
    staged_.left_out.insert(staged_.left_out.end(), staged_.refused.begin(), staged_.refused.end());
    return staged_;
  }

 private:
  // For each file that git may convert, its filter, if any.
  absl::StatusOr<std::map<std::string, std::string>> Conversions(
      const std::vector<std::string>& names) const {
    std::map<std::string, std::string> filters;
    if (names.empty()) return filters;
    ABX_ASSIGN_OR_RETURN(const std::string answers,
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
  absl::Status TakeStoredForms(std::vector<std::string>& names) {
    ABX_ASSIGN_OR_RETURN(auto filters, Conversions(names));
    for (const std::string& name : names) {
      if (unreadable_.contains(name)) filters.try_emplace(name);
    }
    std::erase_if(filters, [this](const auto& entry) {
      return !OpenBeneath(files_, entry.first, O_RDONLY).ok();
    });
    if (filters.empty()) return absl::OkStatus();
    std::string paths;
    for (const auto& [name, filter] : filters) Append(paths, QuoteForGit(name), '\n');
    ABX_ASSIGN_OR_RETURN(const std::string listing,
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
    ABX_RETURN_IF_ERROR(Add(names.first(names.size() / 2)));
    return Add(names.subspan(names.size() / 2));
  }

  const GitSettings& settings_;
  fs::path files_;
  Git git_;
  Git as_it_was_;  // With the same index, but no file that could change its attributes.
  std::vector<std::string> sealed_;
  TreeEntries before_;
  std::set<std::string> encoded_;     // The ids of the files that had a filter.
  std::set<std::string> unreadable_;  // The files whose filter was not run.
  StagedModule staged_;
};

}  // namespace

absl::StatusOr<StagedModule> StageModule(const Modules& modules, size_t index,
                                         const std::string& tree, const fs::path& files,
                                         const ModuleEdits& edits,
                                         const std::vector<std::string>& filters) {
  if (edits.gone.empty() && edits.written.empty()) return StagedModule{tree};
  // With nothing written, the module's own directory may be missing.
  const fs::path nowhere = modules.scratch() / "nowhere";
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(nowhere));
  return Stager(modules, index, edits.written.empty() ? nowhere : files, filters)
      .Stage(tree, edits);
}

}  // namespace agentbox
