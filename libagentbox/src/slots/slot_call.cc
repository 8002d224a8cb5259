#include "slots/slot_call.h"

#include "agentbox/urn.h"
#include "base/encoding.h"
#include "base/unicode.h"
#include "slots/authorizer.h"

namespace agentbox {

SlotCall::SlotCall(const SlotAuthorizer& authorizer, Slot slot, Redactor redactor)
    : authorizer_(&authorizer),
      slot_(slot),
      main_(backends().journal(), kMainStream, std::move(redactor)),
      off_(backends().policy(slot) == PrivacyFilter::Policy::kOff) {}

Backends& SlotCall::backends() const { return *authorizer_->backends_; }
const View& SlotCall::view() const { return authorizer_->view_; }
const std::string& SlotCall::agent() const { return authorizer_->agent_; }
bool SlotCall::is_owner() const { return authorizer_->is_owner(); }

absl::Status SlotCall::Name(std::string_view what, std::string_view text, size_t max_bytes) {
  // No message quotes it: it may be the secret.
  if (text.size() > max_bytes)
    return TooLarge("the ", what, " is longer than the limit of ", max_bytes, " bytes");
  const auto is_control = [](char c) { return (c >= '\0' && c < ' ') || c == '\x7f'; };
  if (text.empty() || !IsUtf8(text) || std::ranges::any_of(text, is_control))
    return Invalid("the ", what, " must be UTF-8 text, not empty and without control characters");
  ABX_LET(const std::string redacted, Text(text));
  if (redacted == text) return absl::OkStatus();
  return Refused("the ", what, " holds a secret or personal data, and would be stored as '",
                 redacted, "'; choose another");
}

absl::StatusOr<Json> SlotCall::Value(const Json& value, std::string_view key) {
  if (off_) return value;
  const Json named = Json::Object({{"name", key}, {"value", value}});
  ABX_LET(const RedactedJson redacted, JsonRedactor::Foreign(main_.redactor(), named));
  if (!redacted.degraded().empty()) degraded_ = redacted.degraded();
  if (redacted.json() == named.Canonical()) return value;
  redacted_ = true;
  ABX_LET(const Json parsed, Json::Parse(redacted.json(), kMaxJsonDepth + 2));
  return parsed["value"];
}

absl::StatusOr<std::string> SlotCall::Text(std::string_view text) {
  ABX_LET(const Json redacted, Value(text));
  return redacted.bytes();
}

absl::StatusOr<std::string> SlotCall::Document(std::string_view text) {
  if (off_ || IsUtf8(text)) return Text(text);
  std::string redacted = main_.redactor().Redact(text);
  redacted_ = redacted_ || redacted != text;
  return redacted;
}

std::string SlotCall::SecretIn(std::string_view bytes) const {
  if (off_) return "";
  // Chance alone puts short things that look like personal data into a large binary file.
  for (const Finding& finding : main_.redactor().Find(bytes)) {
    if (finding.label == "SECRET") return finding.rule;
  }
  return "";
}

absl::StatusOr<Admitted> SlotCall::AdmitName(std::string_view what, std::string_view text) {
  ABX_TRY(Name(what, text));
  return Admitted(text);
}

absl::StatusOr<Admitted> SlotCall::AdmitValue(const Json& value) {
  ABX_LET(Json redacted, Value(value));
  return Admitted(std::move(redacted));
}

absl::StatusOr<Admitted> SlotCall::AdmitLine(std::string_view line, const Json& record) {
  ABX_LET(const Json redacted, Value(record));
  if (redacted == record) return Admitted(line);
  return Refused(
      "it holds a secret or personal data, and a chained record cannot be redacted; to take it as "
      "it is, set privacy_filter.policy.events = \"off\"");
}

absl::StatusOr<Minted> SlotCall::Mint(std::string_view kind, const std::string& payload) const {
  const std::string owner = main_.journal().identity().did();
  ABX_LET(const Urn urn, Urn::Mint({.kind = Cat(kind), .owner = owner, .payload = payload}));
  return Minted{urn.ToString(), Sha256::Of(payload)};
}

// What a run's agent does goes into that run's record too, and so into its receipt.
std::vector<Draft> SlotCall::Drafts(Draft draft, Strings names) const {
  std::vector<Draft> drafts;
  drafts.push_back(std::move(draft));
  if (authorizer_->mandate_ && !authorizer_->mandate_->run.empty())
    drafts.emplace_back(drafts[0]).stream = authorizer_->mandate_->run;
  drafts[0].names = std::move(names);
  return drafts;
}

void SlotCall::Report(std::string_view method, absl::Time start, const absl::Status& status) const {
  constexpr Metric kCalls = {"agentbox_adapter_dispatch_total", "Calls of adapters."};
  constexpr Metric kTime = {"agentbox_adapter_duration_seconds", "How long they took."};
  Telemetry& telemetry = backends().telemetry();
  const std::string_view slot = SlotName(slot_);
  const std::string& adapter = backends().chosen(slot_);
  const bool failed = !status.ok() && !absl::IsNotFound(status);
  telemetry.Count(kCalls, {{"slot", slot},
                           {"method", method},
                           {"impl", adapter},
                           {"outcome", failed ? "error" : "success"}});
  telemetry.Time(kTime, {{"slot", slot}, {"method", method}, {"impl", adapter}},
                 absl::Now() - start);
  if (!telemetry.traces()) return;
  telemetry.Export({.name = Cat("agentbox.adapter.", slot, '.', method),
                    .start = start,
                    .run = authorizer_->mandate_ ? authorizer_->mandate_->run : "",
                    .error = failed ? absl::StatusCodeToString(status.code()) : "",
                    .attributes = Json::Object(
                        {{"agentbox.adapter.impl", adapter}, {"gen_ai.agent.id", agent()}})});
}

absl::StatusOr<SlotCall::Described> SlotCall::Describe(const Change& change, bool ended) const {
  SlotActivity activity{.slot = {Cat(SlotName(slot_))},
                        .operation = {Cat(change.operation)},
                        .scope = {view().home()},
                        .writer = {{agent()}},
                        .started = started_,
                        .redacted = redacted_};
  ABX_LET(activity.nonce.text, RandomHex(8));
  if (const std::optional<Credential>& mandate = authorizer_->party_.mandate) {
    activity.writer.principal = Reference{{mandate->signer().did()}};
    activity.mandate = Reference{{mandate->id()}};
  }
  if (!change.generated.empty()) activity.generated = change.generated;
  if (!change.used.empty()) activity.used = change.used;
  if (!degraded_.empty()) activity.degraded = degraded_;
  if (ended) {
    activity.ended = absl::Now();
    activity.result = Fixed{"stored"};
  }
  // It is named as the journal will have it, which under any policy is what the rules have seen.
  ABX_LET(const RedactedJson seen, Redacted(main_.redactor(), activity));
  ABX_LET(const Minted id, Mint("activity", seen.json()));
  activity.id = Fixed{id.urn};
  if (const std::optional<Identity>& signer = authorizer_->party_.signer) {
    ABX_LET(const std::string signature, signer->Sign(AsBytes(id.digest)));
    activity.signature = Fixed{ToHex(signature)};
  }
  ABX_LET(Draft draft, main_.Prepare(activity));
  Strings names = change.names;
  names.push_back(id.name());
  return Described{id, Drafts(std::move(draft), std::move(names))};
}

// The write stands or falls without this, so neither does it wait nor is its failure the caller's.
void SlotCall::End(const Minted& activity, const Stored& stored, const absl::Status& status) const {
  // A server that went away may have stored it all the same.
  const char* failure = absl::IsUnavailable(status) ? "unknown" : "failed";
  ActivityEnded end{
      {activity.urn}, {view().home()}, absl::Now(), {status.ok() ? "stored" : failure}};
  if (!status.ok())
    end.error.emplace(TruncateUtf8(main_.redactor().Redact(Cat(status.message())), 1024));
  Strings names = {activity.name()};
  if (Urn::Parse(stored.urn).ok()) {
    end.generated = std::vector{Entity{stored.urn}};
    names.push_back(stored.urn + ' ');
  }
  if (absl::StatusOr<Draft> draft = main_.Prepare(end); draft.ok()) {
    for (Draft& each : Drafts(*std::move(draft), std::move(names)))
      main_.Write(std::move(each), /*durable=*/false).IgnoreError();
  }
}

absl::StatusOr<Strings> SlotCall::Commit(std::string_view operation) {
  Change change{.operation = operation};
  std::vector<Draft> drafts;
  for (auto& [id, draft] : std::exchange(staged_, {})) {
    change.generated.push_back(id.entity());
    drafts.emplace_back(std::move(draft)).names = {id.name()};
  }
  ABX_LET(const Described activity, Describe(change, /*ended=*/true));
  Extend(drafts, activity.drafts);
  ABX_LET(Strings events, Call(operation, [&] {
            return authorizer_->journal().committer().Commit(std::move(drafts));
          }));
  events.resize(change.generated.size());
  return events;
}

}  // namespace agentbox
