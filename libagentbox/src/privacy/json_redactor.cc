#include "privacy/json_redactor.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "privacy/scanner.h"
#include "privacy/shapes.h"

namespace agentbox {
namespace {

constexpr std::array kFixedKeys = {
    "id",          "kind",         "status",         "started",   "sha256",  "tree",
    "base_commit", "channel",      "role",           "via",       "reason",  "change",
    "rule",        "run",          "summary_sha256", "agent_did", "receipt", "relation",
    "by",          "usage_source", "cost_source"};
constexpr std::array kFreeTextKeys = {"text", "task", "line", "command", "outcome"};

std::string Placeholder(std::string label) {
  for (char& c : label) c = IsLower(c) ? static_cast<char>(c - 'a' + 'A') : c;
  return Cat('[', IsWord(label, "_") && label.size() <= 64 ? label : "SECRET", ']');
}

absl::StatusOr<std::string> ApplyDetector(const Detector& detector, const std::string& text) {
  absl::StatusOr<std::vector<Detection>> found;
  ABX_RETURN_IF_ERROR(CallHost(std::function<void()>([&] { found = detector(text); })));
  ABX_RETURN_IF_ERROR(found.status());
  std::ranges::sort(*found, {}, &Detection::offset);
  std::string out;
  size_t at = 0;
  for (const Detection& detection : *found) {
    if (detection.offset > text.size() || detection.size > text.size() - detection.offset) {
      return Invalid("the detector gave a span that lies outside the text");
    }
    if (detection.size == 0) continue;
    if (detection.offset >= at)
      Append(out, text.substr(at, detection.offset - at), Placeholder(detection.label));
    at = std::max(at, detection.offset + detection.size);
  }
  return out + text.substr(at);
}

class Walk {
 public:
  Walk(const Redactor& redactor, const Redactor::Impl& impl, bool foreign)
      : redactor_(redactor), impl_(impl), foreign_(foreign) {}

  // `context` is the key that the value stands under.
  Json Value(std::string_view context, const Json& value) {
    // Bytes in their marked form are read as those bytes.
    if (value.members().size() == 1 && !value.bytes().empty()) return Value(context, value.bytes());
    if (value.is_object()) return Object(value);
    if (value.is_array()) {
      Json::Array items;
      for (const Json& item : value.items()) items.push_back(Value(context, item));
      return items;
    }
    if (!value.is_string()) return Number(context, value);
    if (!foreign_ && Has(kFixedKeys, context)) return value;
    if (foreign_ && IsSecretValue(ClassifyName(context), value.str()) && !impl_.Keeps(value.str()))
      return "[SECRET]";
    std::string text = Text(context, value.str());
    if (!impl_.detector || !failure_.ok() || Trim(text).empty() ||
        !(foreign_ || Has(kFreeTextKeys, context)))
      return text;
    absl::StatusOr<std::string> detected = ApplyDetector(impl_.detector, text);
    failure_ = detected.status();
    return detected.ok() ? *std::move(detected) : text;
  }

  const absl::Status& failure() const { return failure_; }

 private:
  // Rules such as those for headers and phone numbers need the key before the value.
  std::string Text(std::string_view context, std::string_view text) const {
    if (!foreign_ || text.size() > 4096 || !IsWord(context, "_- ") ||
        ClassifyName(context) != NameKind::kPlain) {
      return redactor_.Redact(text);
    }
    const std::string lead = Cat(context, ": ");
    const std::string redacted = redactor_.Redact(lead + redactor_.Redact(text));
    return redacted.starts_with(lead) ? redacted.substr(lead.size()) : redactor_.Redact(text);
  }

  // A PIN, a card or a phone number may have been written without quotes.
  Json Number(std::string_view context, const Json& value) const {
    if (!foreign_ || value.count() < 1000) return value;
    if (ClassifyName(context) == NameKind::kPassword) return "[SECRET]";
    const std::string digits = value.Canonical();
    const std::string redacted = Text(context, digits);
    return redacted == digits ? value : redacted;
  }

  Json Object(const Json& value) {
    // As in {"name": "DB_PASSWORD", "value": "..."}.
    const std::string_view named = value[value["name"].is_string() ? "name" : "key"].str();
    Json::Members members;
    for (const auto& [name, member] : value.members()) {
      std::string shown = foreign_ ? redactor_.Redact(name) : name;
      // Two hidden keys must not become one.
      if (shown != name) Append(shown, '#', members.size() + 1);
      while (shown != name && !value[shown].is_null()) shown += '#';
      members.emplace_back(std::move(shown),
                           Value(name == "value" && !named.empty() ? named : name, member));
    }
    return Json::FromMembers(std::move(members)).value_or("[SECRET]");
  }

  const Redactor& redactor_;
  const Redactor::Impl& impl_;
  bool foreign_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<RedactedJson> JsonRedactor::Redact(const Redactor& redactor, const Json& value,
                                                  bool foreign) {
  const Redactor::Impl& impl = *redactor.impl_;
  // Most events hold nothing to hide, and one search of the whole text shows that.
  if (std::string plain = value.Canonical(); impl.IsPlainlyClean(plain))
    return RedactedJson(std::move(plain), "");
  Walk walk(redactor, impl, foreign);
  std::string json = walk.Value("", value).Canonical();
  if (walk.failure().ok()) return RedactedJson(std::move(json), "");
  // The detector's message may quote the text.
  const std::string why = redactor.Redact(Cat(walk.failure().message()));
  if (impl.strict)
    return absl::UnavailableError(Cat("nothing is written while redaction fails: ", why));
  return RedactedJson(std::move(json), why.empty() ? "the detector failed" : why.substr(0, 1024));
}

absl::StatusOr<RedactedJson> JsonRedactor::Foreign(const Redactor& redactor, const Json& value) {
  return Redact(redactor, value, /*foreign=*/true);
}

absl::StatusOr<RedactedJson> JsonRedactor::Own(const Redactor& redactor, const Json& value) {
  return Redact(redactor, value, /*foreign=*/false);
}

void JsonRedactor::HideFromNowOn(const Redactor& redactor, const std::string& value) {
  redactor.impl_->granted.AddLater(value);
}

}  // namespace agentbox
