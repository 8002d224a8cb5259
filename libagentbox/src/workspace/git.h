#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace agentbox {

// The git program, bound to one repository.
class Git {
 public:
  // The user's checkout, with the user's settings.
  static Git InCheckout(const fs::path& directory);
  // A git directory that the library made, with no settings but its own. `work_tree` may be one
  // that a box has written, once it holds no .git.
  static Git Own(const fs::path& git_directory, const fs::path& work_tree, const fs::path& index);
  // A bare repository that syncs all that it writes. It is made if it is missing.
  static absl::StatusOr<Git> Store(const fs::path& directory);

  Git WithIndex(const fs::path& index) const;

  // The error quotes git's complaint.
  absl::StatusOr<std::string> Run(const std::vector<std::string>& arguments,
                                  std::string_view input = {}) const;
  // The output without its final newline.
  absl::StatusOr<std::string> Line(const std::vector<std::string>& arguments) const;
  absl::Status Stream(const std::vector<std::string>& arguments, std::string_view input,
                      const ByteSink& sink) const;
  // Has `input` worked out on another thread while git starts. If that fails, git gets nothing.
  absl::Status RunOn(const std::vector<std::string>& arguments,
                     const std::function<absl::StatusOr<std::string>()>& input) const;

 private:
  Git(std::vector<std::string> options, std::vector<std::string> env)
      : options_(std::move(options)), env_(std::move(env)) {}

  absl::Status Stream(const std::vector<std::string>& arguments, int input,
                      const ByteSink& sink) const;

  std::vector<std::string> options_;
  std::vector<std::string> env_;
};

struct Repository {
  // The repository whose root is `root`. FailedPrecondition if there is none or it has no commit;
  // NotFound if `revision`, which stands in for HEAD, is not one of its commits.
  static absl::StatusOr<Repository> Open(const fs::path& root, const std::string& revision = {});

  fs::path root;
  fs::path git_directory;  // The one that linked worktrees share.
  std::string object_format;
  std::string head;
};

}  // namespace agentbox
