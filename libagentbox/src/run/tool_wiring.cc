#include "run/tool_wiring.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/json.h"
#include "base/unicode.h"
#include "box/layout.h"
#include "manifest/placeholders.h"
#include "manifest/recipes.h"

namespace agentbox {
namespace {

constexpr size_t kMaxSkillBytes = size_t{256} << 10;
constexpr size_t kMaxSkills = 100;

// The same servers in the three shapes that agents read.
std::map<std::string, std::string> Describe(const std::map<std::string, McpServer>& servers,
                                            absl::Duration patience) {
  Json usual = Json::Object();
  Json opencode = Json::Object();
  std::vector<std::string> toml;
  const int64_t millis = absl::ToInt64Milliseconds(patience);
  for (const auto& [name, server] : servers) {
    const Json program = server.command[0];
    const Json args = std::vector(server.command.begin() + 1, server.command.end());
    Json env = Json::Object();
    std::vector<std::string> pairs;
    for (const auto& [variable, value] : server.env) {
      env.Set(variable, value);
      pairs.push_back(Cat(variable, " = ", Json(value).Canonical()));
    }
    usual.Set(name, Json::Object(
                        {{"command", program}, {"args", args}, {"env", env}, {"timeout", millis}}));
    opencode.Set(name, Json::Object({{"type", "local"},
                                     {"command", server.command},
                                     {"environment", env},
                                     {"timeout", millis}}));
    toml.push_back(Cat(name, " = { command = ", program.Canonical(), ", args = ", args.Canonical(),
                       ", env = { ", Join(pairs, ", "), " }, tool_timeout_sec = ", millis / 1000,
                       " }"));
  }
  return {{"{mcp_json}", usual.Canonical()},
          {"{mcp_opencode}", opencode.Canonical()},
          {"{mcp_toml}", Cat("{ ", Join(toml, ", "), " }")}};
}

// The folder is one skill, or holds skills.
absl::Status AddSkills(const fs::path& folder, const std::string& place, ToolWiring& wiring) {
  ABX_ASSIGN_OR_RETURN(const fs::path real, RealPath(folder));
  std::vector<fs::path> skills = {real};
  if (!Exists(real / "SKILL.md")) {
    ABX_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(AT_FDCWD, real));
    for (const std::string& name : names) skills.push_back(real / name);
  }
  wiring.read_only.push_back(real);
  for (const fs::path& skill : skills) {
    // A link could name a file that the box is not shown.
    const fs::path file = skill / "SKILL.md";
    if (place.empty() || !Exists(file) || !IsWithin(ResolveExisting(file), real)) continue;
    if (wiring.files.size() > kMaxSkills)
      return TooLarge("tools.skill_folders hold more than the limit of 100 skills");
    ABX_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxSkillBytes));
    wiring.files[place / skill.filename() / "SKILL.md"] =
        Cat(DecodeText(text), "\n\nThis skill's other files are in ", skill, ".\n");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ToolWiring> ToolWiring::Plan(const Manifest& manifest, const AgentSpec& spec) {
  ToolWiring wiring;
  std::map<std::string, McpServer> servers = manifest.tools.servers;
  for (auto& [name, server] : servers) {
    if (server.command.empty()) return Invalid("tools.servers.", name, " needs a command");
    server.command[0] = ExpandHome(server.command[0]);
    wiring.programs.push_back(server.command[0]);
  }
  if (manifest.tools.any()) servers["agentbox"] = {.command = {Cat(kBridgePath)}};
  const auto values = Describe(servers, manifest.cards.timeout + absl::Minutes(11));
  for (const std::string& word : spec.mcp_args) wiring.args.push_back(Fill(word, values));
  for (const auto& [name, text] : spec.mcp_files) wiring.files[name] = Fill(text, values);
  for (const std::string& folder : manifest.tools.skill_folders)
    ABX_RETURN_IF_ERROR(AddSkills(ExpandHome(folder), spec.skills, wiring));
  return wiring;
}

}  // namespace agentbox
