#include "telemetry/telemetry.h"

#include <thread>

#include "net/socket.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

constexpr Metric kThings = {"things_total", "Things."};
constexpr Metric kWaits = {"wait_seconds", "Waits."};

TEST_CASE("counters add up across threads, and no label can start a line") {
  const auto telemetry = Ok(Telemetry::Create(/*metrics=*/true, ""));
  const auto count = [&telemetry] {
    for (int i = 0; i < 1000; ++i) telemetry->Count(kThings, {{"kind", "a"}}, 2);
  };
  std::thread other(count);
  count();
  other.join();
  telemetry->Count(kThings, {{"kind", "\"\\\n"}, {"by", ""}});
  CHECK(telemetry->Exposition() == R"(# HELP things_total Things.
# TYPE things_total counter
things_total{kind="\"\\\n",by=""} 1
things_total{kind="a"} 4000
)");
}

TEST_CASE("a histogram's buckets are cumulative and include their bound") {
  const auto telemetry = Ok(Telemetry::Create(/*metrics=*/true, ""));
  for (const int milliseconds : {500, 750, 1000000})
    telemetry->Time(kWaits, {{"on", "a"}}, absl::Milliseconds(milliseconds));
  const std::string text = telemetry->Exposition();
  CAPTURE(text);
  for (const char* line : {R"(_bucket{on="a",le="0.25"} 0)", R"(_bucket{on="a",le="0.5"} 1)",
                           R"(_bucket{on="a",le="600"} 2)", R"(_bucket{on="a",le="+Inf"} 3)",
                           R"(_sum{on="a"} 1001.25)", R"(_count{on="a"} 3)", " histogram"})
    CHECK(Contains(text, Cat("wait_seconds", line, '\n')));
}

TEST_CASE("telemetry that is off keeps nothing, and a bad endpoint is an error") {
  const auto telemetry = Ok(Telemetry::Create(/*metrics=*/false, " "));
  telemetry->Count(kThings, {{"kind", "a"}});
  telemetry->Time(kWaits, {{"on", "a"}}, absl::Seconds(1));
  CHECK(telemetry->Exposition().empty());
  CHECK_FALSE(telemetry->traces());
  Fails(Telemetry::Create(/*metrics=*/false, "http://"), "the OTLP endpoint");
}

TEST_CASE("the spans of one run reach the collector as one trace") {
  const UniqueFd listener = Ok(Listen(Endpoint::Loopback(0)));
  const std::string address =
      LocalEndpoint(listener.get()).value_or(Endpoint::Loopback(0)).ToString();
  const auto telemetry = Ok(Telemetry::Create(/*metrics=*/false, "http://" + address));
  const auto deliver = [&](const TraceSpan& span) {
    telemetry->Export(span);
    const Deadline deadline = Deadline::After(absl::Minutes(1));
    Ok(deadline.Await(listener.get(), POLLIN));
    const UniqueFd link = Accept(listener.get());
    std::string request;
    while (!request.ends_with("}]}]}]}")) Ok(Receive(link.get(), request, deadline));
    CHECK(request.starts_with("POST /v1/traces "));
    const Json body = Ok(Json::Parse(request.substr(request.find("\r\n\r\n"))));
    return body["resourceSpans"].items().at(0)["scopeSpans"].items().at(0)["spans"].items().at(0);
  };
  const Json child = deliver({.name = "call",
                              .start = absl::FromUnixSeconds(7),
                              .run = "one",
                              .error = "refused",
                              .attributes = Json::Object({{"n", 3}, {"unknown", Json()}})});
  const Json root = deliver({.name = "run", .run = "one", .is_run = true});
  CHECK(child["traceId"] == root["traceId"]);
  CHECK(child["parentSpanId"].str().size() == 16);
  CHECK(child["parentSpanId"] == root["spanId"]);
  CHECK(root["parentSpanId"].is_null());
  CHECK(child["startTimeUnixNano"].str() == "7000000000");
  CHECK(child["status"].Canonical() == R"({"code":2})");
  CHECK(child["attributes"].Canonical() ==
        R"([{"key":"error.type","value":{"stringValue":"refused"}},)"
        R"({"key":"n","value":{"intValue":"3"}}])");
  CHECK(deliver({.name = "run", .run = "two", .is_run = true})["traceId"] != root["traceId"]);
}

}  // namespace
}  // namespace agentbox
