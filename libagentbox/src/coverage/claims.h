#pragma once

// What a commit's message says of runs.

#include "base/common.h"

namespace agentbox {

inline constexpr std::string_view kRunTrailer = "Agentbox-Run";
inline constexpr std::string_view kReceiptTrailer = "Agentbox-Receipt";
inline constexpr std::string_view kSignerTrailer = "Agentbox-Signer";
// For a commit that has some of a run's work.
inline constexpr std::string_view kPartTrailer = "Agentbox-Part-Of";
// A person owns whatever the runs did not write.
inline constexpr std::string_view kEditedTrailer = "Agentbox-Edited-By";

// The value, if `line` has one of those keys, in any case and however indented.
std::optional<std::string_view> TrailerValue(std::string_view line, std::string_view key);

// Stands for a message's first line, without giving it away.
std::string SubjectDigest(std::string_view message);

struct Claims {
  static Claims In(std::string_view message);

  bool empty() const { return receipts.empty() && runs.empty(); }

  // By digest, or by whatever stands in the place of one: whether all of that work is claimed.
  std::map<std::string, bool> receipts;
  Strings runs;
  // The trailers end the message, and nobody owns edits. Otherwise the commit only includes those
  // runs, as a squash does.
  bool exclusive = true;
  bool owned = false;  // It has kEditedTrailer.
};

// Whether a message with that SubjectDigest comes later in this one, as in a squash.
bool QuotesSubject(std::string_view message, std::string_view digest);

}  // namespace agentbox
