// The registries of npm, pnpm and Yarn.

#include "base/encoding.h"
#include "manifest/mirrors.h"

namespace agentbox {
namespace {

using NpmSettings = std::map<std::string, std::string>;

// A login there is for publishing.
bool IsPublicRegistry(const std::string& address) {
  const std::string host = Lower(Url::Parse(address).value_or(Url()).authority.host);
  return host == "registry.npmjs.org" || host == "registry.yarnpkg.com";
}

// npm files a login under a URL without its scheme, and takes the longest that fits.
MirrorLogin NpmLogin(NpmSettings& settings, const std::string& address) {
  std::string place = address.substr(std::min(address.find("//"), address.size()));
  if (!place.ends_with('/')) place += '/';
  for (; place.size() > 2;
       place.erase(place.ends_with('/') ? place.size() - 1 : place.rfind('/') + 1)) {
    const auto value = [&](const char* key) { return settings[Cat(place, ':', key)]; };
    if (const std::string token = value("_authToken"); !token.empty())
      return {"Bearer " + token, token};
    if (const std::string pair = value("_auth"); !pair.empty()) return {"Basic " + pair, pair};
    if (const std::string password = value("_password"); !password.empty())
      return MirrorLogin::Basic(value("username"), FromBase64(password).value_or(""));
  }
  return {};
}

// The value of a key at the top of a file of Yarn's.
std::string YarnSetting(const std::string& text, std::string_view key) {
  for (std::string_view line : Split(text, '\n')) {
    if (Consume(line, key)) return WithVariables(KeysIn(Cat("key=", line))["key"]);
  }
  return "";
}

}  // namespace

void AddNodeMirrors(std::string first, Reach& reach) {
  NpmSettings settings;
  for (const std::string& file :
       {EnvOr({"npm_config_userconfig", "NPM_CONFIG_USERCONFIG"}, "~/.npmrc"),
        Cat("~/.config/pnpm/auth.ini"), Cat("~/.config/pnpm/rc")}) {
    for (const auto& [key, value] : KeysIn(UsersText(file)))
      settings.try_emplace(key, WithVariables(value));
  }
  const auto add = [&](const std::string& address, const std::string& token = "") {
    if (IsPublicRegistry(address)) return std::string();
    return AddMirror(
        address,
        token.empty() ? NpmLogin(settings, address) : MirrorLogin{"Bearer " + token, token}, reach,
        MirrorClient::kPlain);
  };
  if (first.empty()) first = settings["registry"];
  if (first.empty()) first = YarnSetting(UsersText("~/.yarnrc"), "registry ");
  const std::string usual = add(first);
  for (const char* variable : {"npm_config_registry", "pnpm_config_registry"}) {
    if (!usual.empty()) reach.env[variable] = usual;
  }
  if (!usual.empty())
    reach.env["COREPACK_NPM_REGISTRY"] = usual.substr(0, usual.find_last_not_of('/') + 1);

  const std::string berry = UsersText("~/.yarnrc.yml");
  const std::string for_yarn =
      add(EnvOr({"YARN_NPM_REGISTRY_SERVER"}, YarnSetting(berry, "npmRegistryServer:")),
          EnvOr({"YARN_NPM_AUTH_TOKEN"}, YarnSetting(berry, "npmAuthToken:")));
  if (const absl::StatusOr<Url> url = Url::Parse(for_yarn); url.ok()) {
    reach.env["YARN_NPM_REGISTRY_SERVER"] = for_yarn;
    if (url->scheme == "http") reach.env["YARN_UNSAFE_HTTP_WHITELIST"] = url->authority.host;
  }

  std::string scopes;
  const NpmSettings written = settings;
  for (const auto& [key, value] : written) {
    if (!key.starts_with('@') || !key.ends_with(":registry")) continue;
    if (const std::string url = add(value); !url.empty()) Append(scopes, key, '=', url, '\n');
  }
  if (!scopes.empty()) reach.home_files[".npmrc"] = scopes;
}

}  // namespace agentbox
