#include "agentbox/redactor.h"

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
  auto impl = std::make_shared<Impl>(options);
  for (RedactionRule rule : options.rules) {
    const absl::StatusOr<UserPattern> pattern = UserPattern::Compile(rule.pattern);
    if (!pattern.ok()) return Explain("the rule " + rule.name, pattern.status());
    if (rule.label.empty() ||
        rule.label.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != std::string::npos ||
        rule.name == "granted") {
      return Invalid("the rule ", rule.name,
                     " needs a name of its own, and a label of capitals and underscores");
    }
    if (!pattern->has_group()) rule.pattern = Cat('(', rule.pattern, ')');
    impl->rules.emplace_back(std::move(rule));
  }
  for (const std::string& text : options.keep) {
    ABX_LET(UserPattern pattern, UserPattern::Compile(text));
    impl->keep.push_back(std::move(pattern));
  }
  return Redactor(std::move(impl));
}

std::string Redactor::Redact(std::string_view text) const {
  // A short text needs no stream to show that it is clean.
  if (text.size() <= 4096 && Scanner(*impl_).Scan(text).empty()) return std::string(text);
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
  ABX_LET(const Json value, Json::Parse(json));
  return JsonRedactor::Foreign(*this, value);
}

}  // namespace agentbox
