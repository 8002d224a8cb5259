#include "run/recorder.h"

#include <bit>

#include "agentbox/text.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/unicode.h"
#include "credential/mandate.h"
#include "journal/event.h"
#include "journal/journal_impl.h"
#include "net/host.h"
#include "privacy/json_redactor.h"

namespace agentbox {
namespace {

constexpr size_t kMaxListedHosts = 200;
constexpr std::string_view kOtherHosts = "(others)";
constexpr size_t kMaxHostBytes = 255;
constexpr size_t kMaxRecordedCommandBytes = 4096;

// A repeat is recorded when its count reaches a power of two, so a flood costs a few events.
bool WorthRecording(uint64_t count) { return std::has_single_bit(count); }

std::string AllowPattern(const std::string& host, uint16_t port, std::string_view reason) {
  const absl::StatusOr<Hostname> name = Hostname::Parse(host);
  if (!name.ok() || (reason != "not_allowed" && reason != "unknown_protocol")) return "";
  const bool usual = reason == "not_allowed" && (port == 0 || port == 80 || port == 443);
  return usual ? name->str() : Cat(name->str(), ':', port);
}

std::string Shorten(const std::string& text, size_t max_bytes) {
  return text.size() <= max_bytes ? text : Cat(TruncateUtf8(text, max_bytes), "...");
}

}  // namespace

std::string CommandLine(const Redactor& redactor, const std::vector<std::string>& argv,
                        size_t max_bytes) {
  // Each word is redacted before quoting can change it, too.
  std::vector<std::string> words;
  for (const std::string& word : argv) words.push_back(QuoteForShell(redactor.Redact(word)));
  return Shorten(redactor.Redact(Join(words, " ")), max_bytes);
}

Json SealEntry(const std::string& run, std::string_view summary) {
  return Json::Object({{"run", run}, {"summary_sha256", ToHex(AsBytes(Sha256::Of(summary)))}});
}

Recorder::Recorder(Journal journal, std::string id, Redactor redactor, RunObserver observer)
    : journal_(std::move(journal)),
      id_(std::move(id)),
      redactor_(std::move(redactor)),
      observer_(std::move(observer)) {}

absl::Status Recorder::Commit(std::string_view kind, const RedactedJson& data, const Json& entry,
                              std::vector<Draft> more) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson listed, JsonRedactor::Own(Redactor(), entry));
  more.insert(more.begin(),
              {{.stream = id_, .kind = Cat(kind), .data = data},
               {.stream = Cat(kMainStream), .kind = Cat("run.", kind), .data = listed}});
  return JournalAccess::Of(journal_).committer().Commit(std::move(more)).status();
}

absl::Status Recorder::Start(const Json& summary, const std::optional<Actor>& agent) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson data, JsonRedactor::Own(redactor_, summary));
  std::vector<Draft> more;
  if (agent) {
    // It is signed, and holds only keys and words of ours.
    ABX_ASSIGN_OR_RETURN(const Json mandate, Json::Parse(agent->mandate.json()));
    more.push_back(
        {.stream = id_, .kind = Cat(kIssuedKind), .data = JsonRedactor::Verbatim(mandate)});
    more.push_back(more[0]);
    more[1].stream = kMainStream;
    more[1].names = {JournalName(agent->mandate)};
  }
  return Commit("start", data, Json::Object({{"run", id_}, {"kind", summary["kind"]}}),
                std::move(more));
}

absl::StatusOr<Json> Recorder::Seal(const Json& summary) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson data, JsonRedactor::Own(redactor_, summary));
  ABX_RETURN_IF_ERROR(Commit(kSealKind, data, SealEntry(id_, data.json())));
  return Json::Parse(data.json());
}

absl::Status Recorder::Append(std::string_view kind, const Json& data, Source source) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson redacted, JsonRedactor::Own(redactor_, data));
  return journal_.Append(id_, kind, redacted, source).status();
}

absl::Status Recorder::AppendForeign(std::string_view kind, const Json& data, Source source) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson redacted, JsonRedactor::Foreign(redactor_, data));
  return journal_.Append(id_, kind, redacted, source).status();
}

absl::Status Recorder::Queue(std::string_view kind, const Json& data, Source source) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson redacted, JsonRedactor::Own(redactor_, data));
  return journal_.Queue(id_, kind, redacted, source);
}

std::string Recorder::Excerpt(std::string_view text, size_t max_bytes) const {
  return Shorten(redactor_.Redact(text), max_bytes);
}

