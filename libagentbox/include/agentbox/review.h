#pragma once

// Finding runs, and what a reviewer asks of one first. Plain values; their text has been redacted.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agentbox/export.h"
#include "agentbox/result.h"

namespace agentbox {

struct RunQuery {
  // Words that must all occur, whatever their case, in a run's id, name, agent, models, project,
  // task, agent's DID or what it was offered.
  std::string text = {};
  std::string status = {};             // As RunStatusName gives it, or "waiting".
  std::filesystem::path project = {};  // Its root.
  size_t first = 0;                    // How many to pass over.
  size_t limit = 0;                    // 0 means all.
};

struct FoundRuns {
  std::vector<RunResult> runs = {};  // Newest first.
  size_t total = 0;                  // Without `first` and `limit`.
};

struct OutputLine {
  uint64_t number = 0;    // From 1. The lines between two numbers were left out.
  std::string text = {};  // Without colours. The middle of a long one is left out, and it says so.
  bool telling = false;   // It reads like an error.
};

// A command that failed, with the lines of its output that are likeliest to show why: the first and
// the last that read like errors, those around them, and its end.
struct Failure {
  std::optional<uint64_t> check = {};  // Its place in RunResult::checks; empty for the work itself.
  std::string command = {};
  std::string outcome = {};
  std::vector<OutputLine> lines = {};
};

struct AGENTBOX_EXPORT Review {
  std::string ToJson() const;

  RunResult run = {};
  std::string answer = {};  // As Runs::Answer.
  std::vector<Failure> failures = {};
  bool pruned = false;         // Only `run` is left: no events, steps or patch.
  bool applied = false;        // Its work has been merged into the project, or put on a branch.
  std::string continued = {};  // The latest run that went on with it.
};

}  // namespace agentbox
