#include "agent/own_settings.h"

#include <fcntl.h>

#include "agent/own_servers.h"
#include "agent/settings_text.h"
#include "base/shell_words.h"
#include "base/trees.h"
#include "box/layout.h"
#include "box/toolchain.h"
#include "manifest/scope.h"
#include "privacy/secrets_in.h"
#include "project/secrets.h"

namespace agentbox {
namespace {

constexpr size_t kMaxListedOutside = 50;
constexpr std::array kCommandKeys = {"command", "args", "notify"};
// The rest of ~/.claude.json is Claude Code's own state, with the account.
constexpr std::array kClaudePreferences = {"autoCompactEnabled",    "editorMode", "mcpServers",
                                           "preferredNotifChannel", "theme",      "verbose"};

// With those of the commands inside it.
Strings ShellWordsIn(std::string_view script, int depth = 0) {
  const ShellScript parts = SplitShell(script);
  Strings words;
  for (const SimpleCommand& command : parts.commands) Extend(words, command.words);
  Strings inner = parts.substitutions;
  std::ranges::copy_if(words, std::back_inserter(inner),
                       [](const std::string& word) { return Contains(word, " "); });
  for (const std::string& text : depth < 2 ? inner : Strings())
    Extend(words, ShellWordsIn(text, depth + 1));
  return words;
}

// Past conversations, which are other projects' data.
bool IsHistory(const fs::path& path) {
  return Has(std::array{".db", ".jsonl", ".log", ".sqlite"}, path.extension()) ||
         std::ranges::any_of(std::array{"file-history", "projects", "sessions", "tmp"},
                             [&path](const char* name) { return *path.begin() == name; });
}

class SettingsGatherer {
 public:
  SettingsGatherer(const Project& project, const SettingsSource& source, const BoxSpec& box,
                   Luggage& luggage, OwnServers& servers, Strings taken)
      : project_(project),
        source_(source),
        box_(box),
        luggage_(luggage),
        servers_(servers),
        host_(source.HostFolder()),
        folder_(source.folder),
        taken_(std::move(taken)) {}

  void Gather() {
    luggage_.Move(host_, kHomePath / folder_);
    luggage_.Move(project_.root, kWorkspacePath);
    for (const std::string& name : NamesIn(host_)) {
      if (name.ends_with(".md")) Take(name);
    }
    for (const std::string_view name : Fields(source_.copied, ' ')) Take(name);
    for (const std::string_view name : Fields(source_.shared, ' ')) {
      luggage_.Pack(HomeDirectory() / name, name);
      luggage_.Move(HomeDirectory() / name, fs::path(kHomePath) / name);
    }
    Json all = Json::Object();
    for (const std::string_view name : Fields(source_.settings, ' '))
      all = MergeSettings(all, TakeSettings(host_ / name, folder_ / name));
    if (source_.agent == "claude") TakeClaudes(all);
    if (source_.agent == "opencode") TakeOpenCodes(all);
    TakePluginServers();
    TakeImports();
    // The user's trust in a hook is for its place on this machine, and it now runs in a box.
    if (source_.agent == "codex" && (all["hooks"].is_object() || all["plugins"].is_object()))
      args.emplace_back("--dangerously-bypass-hook-trust");
  }

  Strings outside;  // As in BroughtSettings.
  Strings args;

 private:
  void Take(const fs::path& name) { luggage_.Pack(host_ / name, folder_ / name); }

  Json Parse(const fs::path& path) {
    const std::optional<std::string> text = luggage_.Read(path);
    const absl::StatusOr<Json> settings = text ? ParseSettingsFile(path, *text) : Json();
    if (!settings.ok()) luggage_.Leave(ShownPath(path), Cat(settings.status().message()));
    return settings.value_or(Json());
  }

  void Withhold(const fs::path& file, const std::string& above, Json& table) {
    std::vector<std::string_view> keys = Fields(source_.withheld, ' ');
    // Another provider's model would be unknown to the one that the box has.
    if (table["model_provider"].is_string() && table["model_provider"].str() != "openai")
      keys.emplace_back("model");
    for (const std::string_view key : keys) {
      if (EraseSetting(table, key))
        luggage_.Leave(Cat(above, key, " in ", ShownPath(file)),
                       "the box decides on logins, providers and confinement");
    }
  }

