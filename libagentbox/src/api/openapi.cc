// The routes' descriptions, as an OpenAPI document.

#include "agentbox/server.h"
#include "agentbox/version.h"
#include "api/app.h"
#include "base/shape.h"

namespace agentbox {
namespace {

Json Content(std::string_view spec) {
  if (Consume(spec, "=")) return Json::Object({{Cat(spec), Json::Object()}});
  const Json schema = spec == "[]" ? Json::Object({{"type", "array"}}) : SchemaOf(spec);
  return Json::Object({{"application/json", Json::Object({{"schema", schema}})}});
}

Json Operation(const Route& route) {
  Json::Array parameters;
  const auto add = [&parameters](const ShapeMember& member, const char* place) {
    parameters.push_back(Json::Object({{"name", member.name},
                                       {"in", place},
                                       {"required", !member.optional},
                                       {"schema", member.Schema()}}));
  };
  for (const std::string_view part : Split(route.path, '{')) {
    if (Contains(part, "}")) add({Cat(part.substr(0, part.find('}'))), false, 's'}, "path");
  }
  for (const ShapeMember& member : MembersIn(route.has_body() ? "" : route.takes))
    add(member, "query");
  Json good = Json::Object({{"description", route.summary}});
  if (!route.gives.empty()) good.Set("content", Content(route.gives));
  const Json bad =
      Json::Object({{"description", "A problem"}, {"content", Content("error?:s message?:s")}});
  Json operation =
      Json::Object({{"summary", route.summary},
                    {"x-needs", route.needs},
                    {"parameters", parameters},
                    {"responses", Json::Object({{Cat(route.status), good}, {"default", bad}})}});
  if (route.needs == "public") operation.Set("security", Json::Array());
  if (route.has_body())
    operation.Set("requestBody", Json::Object({{"content", Content(route.takes)}}));
  return operation;
}

}  // namespace

std::string Server::OpenApi() {
  Json paths = Json::Object();
  for (const Route& route : Routes())
    paths.Set(route.path, Json(paths[route.path]).Set(Lower(route.method), Operation(route)));
  const auto scheme = [](const char* name) {
    return Json::Object({{"type", "http"}, {"scheme", name}});
  };
  const Json schemes = Json::Object({{"bearer", scheme("bearer")}, {"nip98", scheme("Nostr")}});
  return Json::Object({{"openapi", "3.1.0"},
                       {"info", Json::Object({{"title", "agentbox"}, {"version", Version()}})},
                       {"paths", paths},
                       {"components", Json::Object({{"securitySchemes", schemes}})},
                       {"security", Json::Array{Json::Object({{"bearer", Json::Array()}}),
                                                Json::Object({{"nip98", Json::Array()}})}}})
      .Canonical();
}

}  // namespace agentbox