absl::Status Recorder::OnDecision(const EgressDecision& decision) {
  EgressDecision shown = decision;
  shown.host = Excerpt(decision.host, kMaxHostBytes);
  Json data = Json::Object({{"host", shown.host}, {"port", decision.port}, {"via", decision.via}});
  if (!decision.reason.empty()) data.Set("reason", decision.reason);
  if (!decision.allowed)
    return RecordDenial(shown, data.Set("detail", Excerpt(decision.detail, 1024)));
  ABX_RETURN_IF_ERROR(Append("egress.allowed", data));
  const std::lock_guard lock(tally_mutex_);
  const std::pair key(shown.host, decision.port);
  const bool listed = allowed_.size() < kMaxListedHosts || allowed_.contains(key);
  ++allowed_[listed ? key : std::pair(Cat(kOtherHosts), uint16_t{0})].connections;
  return absl::OkStatus();
}

absl::Status Recorder::RecordDenial(const EgressDecision& decision, const Json& data) {
  std::unique_lock lock(tally_mutex_);
  std::tuple key(decision.host, decision.port, decision.reason);
  if (denied_.size() >= kMaxListedHosts && !denied_.contains(key))
    key = {Cat(kOtherHosts), 0, "not_listed"};
  const uint64_t count = ++denied_[key];
  lock.unlock();
  if (WorthRecording(count))
    ABX_RETURN_IF_ERROR(Append("egress.denied", Json(data).Set("count", count)));
  if (count > 1) return absl::OkStatus();
  return Tell(
      Progress::Kind::kDenied,
      Cat(decision.host, decision.port == 0 ? "" : Cat(':', decision.port), ": ", decision.detail));
}

absl::Status Recorder::OnTraffic(const EgressTraffic& traffic) {
  {
    const std::lock_guard lock(tally_mutex_);
    auto use = allowed_.find({Excerpt(traffic.host, kMaxHostBytes), traffic.port});
    if (use == allowed_.end()) use = allowed_.try_emplace({Cat(kOtherHosts), 0}).first;
    use->second.sent += traffic.sent;
    use->second.received += traffic.received;
  }
  return Queue("egress.closed", Json::Object({{"host", traffic.host},
                                              {"port", traffic.port},
                                              {"sent", traffic.sent},
                                              {"received", traffic.received}}));
}

absl::Status Recorder::OnActivity(const Activity& activity) {
  if (activity.kind == Activity::Kind::kExec) {
    return Queue("exec", Json::Object({{"program", activity.target},
                                       {"command", CommandLine(redactor_, activity.argv,
                                                               kMaxRecordedCommandBytes)}}));
  }
  std::unique_lock lock(tally_mutex_);
  const bool listed = attempts_.size() < kMaxListedHosts || attempts_.contains(activity.target);
  const uint64_t count = ++attempts_[listed ? activity.target : Cat(kOtherHosts)];
  lock.unlock();
  return WorthRecording(count)
             ? Queue("connect", Json::Object({{"to", activity.target}, {"count", count}}))
             : absl::OkStatus();
}

bool Recorder::Approve(std::string_view host, uint16_t port,
                       const std::function<bool()>& otherwise) {
  const std::lock_guard lock(approval_mutex_);
  const std::pair key(std::string(host), port);
  if (!approvals_.contains(key)) {
    const bool approved = can_approve() ? observer_.approve(host, port) : otherwise();
    const Json data = Json::Object({{"host", host}, {"port", port}, {"approved", approved}});
    approvals_[key] = Append("approval", data).ok() && approved;
  }
  return approvals_[key];
}

void Recorder::ReportHosts(RunResult& result) {
  const std::lock_guard lock(tally_mutex_);
  for (const auto& [key, use] : allowed_) {
    result.allowed.push_back({key.first, key.second, use.connections, use.sent, use.received});
  }
  for (const auto& [key, count] : denied_) {
    const auto& [host, port, reason] = key;
    result.denied.push_back({host, port, reason, count, AllowPattern(host, port, reason)});
  }
}

absl::Status Recorder::Tell(Progress::Kind kind, std::string_view text) {
  if (!observer_.on_progress) return absl::OkStatus();
  const Progress progress{.kind = kind, .text = redactor_.Redact(text)};
  const std::lock_guard lock(observer_mutex_);
  return CallHost(observer_.on_progress, progress);
}

absl::Status Recorder::ShowOutput(Channel channel, std::string_view text) {
  if (text.empty()) return absl::OkStatus();
  const std::lock_guard lock(observer_mutex_);
  return CallHost(observer_.on_output, channel, text);
}

absl::Status Recorder::DeliverEvents() {
  if (!observer_.on_event) return absl::OkStatus();
  const std::lock_guard lock(observer_mutex_);
  return journal_.Read(id_, delivered_, [this](const Event& event) {
    ++delivered_;
    observer_.on_event(event);
    return true;
  });
}

}  // namespace agentbox
