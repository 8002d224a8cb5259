#include "manifest/recipes.h"

#include <iterator>
#include <set>

#include "manifest/catalogue.h"
#include "manifest/mirrors.h"
#include "net/host.h"

namespace agentbox {
namespace {

// The user named this server, so it may be on a private network or on this machine.
absl::Status AddComfyUi(std::string_view address, Reach& reach) {
  ABX_LET(const Url url, Url::Parse(Trim(address)));
  const Authority& at = url.authority;
  const uint16_t port = url.port();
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
    AddMirrors(found->second, reach);
    reach.share.insert(found->second.share.begin(), found->second.share.end());
    reach.args.insert(found->second.args.begin(), found->second.args.end());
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
