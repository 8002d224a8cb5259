#include "base/shape.h"

namespace agentbox {
namespace {

constexpr std::string_view kTypes = "snrblao*";

std::string_view TypeName(char type) {
  constexpr std::array kNames = {"string", "integer", "number", "boolean",
                                 "array",  "array",   "object", ""};
  return kNames[kTypes.find(type)];
}

bool IsOfType(const Json& value, char type) {
  const std::array fits = {value.is_string(),
                           value.count().has_value(),
                           value.number().has_value(),
                           value.is_bool(),
                           value.is_array() && std::ranges::all_of(value.items(), &Json::is_string),
                           value.is_array(),
                           value.is_object(),
                           true};
  return fits[kTypes.find(type)];
}

}  // namespace

Json ShapeMember::Schema() const {
  Json schema = Json::Object();
  if (type != '*') schema.Set("type", TypeName(type));
  if (type == 'l' || type == 'a')
    schema.Set("items", ShapeMember{.type = type == 'l' ? 's' : '*'}.Schema());
  return schema;
}

std::vector<ShapeMember> MembersIn(std::string_view shape) {
  std::vector<ShapeMember> members;
  for (const std::string_view entry : Fields(shape, ' ')) {
    const std::string_view name = entry.substr(0, entry.size() - 2);
    const bool optional = name.ends_with('?');
    members.push_back(
        {Cat(name.substr(0, name.size() - (optional ? 1 : 0))), optional, entry.back()});
  }
  return members;
}

Json SchemaOf(std::string_view shape, bool nulls) {
  Json properties = Json::Object();
  Json::Array required;
  for (const ShapeMember& member : MembersIn(shape)) {
    Json schema = member.Schema();
    if (nulls && member.optional && member.type != '*')
      schema.Set("type", Json::Array{schema["type"], "null"});
    properties.Set(member.name, std::move(schema));
    if (!member.optional) required.emplace_back(member.name);
  }
  return Json::Object({{"type", "object"}, {"properties", properties}, {"required", required}});
}

absl::Status CheckShape(std::string_view shape, const Json& value) {
  for (const ShapeMember& member : MembersIn(shape)) {
    if (member.optional && value[member.name].is_null()) continue;
    if (std::ranges::count(value.members(), member.name, &Json::Member::first) == 0)
      return Invalid(member.name, " is missing");
    if (!IsOfType(value[member.name], member.type))
      return Invalid(member.name, " must be of type ", TypeName(member.type),
                     member.type == 'l' ? ", of strings" : "");
  }
  return absl::OkStatus();
}

}  // namespace agentbox
