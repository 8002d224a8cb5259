#include "telemetry/telemetry.h"

#include <unistd.h>

#include <absl/time/clock.h>

#include "agentbox/version.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "net/poster.h"

namespace agentbox {
namespace {

std::string Spelled(Labels labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    Append(text, text.empty() ? "" : ",", name, "=\"",
           ReplaceAll(ReplaceAll(ReplaceAll(value, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n"), '"');
  }
  return text;
}

Json Attributes(const Json& members) {
  Json::Array list;
  for (const auto& [key, value] : members.members()) {
    if (value.is_null()) continue;
    const Json typed = value.count() ? Json::Object({{"intValue", value.Canonical()}})
                                     : Json::Object({{"stringValue", value.str()}});
    list.push_back(Json::Object({{"key", key}, {"value", typed}}));
  }
  return list;
}

std::pair<std::string, Json> PackSpans(Json::Array spans) {
  const Json service = Json::Object({{"service.name", "agentbox"}, {"service.version", Version()}});
  const Json scope =
      Json::Object({{"scope", Json::Object({{"name", "agentbox"}})}, {"spans", std::move(spans)}});
  const Json resource =
      Json::Object({{"resource", Json::Object({{"attributes", Attributes(service)}})},
                    {"scopeSpans", Json::Array{scope}}});
  return {"", Json::Object({{"resourceSpans", Json::Array{resource}}})};
}

}  // namespace

absl::StatusOr<std::shared_ptr<Telemetry>> Telemetry::Create(bool metrics,
                                                             std::string_view endpoint) {
  std::unique_ptr<Poster> collector;
  if (!Trim(endpoint).empty()) {
    absl::StatusOr<Url> url = Url::Parse(Trim(endpoint));
    ABX_TRY(Explain("the OTLP endpoint", url.status()));
    if (url->path == "/") url->path = "/v1/traces";
    collector = std::make_unique<Poster>(*std::move(url), PackSpans);
  }
  // A forked child must not wait for its parent's thread.
  return std::shared_ptr<Telemetry>(new Telemetry(metrics, std::move(collector)),
                                    [owner = getpid()](Telemetry* telemetry) {
                                      if (getpid() == owner) delete telemetry;
                                    });
}

Telemetry::Telemetry(bool metrics, std::unique_ptr<Poster> collector)
    : metrics_(metrics), collector_(std::move(collector)) {}
Telemetry::~Telemetry() = default;

void Telemetry::Count(const Metric& metric, Labels labels, uint64_t amount) {
  if (!metrics_) return;
  const std::string key = Spelled(labels);
  const std::lock_guard lock(mutex_);
  families_.try_emplace(metric.name, Family{.help = metric.help}).first->second.series[key].count +=
      amount;
}

void Telemetry::Time(const Metric& metric, Labels labels, absl::Duration taken) {
  if (!metrics_) return;
  const std::string key = Spelled(labels);
  const double seconds = absl::ToDoubleSeconds(taken);
  const std::lock_guard lock(mutex_);
  Series& series = families_.try_emplace(metric.name, Family{.help = metric.help, .timed = true})
                       .first->second.series[key];
  ++series.count;
  series.sum += seconds;
  for (size_t i = 0; i < kBounds.size(); ++i) series.buckets[i] += seconds <= kBounds[i] ? 1U : 0U;
}

void Telemetry::Export(const TraceSpan& span) {
  if (!collector_) return;
  const std::string random = ToHex(RandomBytes(24).value_or(std::string(24, 'x')));
  const std::string ids = span.run.empty() ? random : Sha256Hex(span.run);
  const std::string root = ids.substr(32, 16);
  Json record = Json::Object(
      {{"traceId", ids.substr(0, 32)},
       {"spanId", span.is_run ? root : random.substr(32)},
       {"name", span.name},
       {"kind", 1},
       {"startTimeUnixNano", Cat(absl::ToUnixNanos(span.start))},
       {"endTimeUnixNano", Cat(absl::ToUnixNanos(absl::Now()))},
       {"attributes", Attributes(Json(span.attributes).Set("error.type", OrNull(span.error)))},
       {"status", Json::Object({{"code", span.error.empty() ? 0 : 2}})}});
  if (!span.run.empty() && !span.is_run) record.Set("parentSpanId", root);
  collector_->Post(std::move(record));
}

std::string Telemetry::Exposition() const {
  std::string text;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, family] : families_) {
    Append(text, "# HELP ", name, ' ', family.help, "\n# TYPE ", name,
           family.timed ? " histogram\n" : " counter\n");
    for (const auto& [labels, series] : family.series) {
      for (size_t i = 0; family.timed && i <= kBounds.size(); ++i) {
        const bool last = i == kBounds.size();
        Append(text, name, "_bucket{", labels, ",le=\"",
               last ? "+Inf" : Json(kBounds[i]).Canonical(), "\"} ",
               last ? series.count : series.buckets[i], '\n');
      }
      if (family.timed)
        Append(text, name, "_sum{", labels, "} ", Json(series.sum).Canonical(), '\n');
      Append(text, name, family.timed ? "_count{" : "{", labels, "} ", series.count, '\n');
    }
  }
  return text;
}

}  // namespace agentbox
