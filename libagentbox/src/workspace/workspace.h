#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "workspace/git.h"

namespace agentbox {

// Makes disposable copies of one commit of a repository, and reads back what became of them. All of
// that goes through a git directory of its own, which no box sees: the host's git never opens a
// .git that a box could have written, and runs no filter or hook.
class WorkspaceMaker {
 public:
  // `scratch` is an existing directory for its own files. A copy has the latest `history` commits.
  static absl::StatusOr<WorkspaceMaker> Create(Repository source, const fs::path& scratch,
                                               uint64_t history);

  // The base's tree with the checkout's uncommitted changes, or with a patch.
  absl::StatusOr<std::string> UncommittedTree() const;
  absl::StatusOr<std::string> PatchedTree(const fs::path& patch) const;

  // Each of these three comes before the first CheckOut.
  // Makes a commit of `tree` on the base, and takes that as the base.
  absl::Status Rebase(const std::string& tree);
  // Has each copy hold the checkout's ignored files that match these patterns.
  absl::Status Include(const std::vector<std::string>& patterns);
  // Has Caveats tell of uncommitted changes.
  void NoteUncommitted();

  // Fills the new directory `path` with a repository that shares no file with the source. A `patch`
  // is applied as staged changes, and must give `tree`.
  absl::Status CheckOut(const fs::path& path, const fs::path& patch = {},
                        const std::string& tree = {});

  // The commits that a copy would have. `shallow` lists those whose parents are left out.
  struct History {
    fs::path pack;
    std::string shallow;
  };
  absl::StatusOr<History> Export() const;

  // Has Snapshot take these paths as ignored.
  absl::Status Ignore(const std::vector<std::string>& paths) const;
  // Stores the files in `path`, where no box may be running, and returns their tree. Ignored files
  // count only if they were in the base or are among `also`. Every .git in it is removed.
  absl::StatusOr<std::string> Snapshot(const fs::path& path, std::string_view also);

  // For comparing trees.
  Git git() const { return Git::Own(store_, scratch_, scratch_ / "spare.index"); }
  const std::string& base() const { return source_.head; }
  // How the copy differs from what the user sees in the checkout.
  std::vector<std::string> Caveats();

 private:
  WorkspaceMaker(Repository source, const fs::path& scratch, uint64_t history)
      : source_(std::move(source)), scratch_(scratch), store_(scratch / "git"), history_(history) {}

  fs::path IndexFor(const fs::path& path) const {
    return scratch_ / (path.filename().native() + ".index");
  }
  absl::Status PackHistory() const;
  absl::Status Populate(const fs::path& path);
  absl::Status FillSubmodules(const Git& git, const fs::path& relative, const fs::path& path);

  Repository source_;
  fs::path scratch_;
  fs::path store_;
  uint64_t history_;
  std::vector<std::string> included_;
  std::vector<std::string> filled_;
  std::vector<std::string> unfilled_;
  std::shared_ptr<std::string> uncommitted_ = std::make_shared<std::string>();
  std::jthread asking_;
};

}  // namespace agentbox
