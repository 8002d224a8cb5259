#pragma once

// Replaces secrets in text with placeholders such as [SECRET]. docs/privacy.md says what is caught
// and what is not.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"

namespace agentbox {

// Where something was hidden. It never holds the value.
struct Finding {
  std::string rule;     // "granted" for one of RedactorOptions::secrets.
  std::string label;    // The placeholder without its brackets.
  uint64_t offset = 0;  // In bytes of the input.
  uint64_t size = 0;
  uint64_t line = 0;  // From 1.
};

struct RedactorOptions {
  // Values to hide wherever they appear. One under Redactor::kMinSecretBytes is ignored, since it
  // would match ordinary text.
  std::vector<std::string> secrets = {};
};

// Canonical JSON that has been through a Redactor. It is all that the journal accepts.
class AGENTBOX_EXPORT RedactedJson {
 public:
  const std::string& json() const { return json_; }

 private:
  friend class JsonRedactor;
  explicit RedactedJson(std::string json) : json_(std::move(json)) {}

  std::string json_;
};

// Immutable, cheap to copy and safe on any thread.
class AGENTBOX_EXPORT Redactor {
 public:
  static constexpr size_t kMinSecretBytes = 6;

  // The built-in rules alone.
  Redactor();
  static absl::StatusOr<Redactor> Create(const RedactorOptions& options);

  // `text` may hold any bytes. Redacting the result again changes nothing.
  std::string Redact(std::string_view text) const;
  std::vector<Finding> Find(std::string_view text) const;

  // Redacts each string, with its key as context. InvalidArgument if `json` is not I-JSON.
  absl::StatusOr<RedactedJson> RedactJson(std::string_view json) const;

  struct AGENTBOX_HIDDEN Impl;

 private:
  friend class RedactingStream;
  friend class JsonRedactor;
  explicit Redactor(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

// Redacts text that arrives in pieces. The output is the same wherever the input is split. It holds
// back at most the unfinished line, and never more than 24 KiB. One thread at a time.
class AGENTBOX_EXPORT RedactingStream {
 public:
  explicit RedactingStream(const Redactor& redactor, bool keep_findings = false);
  RedactingStream(RedactingStream&& other) noexcept;
  RedactingStream& operator=(RedactingStream&& other) noexcept;
  ~RedactingStream();

  // Each returns the output that is now certain. After Finish the stream starts afresh.
  std::string Feed(std::string_view bytes);
  std::string Finish();

  // The findings since the last call; none unless `keep_findings` was set.
  std::vector<Finding> TakeFindings();

 private:
  class AGENTBOX_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace agentbox
