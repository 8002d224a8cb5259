#pragma once

// Metrics for Prometheus, and spans for an OTLP collector. Neither holds any content.

#include <mutex>

#include <absl/time/time.h>

#include "base/json.h"

namespace agentbox {

class Poster;

struct Metric {
  std::string_view name;
  std::string_view help;
};

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

struct TraceSpan {
  std::string name;
  absl::Time start;
  std::string run = {};  // Spans of one run share a trace, whose root is the run's own.
  bool is_run = false;
  std::string error = {};  // Its type; empty if there was none.
  Json attributes = {};    // Strings, lists of them, and whole numbers. A null is left out.
  absl::Time end = absl::Now();
  bool is_client = false;  // It is a call to a server.
};

// Safe on any thread. What is not switched on costs nothing.
class Telemetry {
 public:
  // An `endpoint` is as for OtlpSettings::Read.
  static absl::StatusOr<std::shared_ptr<Telemetry>> Create(bool metrics, std::string_view endpoint);
  Telemetry(bool metrics, std::unique_ptr<Poster> collector, std::string problem = {});
  ~Telemetry();

  bool metrics() const { return metrics_; }
  bool traces() const { return collector_ != nullptr; }
  // Why no spans are sent although the environment asks for them; otherwise empty.
  const std::string& problem() const { return problem_; }

  void Count(const Metric& metric, Labels labels, uint64_t amount = 1);
  void Time(const Metric& metric, Labels labels, absl::Duration taken);
  void Export(const TraceSpan& span);

  // In Prometheus's text format.
  std::string Exposition() const;

 private:
  static constexpr std::array kBounds = {0.001, 0.005, 0.01, 0.025, 0.05, 0.1,  0.25,
                                         0.5,   1.0,   2.5,  5.0,   10.0, 60.0, 600.0};
  struct Series {
    uint64_t count = 0;
    double sum = 0;
    std::array<uint64_t, kBounds.size()> buckets{};
  };
  struct Family {
    std::string_view help;
    bool timed = false;
    std::map<std::string, Series> series;
  };

  bool metrics_;
  std::unique_ptr<Poster> collector_;
  std::string problem_;
  mutable std::mutex mutex_;
  std::map<std::string_view, Family> families_;
};

}  // namespace agentbox
