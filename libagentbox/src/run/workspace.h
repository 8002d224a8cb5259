#pragma once

#include <string>
#include <vector>

#include "run/git.h"

namespace agentbox {

// Makes disposable copies of a repository's last commit, and reads back what became of them. All of
// that goes through a git directory of its own, which no box sees: the host's git never opens a
// .git that a box could have written, and runs no filter or hook.
class WorkspaceMaker {
 public:
  // `scratch` is an existing directory for its own files.
  static absl::StatusOr<WorkspaceMaker> Create(Repository source, const fs::path& scratch);

  // Fills the new directory `path` with a repository that shares no file with the source.
  absl::Status CheckOut(const fs::path& path);
  // The same with `patch` applied, as staged changes. That must give `tree`.
  absl::Status CheckOutPatched(const fs::path& path, const fs::path& patch,
                               const std::string& tree);

  // Stores the files in `path`, where no box may be running, and returns their tree. Ignored files
  // count only if they were in the base or are among `also`. Every .git in it is removed.
  absl::StatusOr<std::string> Snapshot(const fs::path& path, std::string_view also);

  // For comparing trees.
  Git git() const { return Git::Own(store_, scratch_, scratch_ / "no-index"); }
  const std::string& base() const { return source_.head; }
  // How the copy differs from what the user sees in the checkout.
  std::vector<std::string> Caveats() const;

 private:
  WorkspaceMaker(Repository source, const fs::path& scratch)
      : source_(std::move(source)), scratch_(scratch), store_(scratch / "git") {}

  fs::path IndexFor(const fs::path& path) const {
    return scratch_ / (path.filename().native() + ".index");
  }
  absl::Status Populate(const fs::path& path);
  absl::Status FillSubmodules(const Git& git, const fs::path& relative, const fs::path& path);

  Repository source_;
  fs::path scratch_;
  fs::path store_;
  std::vector<std::string> filled_;
  std::vector<std::string> unfilled_;
};

}  // namespace agentbox