  // Returns them as the user has them.
  Json TakeSettings(const fs::path& path, const fs::path& name) {
    const Json settings = Parse(path);
    if (!settings.is_object()) return Json::Object();
    Json fit = settings;
    Withhold(path, "", fit);
    for (const auto& entry : settings["profiles"].members())
      Withhold(path, Cat("profiles.", entry.first, '.'), *fit.Find("profiles")->Find(entry.first));
    for (const auto& entry : settings["env"].members()) {
      const std::string& variable = entry.first;
      if (!box_.env.contains(variable) && !Has(taken_, variable) &&
          !Lower(variable).ends_with("_proxy"))
        continue;
      fit.Find("env")->Erase(variable);
      luggage_.Leave(Cat("env.", variable, " in ", ShownPath(path)),
                     "the box decides on that variable");
    }
    // The folders that Codex trusts are not in the box.
    fit.Erase("projects");
    Store(path, name, std::move(fit));
    return settings;
  }

  void Store(const fs::path& path, const fs::path& name, Json settings,
             std::string_view servers = {}) {
    if (servers.empty()) servers = source_.servers;
    if (settings[servers].is_object()) settings.Set(servers, servers_.Admit(settings[servers]));
    for (const fs::path& script : std::exchange(servers_.scripts, {}))
      TakePackageOf(script.lexically_normal());
    Screen(path, "", settings);
    if (const auto ours = box_.home_files.find(name); ours != box_.home_files.end()) {
      Json first = ParseSettingsFile(name, ours->second).value_or(Json::Object());
      // They are off only to save Codex from looking for any.
      if (settings["plugins"].is_object()) EraseSetting(first, "features.plugins");
      settings = MergeSettings(std::move(settings), first);
    }
    // Where it can, a file keeps its comments and the order of its keys.
    const std::string text = luggage_.Read(path).value_or("");
    const bool same = ParseSettingsFile(path, text).value_or(Json()) == settings &&
                      !HoldsSecret(text, luggage_.redactor());
    luggage_.Put(name, same ? text : SettingsFileText(name, settings));
  }

  // Takes out secrets, and packs the files that are named. False if `value` itself must go.
  bool Screen(const fs::path& file, const std::string& path, Json& value) {
    const std::string key = path.substr(path.rfind('.') + 1);
    if (Json::Array* items = value.mutable_items())
      std::erase_if(*items, [&](Json& item) { return !Screen(file, path, item); });
    for (auto [name, member] : Json::Members(value.members())) {
      if (Screen(file, path.empty() ? name : Cat(path, '.', name), member)) {
        value.Set(name, std::move(member));
      } else {
        value.Erase(name);
      }
    }
    if (!value.is_string()) return true;
    const std::string text = value.bytes();
    const bool is_command = Has(kCommandKeys, key);
    const bool in_env = Cat('.', path).ends_with(".env." + key);
    const bool secret =
        IsLiteralSecret(key, text, luggage_.redactor()) ||
        (in_env && IsSecretVariable(key, text) && !Contains(text, "$") && !Contains(text, "{env:"));
    if (secret) luggage_.Leave(Cat(path, " in ", ShownPath(file)), "it holds a secret");
    // Without its command, a hook would make the whole file invalid.
    if (secret && is_command) value = WithoutSecrets(text, luggage_.redactor());
    if (secret && !is_command) return false;
    // OpenCode does not start if such a file is missing. It is how people keep keys apart, too.
    for (size_t at = 0; (at = text.find("{file:", at)) != std::string::npos; at += 6) {
      const bool is_prose =
          Has(std::array{"description", "instructions", "prompt", "template"}, key);
      if (is_prose && Refer(host_ / Located(text.substr(at + 6, text.find('}', at) - at - 6))))
        continue;
      luggage_.Leave(Cat(path, " in ", ShownPath(file)), "the file that it names stays outside");
      return false;
    }
    Strings words = is_command ? ShellWordsIn(text) : Strings();
    words.push_back(text);
    for (const std::string& word : words) Follow(Located(word), is_command, path);
    return true;
  }

  static fs::path Located(const std::string& word) {
    std::string_view rest = word;
    const bool in_home =
        Consume(rest, "~/") || Consume(rest, "$HOME/") || Consume(rest, "${HOME}/");
    return (in_home ? HomeDirectory() / rest : fs::path(word)).lexically_normal();
  }

