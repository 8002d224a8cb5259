// The routes' descriptions, as checks of requests and as an OpenAPI document.

#include <array>

#include "agentbox/server.h"
#include "agentbox/version.h"
#include "api/app.h"
#include "base/error.h"

namespace agentbox {
namespace {

struct Member {
  std::string name;
  bool optional = false;
  char type = '*';
};

std::vector<Member> MembersIn(std::string_view spec) {
  std::vector<Member> members;
  for (const std::string_view entry : Fields(spec, ' ')) {
    const std::string_view name = entry.substr(0, entry.size() - 2);
    const bool optional = name.ends_with('?');
    members.push_back(
        {Cat(name.substr(0, name.size() - (optional ? 1 : 0))), optional, entry.back()});
  }
  return members;
}

std::string_view TypeName(char type) {
  constexpr std::array kNames = {"string", "integer", "number", "boolean", "array", "object", ""};
  return kNames[std::string_view("snrbao*").find(type)];
}

bool IsOfType(const Json& value, char type) {
  const std::array fits = {value.is_string(),
                           value.count().has_value(),
                           value.number().has_value(),
                           value.is_bool(),
                           value.is_array(),
                           value.is_object(),
                           true};
  return fits[std::string_view("snrbao*").find(type)];
}

bool HasBody(const Route& route) { return route.method == "POST" || route.method == "PUT"; }

Json SchemaOf(const Member& member) {
  if (member.type == '*') return Json::Object();
  const Json name = TypeName(member.type);
  return Json::Object({{"type", member.optional ? Json(Json::Array{name, "null"}) : name}});
}

Json Content(std::string_view spec) {
  if (Consume(spec, "=")) return Json::Object({{Cat(spec), Json::Object()}});
  Json schema = Json::Object({{"type", spec == "[]" ? "array" : "object"}});
  if (spec != "[]") {
    Json properties = Json::Object();
    Json::Array required;
    for (const Member& member : MembersIn(spec)) {
      properties.Set(member.name, SchemaOf(member));
      if (!member.optional) required.emplace_back(member.name);
    }
    schema.Set("properties", properties).Set("required", required);
  }
  return Json::Object({{"application/json", Json::Object({{"schema", schema}})}});
}

Json Operation(const Route& route) {
  Json::Array parameters;
  const auto add = [&parameters](const Member& member, const char* place) {
    parameters.push_back(Json::Object({{"name", member.name},
                                       {"in", place},
                                       {"required", !member.optional},
                                       {"schema", SchemaOf({.type = member.type})}}));
  };
  for (const std::string_view part : Split(route.path, '{')) {
    if (Contains(part, "}")) add({Cat(part.substr(0, part.find('}'))), false, 's'}, "path");
  }
  for (const Member& member : MembersIn(HasBody(route) ? "" : route.takes)) add(member, "query");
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
  if (HasBody(route))
    operation.Set("requestBody", Json::Object({{"content", Content(route.takes)}}));
  return operation;
}

}  // namespace

absl::Status CheckGiven(const Route& route, Json& given) {
  for (const Member& member : MembersIn(route.takes)) {
    Json* value = given.Find(member.name);
    if (member.optional && (value == nullptr || value->is_null())) continue;
    if (value == nullptr) return Invalid(member.name, " is missing");
    if (const auto number = ParseUint(value->str());
        number && member.type == 'n' && !HasBody(route))
      *value = *number;
    if (!IsOfType(*value, member.type))
      return Invalid(member.name, " must be of type ", TypeName(member.type));
  }
  return absl::OkStatus();
}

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
