#pragma once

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
  Git WithSetting(std::string_view key, std::string_view value) const;
  Git WithVariable(std::string_view name, std::string_view value) const;
  // For one of our own that starts the user's programs, which need the user's variables.
  Git WithUsersVariables() const;

  // The error quotes git's complaint.
  absl::StatusOr<std::string> Run(const Strings& arguments, std::string_view input = {}) const;
  // The same, where only success matters.
  absl::Status Do(const Strings& arguments, std::string_view input = {}) const {
    return Run(arguments, input).status();
  }
  // The output without its final newline.
  absl::StatusOr<std::string> Line(const Strings& arguments, std::string_view input = {}) const;
  // The fields of an output that has a NUL after each.
  absl::StatusOr<Strings> Names(const Strings& arguments, std::string_view input = {}) const;
  // For a command whose exit status 1 is an answer.
  struct Answer {
    bool yes = false;
    std::string output;
  };
  absl::StatusOr<Answer> Ask(const Strings& arguments, std::string_view input = {}) const;
  absl::Status Stream(const Strings& arguments, std::string_view input, const ByteSink& sink) const;

  // Has `write` called on another thread, to give git an input of any size.
  absl::Status Feed(const Strings& arguments,
                    const std::function<absl::Status(const ByteSink&)>& write) const;

 private:
  Git(Strings options, Strings env) : options_(std::move(options)), env_(std::move(env)) {}

  // Returns the exit status, which is an error if it is above `highest`.
  absl::StatusOr<int> Start(const Strings& arguments, int input, const ByteSink& sink,
                            int highest = 0) const;

  Strings options_;
  Strings env_;
};

struct Repository {
  // The repository whose root is `root`. FailedPrecondition if there is none or it has no commit;
  // NotFound if `revision`, which stands in for HEAD, is not one of its commits.
  static absl::StatusOr<Repository> Open(const fs::path& root, const std::string& revision = {});

  fs::path root;
  fs::path git_directory;  // The one that linked worktrees share.
  std::string object_format;
  std::string head;
  std::string revision = {};  // How `head` was named; empty for HEAD.
};

// Git streams a file that is larger than this, and a patch holds it whole.
inline constexpr uint64_t kBigFileBytes = uint64_t{16} << 20;
// Options that keep git's memory from growing with files and packs.
Strings FrugalGitOptions();

// Makes what `git init` would, without templates or a ref. `settings` is added to its config.
absl::Status InitGitDirectory(const fs::path& directory, std::string_view object_format,
                              std::string_view settings = {});

// A path in double quotes, as git reads one wherever it is not followed by a NUL.
std::string QuoteForGit(std::string_view path);
// The path whose quoted form starts `text`.
std::string UnquoteFromGit(std::string_view text);

// As `-z --stdin` takes them.
template <typename Range>
std::string NulSeparated(const Range& names) {
  std::string text;
  for (const auto& name : names) Append(text, name, '\0');
  return text;
}

}  // namespace agentbox
