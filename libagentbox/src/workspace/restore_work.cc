#include "base/trees.h"
#include "workspace/work.h"

namespace agentbox {
namespace {

// Makes `name` a directory beneath `root`, in place of any file or link on the way.
absl::Status MakeRoom(const fs::path& root, const fs::path& name) {
  fs::path path = root;
  for (const fs::path& part : name) {
    path /= part;
    if (StampOfFile(path).directory) continue;
    ABX_TRY(RemoveTree(path));
    if (mkdir(path.c_str(), 0777) != 0) return Errno("create ", path);
  }
  return absl::OkStatus();
}

class WorkRestorer {
 public:
  WorkRestorer(const fs::path& kept, fs::path into)
      : kept_(kept),
        into_(std::move(into)),
        index_(Json::ParseOrNull(ReadRegularFile(kept / "index", size_t{256} << 20).value_or(""))),
        histories_(HistoriesFromJson(index_["histories"])) {
    for (std::string& name : index_["apart"].strings()) apart_.insert(std::move(name));
    // What a worker sent is not vouched for.
    for (size_t number = 0; const std::string& path : index_["repositories"].strings()) {
      const KeptRepository repository(kept_ / "repositories" / Cat(number++));
      if (repository.whole() && !path.starts_with('/') && !Has(fs::path(path), "..") &&
          !IsInRepository(path))
        repositories_.emplace(path, repository);
    }
  }

  absl::Status ListFiles() {
    if (!StampOfFile(kept_ / "files").directory) return absl::OkStatus();
    return WalkTree(kept_ / "files", [this](const fs::path& name, const struct stat& status) {
      if (IsInRepository(name.native())) return false;
      if (!S_ISDIR(status.st_mode)) files_.insert(name);
      return true;
    });
  }

  absl::Status WriteTracked(const Modules& modules, const std::string& tree) {
    ABX_LET(const Strings trees, modules.Split(tree));
    ABX_LET(present_, PresentModules(modules, trees));
    for (size_t index = 0; index < modules.size(); ++index) {
      if (!present_[index]) continue;
      ABX_TRY(WriteModuleFiles(modules, index, trees[index], PathOf(modules[index].path),
                               modules.scratch() / Cat("restored-", index),
                               index_["filters"].strings(), files_)
                  .status());
    }
    return absl::OkStatus();
  }

  absl::Status WriteKept() const {
    for (const fs::path name : files_) {
      ABX_TRY(MakeRoom(into_, name.parent_path()));
      ABX_TRY(RemoveTree(into_ / name));
      ABX_TRY(CopyTree(kept_ / "files" / name, into_ / name));
    }
    return absl::OkStatus();
  }

  absl::Status WriteModule(const Modules& modules, size_t index) {
    if (!present_[index]) return absl::OkStatus();
    const Module& module = modules[index];
    ABX_LET(CopiedHistory history, histories_.contains(module.path)
                                       ? histories_[module.path]
                                       : CopiedHistory::Choose(modules, index, {}));
    history.head = module.source.head;
    Strings tips;
    for (const auto& [name, id] : history.refs) tips.push_back(id);
    ABX_LET(const std::vector<ObjectFacts> found, LookUpObjects(modules.git(), tips));
    auto next = found.begin();
    std::erase_if(history.refs, [&next](const auto& /*ref*/) { return (next++)->type.empty(); });

    const fs::path dot_git = PathOf(module.path) / ".git";
    ABX_TRY(MakeRoom(into_, fs::path(module.path) / ".git/info"));
    ABX_LET(const std::string rules, module.settings.CopyRules(dot_git));
    ABX_TRY(InitGitDirectory(dot_git, module.source.object_format, rules));
    ABX_TRY(history.Pack(modules.git(index), dot_git / "objects/pack/pack").status());
    if (!repositories_.contains(module.path)) ABX_TRY(history.WriteRefs(dot_git, history.head));
    return Finish(module.path);
  }

  absl::Status AddCommits(const Modules& modules) {
    for (size_t index = 0; index < modules.size(); ++index) {
      const std::string& path = modules[index].path;
      // The patch may have put a link in a submodule's place.
      if (OpenAbove(into_, fs::path(path) / ".git/HEAD", /*make=*/false).ok())
        ABX_TRY(Finish(path));
    }
    return absl::OkStatus();
  }

