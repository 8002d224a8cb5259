#pragma once

// Where each agent keeps a user's own settings. In each list, spaces separate the names.

#include "base/files.h"

namespace agentbox {

struct SettingsSource {
  // Null for a name that is not an agent's.
  static const SettingsSource* Of(std::string_view agent);

  // Where that is on this machine.
  fs::path HostFolder() const;

  std::string_view agent;
  std::string_view folder;    // In HOME.
  std::string_view variable;  // It moves the folder to its value, followed by `below`.
  std::string_view below;
  std::string_view copied;     // In the folder, besides its Markdown files.
  std::string_view shared;     // In HOME, where other agents look too.
  std::string_view settings;   // The files in the folder that are read as settings.
  std::string_view servers;    // The key under which those list MCP servers.
  std::string_view withheld;   // Dotted keys of logins, providers and the agent's own sandbox.
  std::string_view reference;  // How a setting names the variable NAME. Codex has no way.
};

}  // namespace agentbox
