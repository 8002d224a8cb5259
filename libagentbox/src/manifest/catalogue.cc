#include "manifest/catalogue.h"

#include "base/spelling.h"
#include "manifest/toml.h"

namespace agentbox {

std::string_view CatalogueText();

namespace {

// Read at its first use, so that a manifest without switches pays nothing.
const std::vector<Json>& Catalogue() {
  static const std::vector<Json> entries = [] {
    std::vector<Json> read;
    const TomlDocument document = ParseToml(CatalogueText());
    for (const TomlNode& entry : document.root.children)
      read.push_back(TomlToJson(entry).Set("name", entry.key));
    return read;
  }();
  return entries;
}

Json WithSettings(Json entry, const Manifest& manifest) {
  const CapabilitySettings& settings = manifest.capabilities;
  const auto exception = settings.exceptions.find(entry["exception"].bytes());
  if (exception != settings.exceptions.end()) {
    entry.Set("reason", exception->second.reason);
    if (!exception->second.devices.empty()) entry.Set("devices", exception->second.devices);
  }
  if (entry["name"].str() == "desktop")
    entry.Set("env", Json(entry["env"]).Set("AGENTBOX_RESOLUTION", settings.resolution));
  if (entry["name"].str() == "comfyui-external") entry.Set("url", settings.comfyui_url);
  return entry;
}

std::string AsWritten(std::string_view switch_name) {
  return Contains(switch_name, "=") ? ReplaceAll(switch_name, "=", " = \"") + '"'
                                    : Cat(switch_name, " = true");
}

}  // namespace

const Json* CapabilityWith(std::string_view switch_name) {
  for (const Json& entry : Catalogue()) {
    if (Has(entry["switches"].items(), Json(switch_name))) return &entry;
  }
  return nullptr;
}

Strings AllSwitches() {
  Strings names;
  for (const Json& entry : Catalogue())
    std::ranges::copy(entry["switches"].strings(), std::back_inserter(names));
  return names;
}

std::vector<Json> CapabilitiesOf(const Manifest& manifest) {
  std::set<std::string> on = manifest.capabilities.switches;
  if (manifest.payments.pays) on.insert("payments.consumer.enabled");
  std::vector<Json> active;
  if (on.empty()) return active;
  for (const Json& entry : Catalogue()) {
    if (std::ranges::any_of(entry["switches"].strings(),
                            [&on](const std::string& name) { return on.contains(name); }))
      active.push_back(WithSettings(entry, manifest));
  }
  return active;
}

std::vector<ManifestFinding> CheckCapabilities(const Manifest& manifest) {
  const CapabilitySettings& settings = manifest.capabilities;
  const std::set<std::string>& on = settings.switches;
  std::vector<ManifestFinding> findings;
  const auto fault = [&findings](const auto&... parts) {
    findings.push_back({.message = Cat(parts...)});
  };
  for (const std::string& name : on) {
    const Json* entry = CapabilityWith(name);
    if (entry == nullptr) {
      fault("there is no capability ", name, "; did you mean ", Nearest(name, AllSwitches()), '?');
      continue;
    }
    if (const std::string needed = (*entry)["needs"].bytes();
        !needed.empty() && !on.contains(needed))
      fault(AsWritten(name), " needs ", AsWritten(needed));
    if (const std::string block = (*entry)["exception"].bytes();
        !block.empty() && !settings.exceptions.contains(block)) {
      fault(AsWritten(name), " opens the box further; admit that with [security.exceptions.", block,
            "] and a reason");
    }
  }
  if (on.contains("integrations.comfyui_external.enabled")) {
    if (on.contains("skills.media.comfyui_builtin"))
      fault("ComfyUI is both built in and external; switch one of them off");
    if (settings.comfyui_url.empty()) fault("integrations.comfyui_external needs a url");
  }
  return findings;
}

}  // namespace agentbox