  // Passes over the modules' repositories, and the files that the tree has or that are in its way.
  absl::Status PassOver(const Modules& modules, const std::string& tree) {
    for (size_t index = 0; index < modules.size(); ++index)
      repositories_.erase(modules[index].path);
    ABX_LET(const TreeEntries tracked, ListTree(modules.git(), tree));
    const auto is_tracked = [&tracked](const std::string& name) {
      const auto below = tracked.lower_bound(name + '/');
      bool clashes = below != tracked.end() && below->first.starts_with(name + '/');
      for (std::string_view above = name; !above.empty(); above = FolderOf(above))
        clashes = clashes || tracked.contains(Cat(above));
      return clashes;
    };
    std::erase_if(files_, is_tracked);
    std::erase_if(apart_, is_tracked);
    return absl::OkStatus();
  }

  const std::set<std::string>& apart() const { return apart_; }

  absl::Status WriteOtherRepositories() {
    while (!repositories_.empty()) {
      const std::string path = repositories_.begin()->first;
      ABX_TRY(MakeRoom(into_, path));
      // A set-up may have written one.
      ABX_TRY(RemoveTree(PathOf(path) / ".git"));
      ABX_TRY(
          InitGitDirectory(PathOf(path) / ".git", repositories_.begin()->second.ObjectFormat()));
      ABX_TRY(Finish(path));
    }
    return absl::OkStatus();
  }

  Strings TakeWarnings() { return std::move(warnings_); }

 private:
  fs::path PathOf(const std::string& path) const { return path.empty() ? into_ : into_ / path; }

  // Adds what the agent made of that repository.
  absl::Status Finish(const std::string& path) {
    const fs::path dot_git = PathOf(path) / ".git";
    const Git git = Git::Own(dot_git, PathOf(path), dot_git / "index");
    absl::Status status;
    if (const auto kept = repositories_.extract(path)) status = kept.mapped().Restore(git, dot_git);
    if (status.ok() && git.Do({"rev-parse", "--quiet", "--verify", "HEAD"}).ok())
      status = git.Do({"read-tree", "--reset", "HEAD"});
    if (!absl::IsFailedPrecondition(status)) return status;
    warnings_.push_back(Cat("the commits of ", path.empty() ? "the run" : path,
                            " are not whole: ", status.message()));
    return absl::OkStatus();
  }

  fs::path kept_;
  fs::path into_;
  Json index_;
  std::map<std::string, CopiedHistory> histories_;
  std::map<std::string, KeptRepository> repositories_;  // Those that are yet to be written.
  std::set<std::string> files_;
  std::set<std::string> apart_;
  std::vector<bool> present_;
  Strings warnings_;
};

}  // namespace

absl::StatusOr<Strings> RestoreWork(const Modules* modules, const std::string& tree,
                                    const fs::path& kept, const fs::path& into) {
  WorkRestorer restorer(kept, into);
  ABX_TRY(restorer.ListFiles());
  if (modules != nullptr) ABX_TRY(restorer.WriteTracked(*modules, tree));
  ABX_TRY(restorer.WriteKept());
  for (size_t index = 0; modules != nullptr && index < modules->size(); ++index)
    ABX_TRY(restorer.WriteModule(*modules, index));
  ABX_TRY(restorer.WriteOtherRepositories());
  return restorer.TakeWarnings();
}

absl::StatusOr<Strings> RestoreCommits(const Modules& modules, const fs::path& kept,
                                       const fs::path& into) {
  WorkRestorer restorer(kept, into);
  ABX_TRY(restorer.AddCommits(modules));
  return restorer.TakeWarnings();
}

absl::StatusOr<Strings> RestoreLeftOut(const Modules& modules, const Strings& covered,
                                       const fs::path& kept, const fs::path& into, Strings& apart) {
  WorkRestorer restorer(kept, into);
  ABX_TRY(restorer.ListFiles());
  for (const std::string& tree : covered) ABX_TRY(restorer.PassOver(modules, tree));
  ABX_TRY(restorer.WriteKept());
  ABX_TRY(restorer.WriteOtherRepositories());
  Extend(apart, restorer.apart());
  return restorer.TakeWarnings();
}

}  // namespace agentbox
