#pragma once

#include "workspace/git.h"

namespace agentbox {

// What the user's git does to a repository's files on their way in and out, and which it ignores.
class GitSettings {
 public:
  static absl::StatusOr<GitSettings> Of(const Repository& repository);

  // Gives a git directory of ours the rules for line endings, attributes and ignored files.
  // Returns what to add to its config. None of that names a program, a host or a path of the
  // user's.
  absl::StatusOr<std::string> CopyRules(const fs::path& git_directory) const;

  // `git`, which must be one of our own, with the user's filters. They run in the user's checkout,
  // where their keys and scripts are, and never among a box's files.
  Git Cleaning(Git git) const;
  // Of those that decode, only Git LFS and the `granted` ones run.
  Git Smudging(Git git, const Strings& granted) const;

  // The filters that Smudging runs, and those whose files it leaves as they are stored.
  Strings Decoded(const Strings& granted) const;
  Strings Sealed(const Strings& granted) const;

  // The remote from which a partial clone gets what it lacks; empty for a whole one.
  const std::string& promisor() const { return promisor_; }

 private:
  struct Filter {
    bool decodes() const { return !process.empty() || (!smudge.empty() && smudge != "cat"); }

    std::string clean;
    std::string smudge;
    std::string process;
  };

  void Take(std::string_view key, std::string_view value);
  Git Running(const Git& git, const std::string& name, const char* way,
              const std::string& command) const;

  Repository repository_;
  std::map<std::string, Filter> filters_;
  std::map<std::string, std::string> core_;
  std::string promisor_;
};

// The files in `git`'s index that have a filter, by that filter.
using FilteredFiles = std::map<std::string, Strings>;
absl::StatusOr<FilteredFiles> FilesByFilter(const Git& git);

// Whether the file `name` beneath `root` only stands for one in Git LFS.
bool IsLfsPointer(const fs::path& root, const std::string& name);

}  // namespace agentbox
