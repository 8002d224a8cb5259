#include "telemetry/otlp.h"

#include "agentbox/version.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// The one for traces comes before the one for all signals.
std::string ExporterVariable(std::string_view name) {
  const std::string own(Trim(GetEnv(Cat("OTEL_EXPORTER_OTLP_TRACES_", name))));
  return own.empty() ? Cat(Trim(GetEnv(Cat("OTEL_EXPORTER_OTLP_", name)))) : own;
}

// As in "key=value,other=a%20b".
Pairs PairsIn(std::string_view list) {
  Pairs pairs;
  for (const std::string_view item : Fields(list, ',')) {
    if (const size_t equals = item.find('='); equals != std::string_view::npos)
      pairs.emplace_back(Trim(item.substr(0, equals)),
                         PercentDecode(Trim(item.substr(equals + 1))));
  }
  return pairs;
}

std::string StandardEndpoint() {
  if (const std::string own(Trim(GetEnv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))); !own.empty())
    return own;
  const std::string base(Trim(GetEnv("OTEL_EXPORTER_OTLP_ENDPOINT")));
  return base.empty() ? "" : Cat(base, base.ends_with('/') ? "" : "/", "v1/traces");
}

Json AnyValue(const Json& value) {
  if (value.count()) return Json::Object({{"intValue", value.Canonical()}});
  if (!value.is_array()) return Json::Object({{"stringValue", value.str()}});
  Json::Array values;
  for (const Json& item : value.items()) values.push_back(AnyValue(item));
  return Json::Object({{"arrayValue", Json::Object({{"values", values}})}});
}

void AppendVarint(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// The members that we write, with the numbers that OTLP's schema gives them.
std::string ToProtobuf(const Json& message, std::string_view parent) {
  static const std::map<std::string_view, uint64_t> numbers = {{"resourceSpans", 1},
                                                               {"resource", 1},
                                                               {"scopeSpans", 2},
                                                               {"scope", 1},
                                                               {"spans", 2},
                                                               {"traceId", 1},
                                                               {"spanId", 2},
                                                               {"parentSpanId", 4},
                                                               {"name", 5},
                                                               {"kind", 6},
                                                               {"startTimeUnixNano", 7},
                                                               {"endTimeUnixNano", 8},
                                                               {"attributes", 9},
                                                               {"status", 15},
                                                               {"code", 3},
                                                               {"key", 1},
                                                               {"value", 2},
                                                               {"stringValue", 1},
                                                               {"intValue", 3},
                                                               {"arrayValue", 5},
                                                               {"values", 1}};
  std::string out;
  for (const auto& [key, member] : message.members()) {
    // Each of these two has one member, which is its first.
    const uint64_t field = (parent == "resource" || parent == "scope" ? 1 : numbers.at(key)) << 3;
    for (const Json& value : member.is_array() ? member.items() : Json::Array{member}) {
      const uint64_t number = value.count().value_or(ParseUint(value.str()).value_or(0));
      if (key.ends_with("UnixNano")) {
        AppendVarint(out, field | 1);
        for (int shift = 0; shift < 64; shift += 8) out += static_cast<char>(number >> shift);
      } else if (value.count() || key == "intValue") {
        AppendVarint(out, field);
        AppendVarint(out, number);
      } else {
        std::string bytes = value.is_object() ? ToProtobuf(value, key) : value.bytes();
        if (key.ends_with("Id")) bytes = FromHex(bytes).value_or("");
        AppendVarint(out, field | 2);
        AppendVarint(out, bytes.size());
        out += bytes;
      }
    }
  }
  return out;
}

}  // namespace

Json OtlpAttributes(const Json& members) {
  Json::Array list;
  for (const auto& [key, value] : members.members()) {
    if (!value.is_null()) list.push_back(Json::Object({{"key", key}, {"value", AnyValue(value)}}));
  }
  return list;
}

absl::StatusOr<OtlpSettings> OtlpSettings::Read(std::string_view endpoint) {
  OtlpSettings settings;
  const std::string standard = StandardEndpoint();
  const std::string exporters = Lower(GetEnv("OTEL_TRACES_EXPORTER"));
  endpoint = Trim(endpoint);
  if ((endpoint.empty() && standard.empty()) ||
      Lower(Trim(GetEnv("OTEL_SDK_DISABLED"))) == "true" ||
      (!Trim(exporters).empty() && !Contains(exporters, "otlp")))
    return settings;
  absl::StatusOr<Url> url = Url::Parse(endpoint.empty() ? standard : endpoint);
  ABX_TRY(Explain("the OTLP endpoint", url.status()));
  if (!endpoint.empty() && url->path == "/") url->path = "/v1/traces";
  settings.resource = Json::Object({{"service.name", "agentbox"}, {"service.version", Version()}});
  for (const auto& [key, value] : PairsIn(GetEnv("OTEL_RESOURCE_ATTRIBUTES")))
    settings.resource.Set(key, value);
  if (const std::string name = GetEnv("OTEL_SERVICE_NAME"); !name.empty())
    settings.resource.Set("service.name", name);
  if (const uint64_t wait = ParseUint(ExporterVariable("TIMEOUT")).value_or(0); wait > 0)
    settings.timeout = absl::Milliseconds(wait);
  settings.url = *url;
  // The rest is meant for the collector that the variables name, and may hold its key.
  if (const Url named = Url::Parse(standard).value_or(*url);
      named.authority.host != url->authority.host || named.port() != url->port())
    return settings;
  const std::string protocol = Lower(ExporterVariable("PROTOCOL"));
  settings.protobuf = protocol == "http/protobuf" || (protocol.empty() && endpoint.empty());
  if (!protocol.empty() && !settings.protobuf && protocol != "http/json") {
    return Invalid("OTEL_EXPORTER_OTLP_PROTOCOL is ", protocol,
                   "; use http/protobuf or http/json, usually on port 4318");
  }
  settings.headers = PairsIn(ExporterVariable("HEADERS"));
  for (const auto& [name, value] : settings.headers) {
    if (!IsWord(name, "-_.") || std::ranges::any_of(value, [](char c) { return c < ' '; }))
      return Invalid("each of OTEL_EXPORTER_OTLP_HEADERS must be a name and one line of ASCII");
  }
  return settings;
}

std::unique_ptr<Poster> OtlpSettings::NewPoster() const {
  if (!url) return nullptr;
  const auto pack = [self = *this](Json::Array spans) {
    const Json scope = Json::Object(
        {{"scope", Json::Object({{"name", "agentbox"}})}, {"spans", std::move(spans)}});
    const Json batch =
        Json::Object({{"resource", Json::Object({{"attributes", OtlpAttributes(self.resource)}})},
                      {"scopeSpans", Json::Array{scope}}});
    const Json all = Json::Object({{"resourceSpans", Json::Array{batch}}});
    Poster::Request request{.body = self.protobuf ? ToProtobuf(all, "") : all.Canonical(),
                            .fields = self.headers,
                            .timeout = self.timeout};
    if (self.protobuf) request.content_type = "application/x-protobuf";
    return request;
  };
  return std::make_unique<Poster>(*url, pack);
}

}  // namespace agentbox