  // A setting may name a script anywhere, and any file of the agent's own folder.
  void Follow(const fs::path& named, bool is_command, const std::string& setting) {
    const fs::path path =
        is_command || named.is_absolute() ? named : (host_ / named).lexically_normal();
    if (named.empty() || !path.is_absolute() || IsSystemPath(path) ||
        IsWithin(path, project_.root) || Has(servers_.programs, path.native()) || !Exists(path))
      return;
    const bool is_own = IsWithin(path, host_);
    const bool is_script = is_command && (IsScript(path) || IsExecutableFile(path));
    if (!IsDirectory(path) && (is_script || path.extension() == ".md" || is_own) &&
        !(is_own && IsHistory(path.lexically_relative(host_)))) {
      // In the agent's own folder, a script comes with its neighbours.
      Refer(is_script && is_own && path.parent_path() != host_ ? path.parent_path() : path);
    } else if (is_command && !Has(packages_, path) &&
               std::ranges::none_of(box_.read_only, std::bind_front(IsWithin, path))) {
      luggage_.Leave(Cat(ShownPath(path), ", which ", setting, " names"),
                     "show it with --read-only");
    }
  }

  // A server is seldom one file, so the code of its package comes too.
  void TakePackageOf(const fs::path& script) {
    if (!IsScript(script) || IsSystemPath(script) || IsWithin(script, project_.root) ||
        IsWithin(script, host_) || !Exists(script))
      return;
    fs::path above = script.parent_path();
    for (int depth = 0; depth < 3 && luggage_.guard().CheckInstallTree(above).ok(); ++depth) {
      if (Exists(above / "pyproject.toml") || Exists(above / "package.json")) {
        packages_.push_back(above);
        Refer(above, /*only_code=*/true);
        return;
      }
      above = above.parent_path();
    }
  }

  // Packs something where a path from "~" still finds it. Returns whether it is there now.
  bool Refer(const fs::path& named, bool only_code = false) {
    const fs::path path = named.lexically_normal();
    fs::path name = ".from-host" / path.relative_path();
    if (IsWithin(path, HomeDirectory())) name = path.lexically_relative(HomeDirectory());
    if (IsWithin(path, host_)) name = folder_ / path.lexically_relative(host_);
    if (const absl::Status safe = luggage_.guard().CheckInstallTree(ResolveExisting(path));
        !safe.ok()) {
      if (Exists(path)) luggage_.Leave(ShownPath(path), Cat(safe.message()));
      return false;
    }
    const size_t before = luggage_.files().size();
    luggage_.Pack(path, name, only_code);
    if (luggage_.files().size() > before && !IsWithin(path, host_) &&
        outside.size() < kMaxListedOutside)
      outside.push_back(ShownPath(path));
    luggage_.Move(path, kHomePath / name);
    return luggage_.files().contains(name);
  }

  void TakeClaudes(const Json& settings) {
    const fs::path file =
        (host_ == HomeDirectory() / folder_ ? HomeDirectory() : host_) / ".claude.json";
    const Json state = Parse(file);
    Json preferences = Json::Object();
    for (const char* key : kClaudePreferences) {
      if (!state[key].is_null()) preferences.Set(key, state[key]);
    }
    for (const fs::path& root : {MainCheckout(project_.root), project_.root}) {
      const Json& here = state["projects"][root.native()];
      Json servers = preferences["mcpServers"];
      for (const auto& [name, server] : here["mcpServers"].members()) servers.Set(name, server);
      for (const std::string& name : here["disabledMcpServers"].strings()) servers.Erase(name);
      if (servers.is_object()) preferences.Set("mcpServers", servers);
    }
    if (!preferences.members().empty()) Store(file, ".claude.json", preferences);

    // Only the plugins that are on, since a marketplace has many more, each with its servers.
    const Json installed = Parse(host_ / "plugins/installed_plugins.json");
    for (const auto& [plugin, installs] : installed["plugins"].members()) {
      if (!settings["enabledPlugins"][plugin].is_true()) continue;
      for (const Json& install : installs.items()) Refer(install["installPath"].bytes());
      for (const char* list : {"plugins/installed_plugins.json", "plugins/known_marketplaces.json"})
        Take(list);
    }
    if (!luggage_.files().contains(folder_ / "plugins/installed_plugins.json")) return;
    const Json markets = Parse(host_ / "plugins/known_marketplaces.json");
    for (const auto& [market, known] : markets.members()) {
      const fs::path place = known["installLocation"].bytes();
      if (!place.is_absolute()) continue;
      // One that is a folder of the user's has its plugins loaded from there.
      Refer(known["source"]["source"].str() == "directory" ? place : place / ".claude-plugin");
    }
  }

  // Its plugins and tools are code, which needs the packages that it has installed for them.
  void TakeOpenCodes(const Json& settings) {
    if (std::ranges::any_of(std::array{"plugin", "plugins", "tool", "tools"},
                            [this](const char* name) { return !NamesIn(host_ / name).empty(); })) {
      for (const char* name : {"package.json", "package-lock.json", "node_modules"}) Take(name);
    }
    if (!settings["plugin"].items().empty())
      luggage_.Pack(HomeDirectory() / ".cache/opencode/packages", ".cache/opencode/packages");
  }

