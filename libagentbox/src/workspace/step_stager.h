#pragma once

#include "workspace/change_catcher.h"
#include "workspace/staging.h"

namespace agentbox {

// Makes a step's tree and savepoint of the changes that were caught, as the patch would be made of
// the same files. One thread at a time.
class StepStager {
 public:
  // `files` is an empty directory.
  StepStager(const Modules& modules, const Outset& outset, fs::path files)
      : modules_(modules), outset_(outset), files_(std::move(files)), tree_(outset.tree) {}

  // Takes the copies.
  absl::Status Absorb(const CaughtChanges& caught);
  // Whether anything has been absorbed since the last Stage.
  bool has_news() const { return !news_.gone.empty() || !news_.written.empty(); }
  bool IsIgnored(const std::string& name) const { return ignored_.contains(name); }

  struct Staged {
    std::string tree;      // A flat one.
    Strings ignored = {};  // The files that were written and are not in it. They lie in `files`.
    Strings gone = {};     // What is gone, and ignored files of earlier steps that are now in it.
  };
  absl::StatusOr<Staged> Stage();
  const fs::path& files() const { return files_; }

 private:
  absl::Status Place(const std::string& name, const fs::path& copy) const;

  const Modules& modules_;
  const Outset& outset_;
  fs::path files_;
  std::string tree_;
  struct Edits {
    std::set<std::string> gone = {};
    std::set<std::string> written = {};
  };
  Edits all_;   // Since the outset.
  Edits news_;  // Since the last Stage.
  std::set<std::string> ignored_;
};

}  // namespace agentbox
