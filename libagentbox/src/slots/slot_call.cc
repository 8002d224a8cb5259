// What happens to a call once it has been let through.

#include "agentbox/urn.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "privacy/json_redactor.h"
#include "slots/authorizer.h"
#include "telemetry/telemetry.h"

namespace agentbox {

Json Entity(std::string_view id, std::initializer_list<Json::Member> facts) {
  return Json::Object(facts).Set("@id", id).Set("@type", "prov:Entity");
}

Json RecordContext() {
  const Json time = Json::Object({{"@type", "http://www.w3.org/2001/XMLSchema#dateTime"}});
  return Json::Object({{"@vocab", kVocabulary},
                       {"prov", "http://www.w3.org/ns/prov#"},
                       {"prov:startedAtTime", time},
                       {"prov:endedAtTime", time}});
}

SlotCall::SlotCall(const SlotAuthorizer& authorizer, Slot slot, Redactor redactor)
    : authorizer_(&authorizer),
      slot_(slot),
      redactor_(std::move(redactor)),
      off_(authorizer.backends_->policy(slot) == PrivacyFilter::Policy::kOff),
      started_(absl::Now()) {}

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
  ABX_ASSIGN_OR_RETURN(const std::string redacted, Text(text));
  if (redacted == text) return absl::OkStatus();
  return Refused("the ", what, " holds a secret or personal data, and would be stored as '",
                 redacted, "'; choose another");
}

absl::StatusOr<Json> SlotCall::Value(const Json& value, std::string_view key) {
  if (off_) return value;
  const Json named = Json::Object({{"name", key}, {"value", value}});
  ABX_ASSIGN_OR_RETURN(const RedactedJson redacted, JsonRedactor::Foreign(redactor_, named));
  if (!redacted.degraded().empty()) degraded_ = redacted.degraded();
  if (redacted.json() == named.Canonical()) return value;
  redacted_ = true;
  ABX_ASSIGN_OR_RETURN(const Json parsed, Json::Parse(redacted.json(), kMaxJsonDepth + 2));
  return parsed["value"];
}

absl::StatusOr<std::string> SlotCall::Text(std::string_view text) {
  ABX_ASSIGN_OR_RETURN(const Json redacted, Value(text));
  return redacted.bytes();
}

absl::StatusOr<std::string> SlotCall::Document(std::string_view text) {
  if (off_ || IsUtf8(text)) return Text(text);
  std::string redacted = redactor_.Redact(text);
  redacted_ = redacted_ || redacted != text;
  return redacted;
}

std::string SlotCall::SecretIn(std::string_view bytes) const {
  if (off_) return "";
  // Chance alone puts short things that look like personal data into a large binary file.
  for (const Finding& finding : redactor_.Find(bytes)) {
    if (finding.label == "SECRET") return finding.rule;
  }
  return "";
}

absl::StatusOr<Minted> SlotCall::Mint(std::string_view kind, const Json& payload) const {
  const std::string text = payload.Canonical();
  const std::string owner = authorizer_->journal().identity().did();
  ABX_ASSIGN_OR_RETURN(const Urn urn,
                       Urn::Mint({.kind = Cat(kind), .owner = owner, .payload = text}));
  return Minted{urn.ToString(), Sha256::Of(text)};
}

