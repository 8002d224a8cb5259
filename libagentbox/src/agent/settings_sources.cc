#include "agent/settings_sources.h"

namespace agentbox {
namespace {

constexpr std::array<SettingsSource, 5> kSettingsSources = {{
    {.agent = "claude",
     .folder = ".claude",
     .variable = "CLAUDE_CONFIG_DIR",
     .copied = "agents commands hooks keybindings.json output-styles rules skills themes workflows",
     .settings = "settings.json",
     .servers = "mcpServers",
     .withheld = "apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh forceLoginMethod "
                 "forceLoginOrgUUID otelHeadersHelper sandbox permissions.defaultMode "
                 "permissions.disableBypassPermissionsMode",
     .reference = "${NAME}"},
    {.agent = "codex",
     .folder = ".codex",
     .variable = "CODEX_HOME",
     .copied = "agents hooks plugins/cache prompts rules skills",
     .shared = ".agents/skills .agents/plugins",
     .settings = "config.toml hooks.json",
     .servers = "mcp_servers",
     .withheld = "approval_policy chatgpt_base_url default_permissions forced_chatgpt_workspace_id "
                 "forced_login_method log_dir model_provider model_providers openai_base_url otel "
                 "permissions sandbox_mode sandbox_workspace_write sqlite_home"},
    {.agent = "opencode",
     .folder = ".config/opencode",
     .variable = "XDG_CONFIG_HOME",
     .below = "opencode",
     .copied =
         "agent agents command commands mode modes plugin plugins skill skills themes tool tools",
     .shared = ".agents/skills .claude/CLAUDE.md .claude/skills",
     .settings = "config.json opencode.json opencode.jsonc tui.json",
     .servers = "mcp",
     .withheld = "disabled_providers enabled_providers provider server share small_model",
     .reference = "{env:NAME}"},
    {.agent = "gemini",
     .folder = ".gemini",
     .variable = "GEMINI_CLI_HOME",
     .below = ".gemini",
     .copied = "agents commands extensions hooks keybindings.json policies skills",
     .shared = ".agents/skills",
     .settings = "settings.json",
     .servers = "mcpServers",
     .withheld = "security.auth security.disableYoloMode telemetry tools.sandbox",
     .reference = "${NAME}"},
    {.agent = "hermes",
     .folder = ".hermes",
     .variable = "HERMES_HOME",
     .copied = "agent-hooks hooks memories plugins skills skins",
     .settings = "config.yaml",
     .servers = "mcp_servers",
     .withheld = "auxiliary custom_providers fallback_model fallback_providers model providers "
                 "secrets terminal.backend terminal.cwd",
     .reference = "${NAME}"},
}};

}  // namespace

const SettingsSource* SettingsSource::Of(std::string_view agent) {
  const auto* found = std::ranges::find(kSettingsSources, agent, &SettingsSource::agent);
  return found == kSettingsSources.end() ? nullptr : found;
}

fs::path SettingsSource::HostFolder() const {
  const fs::path moved = GetEnv(Cat(variable));
  const fs::path place =
      (moved.is_absolute() ? moved / below : HomeDirectory() / folder).lexically_normal();
  return place.has_filename() ? place : place.parent_path();
}

}  // namespace agentbox
