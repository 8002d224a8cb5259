#pragma once

// A run's messages: one line of redacted JSON each, named by its SHA-256. docs/steps.md has the
// format.

#include <unordered_map>
#include <unordered_set>

#include "base/files.h"
#include "model/message.h"
#include "record/stream.h"

namespace agentbox {

// With nothing redacted.
Json MessageToJson(const ModelMessage& message);
absl::StatusOr<RedactedJson> RedactMessage(const Redactor& redactor, const ModelMessage& message);
ModelMessage MessageFromLine(std::string_view line);

// As the journal writes it for an event's own text.
struct RedactionDegraded {
  static constexpr std::string_view kKind = "redaction.degraded";
  Fixed reason;
  ABX_FIELDS(reason)
};

// One thread at a time.
class MessageWriter {
 public:
  MessageWriter(fs::path path, EventStream events)
      : path_(std::move(path)), events_(std::move(events)) {}

  // Returns its digest. One that the file has is not added again.
  std::string Add(const RedactedJson& message);
  // Before an event names what was added. It records if the second stage of redaction missed any.
  absl::Status Sync();

 private:
  fs::path path_;
  EventStream events_;
  std::string degraded_;
  UniqueFd file_;
  std::string unwritten_;
  std::unordered_set<std::string> digests_;
};

class MessageFile {
 public:
  // A missing file has none.
  static absl::StatusOr<MessageFile> Load(const fs::path& path);

  // DataLoss if no line has that digest.
  absl::StatusOr<std::string_view> Line(const std::string& digest) const;
  absl::StatusOr<ModelMessage> Get(const std::string& digest) const;

 private:
  std::string text_;
  std::unordered_map<std::string, std::pair<size_t, size_t>> places_;
};

}  // namespace agentbox
