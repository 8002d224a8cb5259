#include "agent/destination.h"

#include <algorithm>

#include "agent/gateway.h"
#include "base/error.h"

namespace agentbox {
namespace {

using Variables = std::map<std::string, std::string>;

absl::StatusOr<Provider> ProviderNamed(const Manifest& manifest, const std::string& name,
                                       const AgentSpec& spec) {
  if (name.empty()) return spec.key.empty() ? Provider() : Provider{.key_from = {spec.key}};
  std::vector<std::string> names;
  for (const auto& [each, provider] : manifest.providers) {
    if (provider.url.empty() && provider.url_from.empty()) continue;
    if (each == name) return provider;
    names.push_back(each);
  }
  return NotFound("there is no provider '", name, "'; use ", Join(names, ", "),
                  ", or give it a url under [providers] in agentbox.toml");
}

std::vector<std::string> Chained(std::initializer_list<std::vector<std::string>> lists) {
  std::vector<std::string> all;
  for (const std::vector<std::string>& list : lists)
    all.insert(all.end(), list.begin(), list.end());
  std::erase(all, "");
  return all;
}

Variable FirstAmong(const std::vector<std::string>& names,
                    std::initializer_list<const Variables*> places) {
  for (const Variables* place : places) {
    for (const std::string& name : names) {
      const auto found = place->find(name);
      if (found != place->end() && !Trim(found->second).empty())
        return {name, Cat(Trim(found->second))};
    }
  }
  return {};
}

// On the host, a provider's variable goes with that provider's key and with no other.
std::string UnlessAProviders(const Manifest& built_in, const std::string& name) {
  const auto has_it = [&name](const auto& entry) { return Has(entry.second.url_from, name); };
  return std::ranges::any_of(built_in.providers, has_it) ? "" : name;
}

}  // namespace

absl::StatusOr<Destination> Destination::Find(const State& state, const Manifest& manifest,
                                              const RunOptions& options, const AgentSpec& spec,
                                              const BoxSpec& box) {
  // A key or an address that is set for the agent is not meant for another provider.
  const bool own = options.provider.empty();
  const std::string& name = own ? spec.provider : options.provider;
  const std::string told = name == spec.provider ? spec.base_url_env : "";
  Manifest built_in = Manifest::Default();
  const auto known = built_in.agents.find(options.agent);
  const bool is_built_in = known != built_in.agents.end();

  Destination to;
  Provider& provider = to.provider;
  ABX_ASSIGN_OR_RETURN(provider, ProviderNamed(manifest, name, spec));
  to.key_names = Chained({own ? spec.key_from : std::vector<std::string>(),
                          provider.bearer_from,
                          provider.key_from,
                          {provider.token}});
  to.url_names = Chained({{told}, provider.url_from, built_in.providers[name].url_from});

  Variable url = FirstAmong(to.url_names, {&options.grants.env, &box.env, &box.secrets});
  if (url.value.empty() && own) url.value = spec.base_url;
  if (url.value.empty() && !name.empty()) {
    url = FirstAmong(to.url_names, {&spec.env});
    // A project may give a new agent variables without trust, so those must not steer a key.
    if (!url.value.empty() && !is_built_in) {
      return Invalid("agents.", options.agent, ".env.", url.name,
                     " cannot say where a key goes; set providers.", name, ".url instead");
    }
  }
  const bool named = !own || !url.value.empty();
  if (url.value.empty())
    url = FirstSet(state, Chained({provider.url_from, {UnlessAProviders(built_in, told)}}));
  if (!url.name.empty()) ABX_RETURN_IF_ERROR(CheckBaseUrl(url));

  std::string usual = built_in.providers[is_built_in ? known->second.provider : name].url;
  if (usual.empty()) usual = provider.url;
  if (!url.value.empty()) provider.url = url.value;
  if (provider.url.empty() && !name.empty())
    return Unready("the provider ", name, " has no URL; set ", provider.url_from.front());
  to.is_usual = !named && (provider.url == usual || provider.url == usual + '/');
  return to;
}

}  // namespace agentbox
