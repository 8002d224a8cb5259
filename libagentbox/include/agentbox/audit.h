#pragma once

// What many runs came to, by project. Plain values; safe on any thread.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/result.h"

namespace agentbox {

struct ProjectAudit {
  std::string project;
  uint64_t runs = 0;
  // These two count runs.
  std::map<std::string, uint64_t> statuses = {};
  std::map<std::string, uint64_t> agents = {};
  // Sums over the runs that say; empty if none does. A playback spends nothing.
  std::optional<uint64_t> tokens = {};
  std::optional<double> cost_usd = {};
  uint64_t unpriced = 0;  // Runs of an agent whose cost is not known.
  // These two count connections, by "host:port", or by the name for a refused look-up.
  std::map<std::string, uint64_t> hosts = {};
  std::map<std::string, uint64_t> refusals = {};
};

struct RejectedReceipt {
  std::filesystem::path file;
  std::string reason;
};

struct AGENTBOX_EXPORT Audit {
  // Passes over the runs that started before `since`.
  static Audit Of(const std::vector<RunResult>& runs, absl::Time since = absl::InfinitePast());
  // From each *.json beneath `folder`, with no state directory. A receipt's project is the folder
  // that it is in, and a run counts once. `signers` are as in VerifyOptions.
  static absl::StatusOr<Audit> OfReceipts(const std::filesystem::path& folder,
                                          absl::Time since = absl::InfinitePast(),
                                          const std::vector<std::string>& signers = {});

  std::string ToJson() const;
  // A row for each project. No cell can act as a formula.
  std::string ToCsv() const;

  absl::Time since = absl::InfinitePast();
  std::vector<ProjectAudit> projects = {};
  std::vector<RejectedReceipt> rejected = {};  // These are not counted.
};

// A length of time before now, such as "30d"; a date, from its start in UTC; or an RFC 3339 time.
AGENTBOX_EXPORT absl::StatusOr<absl::Time> ParsePastTime(std::string_view text);

}  // namespace agentbox