// What a run's agent does goes into that run's record too, and so into its receipt.
std::vector<Draft> SlotCall::Drafts(std::string_view kind, const RedactedJson& data,
                                    std::vector<std::string> names) const {
  std::vector<Draft> drafts = {
      {.stream = Cat(kMainStream), .kind = Cat(kind), .data = data, .names = std::move(names)}};
  if (authorizer_->mandate_ && !authorizer_->mandate_->run.empty())
    drafts.push_back({.stream = authorizer_->mandate_->run, .kind = Cat(kind), .data = data});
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

absl::StatusOr<SlotCall::Activity> SlotCall::Describe(const Change& change, bool ended) const {
  ABX_ASSIGN_OR_RETURN(const std::string nonce, RandomHex(8));
  Json agent = Json::Object({{"@id", authorizer_->agent_}});
  Json activity = Json::Object({{"@context", RecordContext()},
                                {"@type", "prov:Activity"},
                                {"prov:startedAtTime", FormatTimestamp(started_)},
                                {"slot", SlotName(slot_)},
                                {"operation", change.operation},
                                {"redacted", redacted_},
                                {"nonce", nonce}});
  if (const std::optional<Credential>& mandate = authorizer_->party_.mandate) {
    agent.Set("prov:actedOnBehalfOf", Json::Object({{"@id", mandate->signer().did()}}));
    activity.Set("mandate", Json::Object({{"@id", mandate->id()}}));
  }
  activity.Set("prov:wasAssociatedWith", agent);
  if (!change.generated.empty()) activity.Set("prov:generated", change.generated);
  if (!change.used.empty()) activity.Set("prov:used", change.used);
  if (!degraded_.empty()) activity.Set("degraded", degraded_);
  if (ended) activity.Set("prov:endedAtTime", FormatTimestamp(absl::Now())).Set("result", "stored");
  // Under any policy, the journal gets only what the rules have seen.
  ABX_ASSIGN_OR_RETURN(const RedactedJson seen, JsonRedactor::Own(redactor_, activity));
  ABX_ASSIGN_OR_RETURN(activity, Json::Parse(seen.json()));
  activity.Set("scope", view().home());
  ABX_ASSIGN_OR_RETURN(Minted id, Mint("activity", activity));
  if (const std::optional<Identity>& signer = authorizer_->party_.signer) {
    ABX_ASSIGN_OR_RETURN(const std::string signature, signer->Sign(AsBytes(id.digest)));
    activity.Set("signature", ToHex(signature));
  }
  std::vector<std::string> names = change.names;
  names.push_back(id.name());
  return Activity{id, Drafts("activity", JsonRedactor::Verbatim(activity.Set("@id", id.urn)),
                             std::move(names))};
}

absl::Status SlotCall::Write(const Change& change,
                             const std::function<absl::Status(Stored&)>& store) {
  ABX_ASSIGN_OR_RETURN(const Activity activity, Describe(change, /*ended=*/false));
  Committer& committer = authorizer_->journal().committer();
  ABX_RETURN_IF_ERROR(committer.Commit(activity.drafts).status());
  Stored stored{.activity = activity.drafts[0].data.json()};
  const absl::Status status = Call(change.operation, [&] { return store(stored); });

  // A server that went away may have stored it all the same.
  const char* failure = absl::IsUnavailable(status) ? "unknown" : "failed";
  Json end = Json::Object({{"@id", activity.id.urn},
                           {"scope", view().home()},
                           {"prov:endedAtTime", FormatTimestamp(absl::Now())},
                           {"result", status.ok() ? "stored" : failure}});
  if (!status.ok()) end.Set("error", TruncateUtf8(redactor_.Redact(Cat(status.message())), 1024));
  std::vector<std::string> names = {activity.id.name()};
  if (Urn::Parse(stored.urn).ok()) {
    end.Set("prov:generated", Json::Array{Entity(stored.urn)});
    names.push_back(stored.urn + ' ');
  }
  // The write stands or falls without this, so neither does it wait nor is its failure the
  // caller's.
  if (const absl::StatusOr<RedactedJson> data = JsonRedactor::Own(redactor_, end); data.ok()) {
    for (Draft& draft : Drafts("activity.end", *data, std::move(names)))
      committer.Queue(std::move(draft)).IgnoreError();
  }
  return status;
}

absl::StatusOr<std::vector<std::string>> SlotCall::Journal(
    std::string_view operation, std::string_view kind,
    std::vector<std::pair<Minted, Json>> records) {
  Change change{.operation = operation};
  std::vector<Draft> drafts;
  for (auto& [id, data] : records) {
    change.generated.push_back(Entity(id.urn));
    drafts.push_back({.stream = Cat(kMainStream),
                      .kind = Cat(kind),
                      .data = JsonRedactor::Verbatim(data.Set("id", id.urn)),
                      .source = Source::kClaimed,
                      .names = {id.name()}});
  }
  ABX_ASSIGN_OR_RETURN(const Activity activity, Describe(change, /*ended=*/true));
  const size_t count = drafts.size();
  drafts.insert(drafts.end(), activity.drafts.begin(), activity.drafts.end());
  ABX_ASSIGN_OR_RETURN(std::vector<std::string> events, Call(operation, [&] {
                         return authorizer_->journal().committer().Commit(std::move(drafts));
                       }));
  events.resize(count);
  return events;
}

}  // namespace agentbox