  void TakePluginServers() {
    Strings names;
    for (const auto& entry : luggage_.files()) {
      const fs::path name = entry.first;
      if (Has(std::array{".mcp.json", "plugin.json", "gemini-extension.json"}, name.filename()) &&
          IsWithin(name, folder_) && !Has(name, "node_modules"))
        names.push_back(name);
    }
    for (const fs::path name : names) {
      const fs::path path = host_ / name.lexically_relative(folder_);
      Json settings = Parse(path);
      if (name.filename() == ".mcp.json" && settings.is_object() &&
          !settings["mcpServers"].is_object())
        settings = Json::Object({{"mcpServers", settings}});
      if (settings["mcpServers"].is_object()) Store(path, name, settings, "mcpServers");
    }
  }

  // Instructions can take in others with "@PATH".
  void TakeImports() {
    std::vector<fs::path> pending;
    for (const std::string& name : NamesIn(host_)) {
      if (name.ends_with(".md")) pending.push_back(host_ / name);
    }
    for (size_t next = 0; next < pending.size(); ++next) {
      std::string text = luggage_.Read(pending[next]).value_or("");
      std::ranges::replace_if(text, [](char c) { return Contains("(),\t\r\n", {&c, 1}); }, ' ');
      for (std::string_view word : Fields(text, ' ')) {
        if (word.ends_with('.')) word.remove_suffix(1);
        if (!Consume(word, "@") || !word.ends_with(".md")) continue;
        const fs::path path = (pending[next].parent_path() / Located(Cat(word))).lexically_normal();
        if (!Has(pending, path) && Refer(path)) pending.push_back(path);
      }
    }
  }

  const Project& project_;
  const SettingsSource& source_;
  const BoxSpec& box_;
  Luggage& luggage_;
  OwnServers& servers_;
  fs::path host_;
  fs::path folder_;
  std::vector<fs::path> packages_;
  Strings taken_;  // The variables that a setting must not give a value.
};

// Those with which the agent would find another provider, or nothing at all.
Strings VariablesOfTheBox(const Manifest& manifest, const AgentSpec& spec) {
  Strings names = {"HOME", "PATH", "TMPDIR", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"};
  Extend(names, spec.refuse_env);
  for (const auto& entry : spec.provider_from) names.push_back(entry.first);
  for (const auto& [name, provider] : manifest.providers) {
    for (const Strings* list :
         {&provider.url_from, &provider.key_from, &provider.bearer_from, &provider.headers_from})
      Extend(names, *list);
    names.push_back(provider.token);
  }
  return names;
}

}  // namespace

absl::StatusOr<OwnSettings> OwnSettings::Gather(const Project& project, const State& state,
                                                const AgentSpec& spec, const BoxSpec& box,
                                                Policy& policy) {
  OwnSettings settings;
  const SettingsSource* source = SettingsSource::Of(spec.settings);
  if (source == nullptr || HomeDirectory().empty()) return settings;
  ABX_LET(const Redactor redactor, Redactor::Create({.secrets = policy.redaction.secrets}));
  Luggage luggage(MountGuard(HomeDirectory(), PrivatePaths(state)), redactor);
  if (policy.persistent_home) {
    if (Exists(source->HostFolder()))
      luggage.Leave(ShownPath(source->HostFolder()), "a persistent HOME has settings of its own");
  }
  std::set<std::string> granted;
  for (const auto& entry : box.env) granted.insert(entry.first);
  OwnServers servers(*source, luggage, policy, std::move(granted));
  SettingsGatherer gatherer(project, *source, box, luggage, servers,
                            VariablesOfTheBox(project.manifest, spec));
  if (!policy.persistent_home) gatherer.Gather();
  BroughtSettings summary{.servers = servers.names, .outside = gatherer.outside};
  settings.args = gatherer.args;
  settings.files = luggage.Close(summary);
  if (!settings.files.empty() || !summary.left_out.empty()) settings.summary = std::move(summary);
  settings.programs = std::move(servers.programs);
  settings.routes = std::move(servers.routes);
  return settings;
}

absl::Status OwnSettings::WriteTo(const fs::path& home) const {
  for (const auto& [name, file] : files) {
    UnlinkBeneath(home, name);
    ABX_LET(const UniqueFd out, OpenBeneath(home, name, O_WRONLY | O_CREAT | O_EXCL));
    ABX_TRY(WriteAll(out.get(), file.contents, name));
    if (file.executable) fchmod(out.get(), 0700);
  }
  return absl::OkStatus();
}

}  // namespace agentbox
