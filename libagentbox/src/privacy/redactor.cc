#include "agentbox/redactor.h"

#include "base/error.h"
#include "privacy/json_redactor.h"
#include "privacy/scanner.h"

namespace agentbox {

Redactor::Redactor() : impl_(std::make_shared<Impl>()) {}
Redactor::Redactor(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<Redactor> Redactor::Create(const RedactorOptions& options) {
  constexpr size_t kMaxSecretBytes = size_t{64} << 10;
  for (const std::string& secret : options.secrets) {
    if (secret.size() > kMaxSecretBytes)
      return TooLarge("a secret is larger than the limit of 64 KiB");
  }
  return Redactor(std::make_shared<Impl>(options));
}

std::string Redactor::Redact(std::string_view text) const {
  RedactingStream stream(*this);
  std::string out = stream.Feed(text);
  out += stream.Finish();
  return out;
}

std::vector<Finding> Redactor::Find(std::string_view text) const {
  RedactingStream stream(*this, /*keep_findings=*/true);
  stream.Feed(text);
  stream.Finish();
  return stream.TakeFindings();
}

absl::StatusOr<RedactedJson> Redactor::RedactJson(std::string_view json) const {
  ABX_ASSIGN_OR_RETURN(const Json value, Json::Parse(json));
  return JsonRedactor::Foreign(*this, value);
}

}  // namespace agentbox
