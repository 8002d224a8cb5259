#pragma once

// Bringing a run's work into a repository, and on to a pull request. Plain values; see Runs.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agentbox/export.h"

namespace agentbox {

struct DiffOptions {
  bool only = false;  // Just what this run added to the one that it went on from.
  bool stat = false;  // A line for each file, as `git diff --stat` gives, in place of the patch.
  std::optional<uint64_t> step = {};  // Just what that step changed.
};

struct LandOptions {
  // Without one, the patch is merged into the project's files. It must be new, unless an earlier
  // run of the same line is its last commit; then the later work is added to it.
  std::string branch = {};
  bool squash = false;       // One commit, in place of the agent's own.
  std::string message = {};  // For that one; by default the task. It implies `squash`.
  // Git's pathspecs, from the project's directory. If they leave anything out, the commit is
  // squashed and names its receipt only as a part.
  std::vector<std::string> paths = {};
  bool markers = false;  // Write conflicts as git marks them, in place of changing nothing.
  bool hooks = true;     // Run the user's pre-commit hook in a box, and those for messages here.
  bool allow_secrets = false;
  std::vector<std::string> sign_with = {};  // As in ExportOptions, for a branch's receipt.
};

struct AGENTBOX_EXPORT Landing {
  std::string ToJson() const;

  std::string id;  // The run's.
  uint64_t files = 0;
  bool partial = false;
  std::string commit = {};  // The branch's last.
  uint64_t commits = 0;     // How many were made.
  std::vector<std::string> conflicts = {};
  std::vector<std::string> warnings = {};
  std::string receipt = {};  // The ref that holds the receipt of those commits, if they have one.
};

struct PullRequestOptions {
  // Without a branch, it is the one that the work is on already, or else the run's name or id.
  LandOptions landing = {};
  std::string remote = {};  // By default the one that `git push` would use.
  std::string base = {};    // The branch to merge into; by default the one that the run started on.
  std::string title = {};
  bool draft = false;
  bool events = false;  // Disclose all events in the receipt. Otherwise it has only the summary.
};

struct AGENTBOX_EXPORT PullRequest {
  std::string ToJson() const;

  std::string id;  // The run's.
  std::string remote;
  std::string branch;
  std::string commit;
  std::string title;
  std::string body;      // Markdown.
  std::string url = {};  // Empty if it was not opened. The warnings then say why.
  bool refused = false;  // `gh` or `glab` was there, and failed.
  std::vector<std::string> warnings = {};
};

}  // namespace agentbox
