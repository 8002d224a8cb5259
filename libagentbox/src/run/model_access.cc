#include "run/model_access.h"

#include <algorithm>

#include "base/error.h"
#include "net/host.h"

namespace agentbox {
namespace {

struct Key {
  std::string name;
  std::string value;
};

// What the caller granted by name comes before what happens to be in the environment. None of the
// names stays in `policy`, where set-up and checks would get it too.
Key TakeKey(const State& state, const std::vector<std::string>& names, Policy& policy) {
  std::vector<Key> found;
  for (const std::string& name : names) {
    for (auto* granted : {&policy.box.env, &policy.box.secrets}) {
      if (auto entry = granted->extract(name)) found.push_back({name, std::move(entry.mapped())});
    }
    std::erase_if(policy.deliveries, [&name](const KeyDelivery& key) { return key.name == name; });
  }
  for (const std::string& name : names) found.push_back({name, NamedSecret(state, name)});
  for (const Key& key : found) {
    if (!Trim(key.value).empty()) return {key.name, Cat(Trim(key.value))};
  }
  return {};
}

absl::StatusOr<Provider> FindProvider(const Manifest& manifest, const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [each, provider] : manifest.providers) {
    if (provider.url.empty()) continue;
    if (each == name) return provider;
    names.push_back(each);
  }
  return NotFound("there is no provider '", name, "'; use ", Join(names, ", "),
                  ", or give it a url under [providers] in agentbox.toml");
}

absl::Status CannotCount(std::string_view why) {
  return Unready("tokens cannot be counted, since ", why, "; run without a budget of them");
}

// The agent's provider, with the agent's own settings laid over it.
absl::StatusOr<Provider> ProviderOf(const Manifest& manifest, const RunOptions& options,
                                    const AgentSpec& spec, const std::string& base_url) {
  const std::string& name = options.provider.empty() ? spec.provider : options.provider;
  Provider provider;
  if (!name.empty()) {
    ABX_ASSIGN_OR_RETURN(provider, FindProvider(manifest, name));
  } else if (!spec.key.empty()) {
    provider.key_from = {spec.key};
  }
  // A key or an address that is set for the agent is not meant for another provider.
  if (!options.provider.empty()) return provider;
  provider.key_from.insert(provider.key_from.begin(), spec.key_from.begin(), spec.key_from.end());
  if (!base_url.empty()) provider.url = base_url;
  return provider;
}

absl::Status Route(const Provider& provider, const Key& key, Policy& policy, ModelAccess& access) {
  ABX_ASSIGN_OR_RETURN(const Url url, Url::Parse(Trim(provider.url)));
  const std::string base = url.path.substr(0, url.path.find_last_not_of('/') + 1);
  const bool token = !provider.token.empty() && key.name == provider.token;
  BrokerRoute route = policy.NextRoute(provider.url, token ? Provider().header : provider.header);
  route.key = key.value;
  route.metered = true;
  for (const std::string& path : provider.paths) route.paths.push_back(base + path);
  access.base_url = Cat("http://127.0.0.1:", route.port, base);
  access.route = std::move(route);
  if (!key.name.empty()) policy.deliveries.push_back({key.name, "broker", url.authority.host});
  return absl::OkStatus();
}

absl::Status Expose(const Provider& provider, const Key& key, Policy& policy, ModelAccess& access) {
  if (policy.box.limits.tokens) return CannotCount("this agent's calls do not pass the broker");
  if (!key.name.empty()) {
    policy.deliveries.push_back({key.name, "env", ""});
    policy.warnings.push_back(Cat(key.name, " is not brokered, so the agent can read it"));
  }
  access.base_url = provider.url;
  if (const absl::StatusOr<Url> url = Url::Parse(Trim(provider.url));
      url.ok() && Hostname::Parse(url->authority.host).ok()) {
    const Authority& at = url->authority;
    access.hosts.push_back(at.port ? Cat(at.host, ':', *at.port) : at.host);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ModelAccess> ModelAccess::Plan(const State& state, const Manifest& manifest,
                                              const RunOptions& options, const AgentSpec& spec,
                                              Policy& policy) {
  const auto granted_url = policy.box.env.extract(spec.base_url_env);
  const std::string base_url = granted_url ? granted_url.mapped() : spec.base_url;
  ABX_ASSIGN_OR_RETURN(const Provider provider, ProviderOf(manifest, options, spec, base_url));
  std::vector<std::string> names = provider.key_from;
  if (!provider.token.empty()) names.push_back(provider.token);
  const Key key = TakeKey(state, names, policy);
  ModelAccess access;

  const LoginStore login(state, options.agent, spec);
  if (options.provider.empty() && base_url.empty() && login.exists()) {
    if (policy.box.limits.tokens) return CannotCount("a login's calls do not pass the broker");
    for (const std::string& token : login.Secrets()) policy.Hide("the login", token);
    policy.deliveries.push_back({options.agent, "login", ""});
    return ModelAccess{.env = spec.login_env, .hosts = spec.login_hosts, .login = login};
  }
  if (key.value.empty() && !provider.key_from.empty()) {
    const std::string& usual = provider.key_from.back();
    return Unready(options.agent, " needs an API key; set ", usual, ", or run `abx secret set ",
                   usual, '`',
                   spec.login.empty() ? "" : Cat(" or `abx login ", options.agent, '`'));
  }
  if (!key.value.empty()) policy.Hide(key.name, key.value);
  const bool brokered = spec.broker && !provider.url.empty();
  ABX_RETURN_IF_ERROR(brokered ? Route(provider, key, policy, access)
                               : Expose(provider, key, policy, access));
  // A program that is not described is taken to use OpenAI's variables.
  if (!key.value.empty() || !provider.url.empty()) {
    const std::string variable = spec.key.empty() ? "OPENAI_API_KEY" : spec.key;
    access.env[!key.name.empty() && key.name == provider.token ? key.name : variable] =
        brokered || key.value.empty() ? kStandInKey : key.value;
  }
  if (!access.base_url.empty())
    access.env[spec.base_url_env.empty() ? "OPENAI_BASE_URL" : spec.base_url_env] = access.base_url;
  access.default_model = provider.model;
  return access;
}

}  // namespace agentbox
