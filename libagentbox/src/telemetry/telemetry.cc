#include "telemetry/telemetry.h"

#include <unistd.h>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "telemetry/otlp.h"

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

}  // namespace

absl::StatusOr<std::shared_ptr<Telemetry>> Telemetry::Create(bool metrics,
                                                             std::string_view endpoint) {
  absl::StatusOr<OtlpSettings> settings = OtlpSettings::Read(endpoint);
  std::string problem;
  // The standard variables may be meant for other programs, and must not keep this one from work.
  if (!settings.ok() && !Trim(endpoint).empty()) return settings.status();
  if (!settings.ok()) problem = Cat("no spans are sent: ", settings.status().message());
  std::unique_ptr<Poster> collector = settings.ok() ? settings->NewPoster() : nullptr;
  // A forked child must not wait for its parent's thread.
  return std::shared_ptr<Telemetry>(new Telemetry(metrics, std::move(collector), problem),
                                    [owner = getpid()](Telemetry* telemetry) {
                                      if (getpid() == owner) delete telemetry;
                                    });
}

Telemetry::Telemetry(bool metrics, std::unique_ptr<Poster> collector, std::string problem)
    : metrics_(metrics), collector_(std::move(collector)), problem_(std::move(problem)) {}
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
       {"kind", span.is_client ? 3 : 1},
       {"startTimeUnixNano", Cat(absl::ToUnixNanos(span.start))},
       {"endTimeUnixNano", Cat(absl::ToUnixNanos(span.end))},
       {"attributes", OtlpAttributes(Json(span.attributes).Set("error.type", OrNull(span.error)))},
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
