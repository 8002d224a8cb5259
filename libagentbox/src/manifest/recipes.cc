#include "manifest/recipes.h"

#include <iterator>
#include <set>

#include "base/unicode.h"
#include "manifest/catalogue.h"
#include "net/host.h"

namespace agentbox {
namespace {

std::string MirrorSetting(const Recipe& recipe) {
  for (const std::string& variable : {recipe.mirror_env, Upper(recipe.mirror_env)}) {
    if (std::string value = GetEnv(variable); !value.empty()) return value;
  }
  for (const std::string& file : recipe.mirror_files) {
    const std::string text = DecodeText(ReadFile(ExpandHome(file), size_t{1} << 20).value_or(""));
    for (const std::string_view line : Split(text, '\n')) {
      const size_t equals = line.find('=');
      if (equals != std::string_view::npos && Trim(line.substr(0, equals)) == recipe.mirror_key) {
        return ReplaceAll(Trim(line.substr(equals + 1)), "\"", "");
      }
    }
  }
  return "";
}

// The user chose the mirror, so it may be on a private network. Its credentials stay outside.
void AddMirror(const Recipe& recipe, Reach& reach) {
  const std::string setting = recipe.mirror_env.empty() ? "" : MirrorSetting(recipe);
  const absl::StatusOr<Url> url = Url::Parse(setting.substr(0, setting.find_first_of(",|")));
  if (!url.ok() || !Hostname::Parse(url->authority.host).ok()) return;
  const Authority& at = url->authority;
  const std::string host = at.port ? Cat(at.host, ':', *at.port) : at.host;
  reach.egress.allow.push_back(host);
  reach.egress.private_names.push_back(at.host);
  reach.env[recipe.mirror_env] = Cat(url->scheme, "://", host, url->path);
}

// The user named this server, so it may be on a private network or on this machine.
absl::Status AddComfyUi(std::string_view address, Reach& reach) {
  ABX_LET(const Url url, Url::Parse(Trim(address)));
  const Authority& at = url.authority;
  const uint16_t port = at.port.value_or(url.scheme == "https" ? 443 : 80);
  std::string origin = Cat(url.scheme, "://", at.host, ':', port);
  if (Lower(at.host) == "localhost" || !Hostname::Parse(at.host).ok()) {
    reach.egress.hosts["comfyui.box"] =
        Cat(Contains(at.host, ":") ? Cat('[', at.host, ']') : at.host, ':', port);
    origin = url.scheme + "://comfyui.box";
  } else {
    reach.egress.allow.push_back(Cat(at.host, ':', port));
    reach.egress.private_names.push_back(at.host);
  }
  reach.env["COMFYUI_URL"] = origin + url.path.substr(0, url.path.find_last_not_of('/') + 1);
  return absl::OkStatus();
}

}  // namespace

fs::path ExpandHome(std::string_view path) {
  if (path == "~") return HomeDirectory();
  return Consume(path, "~/") ? HomeDirectory() / path : fs::path(path);
}

absl::StatusOr<Reach> ExpandRecipes(const Manifest& manifest) {
  Reach reach{.egress = manifest.egress, .env = {}};
  Strings& allow = reach.egress.allow;
  for (const std::string& name :
       std::set(manifest.use_recipes.begin(), manifest.use_recipes.end())) {
    const auto found = manifest.recipes.find(manifest.recipes.contains(name) ? name : Lower(name));
    if (found == manifest.recipes.end()) return Invalid("there is no recipe '", name, "'");
    Extend(allow, found->second.allow);
    AddMirror(found->second, reach);
  }
  for (const Json& capability : CapabilitiesOf(manifest)) {
    std::ranges::copy(capability["hosts"].strings(), std::back_inserter(allow));
    if (capability["url"].is_string()) ABX_TRY(AddComfyUi(capability["url"].str(), reach));
  }
  std::set<std::string> plain;
  for (const std::string& text : allow) {
    ABX_LET(const HostPattern pattern, HostPattern::Parse(text));
    plain.insert(pattern.ToString());
  }
  allow.assign(plain.begin(), plain.end());
  return reach;
}

absl::StatusOr<Reach> ExpandSetupRecipes(Manifest manifest) {
  std::ranges::copy(manifest.setup_allow, std::back_inserter(manifest.egress.allow));
  std::ranges::copy(manifest.setup_recipes, std::back_inserter(manifest.use_recipes));
  return ExpandRecipes(manifest);
}

}  // namespace agentbox
