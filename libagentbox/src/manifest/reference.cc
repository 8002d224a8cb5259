// The key table as a JSON Schema and as a page of the manual.

#include "agentbox/manifest.h"
#include "manifest/keys.h"

namespace agentbox {
namespace {

Json Insert(Json schema, std::span<const std::string_view> path, const Json& leaf) {
  if (path.empty()) return leaf;
  schema.Set("type", "object");
  if (path[0] == "*") {
    return schema.Set("additionalProperties",
                      Insert(schema["additionalProperties"], path.subspan(1), leaf));
  }
  Json properties = schema["properties"];
  properties.Set(path[0], Insert(properties[path[0]], path.subspan(1), leaf));
  if (!schema["additionalProperties"].is_object()) schema.Set("additionalProperties", false);
  return schema.Set("properties", properties);
}

std::string_view TrustNeeded(Harmless harmless) {
  if (harmless == Harmless::kIfTighter) return "to loosen";
  if (harmless == Harmless::kIfNewAgent) return "to override";
  return harmless == Harmless::kNever ? "yes" : "no";
}

}  // namespace

std::string Manifest::JsonSchema() {
  Json schema = Json::Object(
      {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "agentbox.toml"}});
  for (const Key& key : Keys()) {
    Json leaf = SchemaOfValue(key);
    if (!key.doc.empty()) leaf.Set("description", key.doc);
    if (!key.preset.empty()) leaf.Set("default", Json::ParseOrNull(key.preset));
    schema = Insert(schema, Split(key.path, '.'), leaf);
  }
  const Json foreign = Json::Object({{"description", "The ecosystem's; it has no effect here."}});
  for (const auto& [table, names] : AllForeignKeys()) {
    for (const std::string_view name : Fields(names, ' ')) {
      std::vector<std::string_view> path = Fields(table, '.');
      path.push_back(name);
      schema = Insert(schema, path, foreign);
    }
  }
  return schema.Canonical();
}

std::string Manifest::Reference() {
  std::string page = "| Key | Value | Default | Needs trust | Meaning |\n|---|---|---|---|---|\n";
  for (const Key& key : Keys()) {
    if (key.doc.empty()) continue;
    Append(page, "| `", ReplaceAll(key.path, "*", "NAME"), "` | ", DescribeType(key), " | ",
           key.preset.empty() ? "" : Cat('`', key.preset, '`'), " | ", TrustNeeded(key.harmless),
           " | ", key.doc, " |\n");
  }
  return page;
}

}  // namespace agentbox
