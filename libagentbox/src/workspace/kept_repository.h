#pragma once

// The commits, branches and stashes in a repository that a box could write. Only a box may open
// that, so a script there writes them out as plain lists and a pack.

#include <set>

#include "workspace/history.h"

namespace agentbox {

// Runs a command in a box that has the workspace, `home` as its HOME, and no network.
using InBox = std::function<absl::Status(Strings argv, const fs::path& home)>;

class KeptRepository {
 public:
  struct Wanted {
    std::string path;  // From the workspace's root.
    Strings known;     // Commits whose objects need not be kept.
  };
  // Writes each into the directory of its number beneath the new directory `into`.
  static absl::Status Keep(const std::vector<Wanted>& wanted, const fs::path& into,
                           const InBox& in_box);

  explicit KeptRepository(fs::path directory) : directory_(std::move(directory)) {}

  // False if git could not read the repository.
  bool whole() const;
  // The files in its index, and in the commit that is checked out.
  std::set<std::string> Staged() const;
  std::set<std::string> Committed() const;
  // The branches that have new commits which that one does not build on.
  Strings SideBranches() const;
  size_t Stashes() const { return Lines("stashes").size(); }
  std::string ObjectFormat() const;

  // The commit that is checked out; empty if there is none.
  std::string Head() const;

  // Adds its objects to a git directory of ours. With `checked`, git refuses any that is malformed.
  absl::Status Import(const Git& git, bool checked) const;
  // Adds all of that to a new git directory of ours, which has the known commits.
  absl::Status Restore(const Git& git, const fs::path& git_directory) const;

 private:
  absl::StatusOr<UniqueFd> Open(const char* name) const;
  std::string Read(const char* name) const;
  Strings Lines(const char* name) const;
  // By full name, with those that are made up for commits on no branch.
  std::map<std::string, std::string> Refs() const;

  fs::path directory_;
};

}  // namespace agentbox
