#include "agent/destination.h"

#include "manifest/placeholders.h"
#include "manifest/text_checks.h"
#include "model/dialect.h"
#include "project/secrets.h"

namespace agentbox {
namespace {

using Variables = std::map<std::string, std::string>;

absl::StatusOr<Provider> ProviderNamed(const Manifest& manifest, const std::string& name,
                                       const AgentSpec& spec) {
  if (name.empty()) return spec.key.empty() ? Provider() : Provider{.key_from = {spec.key}};
  Strings names;
  for (const auto& [each, provider] : manifest.providers) {
    if (provider.url.empty() && provider.url_from.empty()) continue;
    if (each == name) return provider;
    names.push_back(each);
  }
  return NotFound("there is no provider '", name, "'; use ", Join(names, ", "),
                  ", or give it a url under [providers] in agentbox.toml");
}

Strings Chained(std::initializer_list<Strings> lists) {
  Strings all;
  for (const Strings& list : lists) Extend(all, list);
  std::erase(all, "");
  return all;
}

Variable FirstAmong(const Strings& names, std::initializer_list<const Variables*> places) {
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

// Empty unless `text` starts with a header's name and a colon.
std::string_view HeaderNameIn(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view name = Trim(text.substr(0, colon));
  return colon != std::string_view::npos && IsWord(name, "-_.") ? name : "";
}

bool IsOn(std::string_view value) {
  return !Has(std::array{"", "0", "false", "no", "off"}, Lower(Trim(value)));
}

std::optional<std::string> CommonApi(const Provider& provider, const AgentSpec& spec) {
  for (const std::string& api : provider.apis.empty() ? ApisAt(provider.paths) : provider.apis) {
    if (spec.apis.contains(api)) return api;
  }
  return std::nullopt;
}

// A value is needed only where it is used: a gateway's URL may make one needless.
absl::Status FillValues(const State& state, Destination& to) {
  Provider& provider = to.provider;
  for (auto [name, sources] : provider.values) {
    std::string value;
    if (!sources.empty() && sources.back().starts_with('=')) {
      value = sources.back().substr(1);
      sources.pop_back();
    }
    if (const Variable set = FirstSet(state, sources); !set.value.empty()) value = set.value;
    const std::string placeholder = Cat('{', name, '}');
    if (!IsWord(value, "-_") &&
        (!value.empty() || Contains(provider.url + Join(provider.paths, ""), placeholder)))
      return Unready("the provider ", to.name, " needs its ", name, ", as one word; set ",
                     Join(sources, " or "));
    to.values[placeholder] = value;
  }
  if (to.values.empty()) return absl::OkStatus();
  provider.url = Fill(provider.url, to.values);
  // Vertex AI names its wider endpoints in other ways than its regions'.
  for (const auto& [region, host] : {std::pair{"//global-", "//aiplatform."},
                                     {"//us-", "//aiplatform.us.rep."},
                                     {"//eu-", "//aiplatform.eu.rep."}})
    provider.url = ReplaceAll(provider.url, Cat(region, "aiplatform."), host);
  for (std::string& path : provider.paths) path = Fill(path, to.values);
  return absl::OkStatus();
}

}  // namespace

std::string ProviderFor(const RunOptions& options, const AgentSpec& spec) {
  if (!options.provider.empty()) return options.provider;
  for (const auto& [variable, provider] : spec.provider_from) {
    const auto granted = options.grants.env.find(variable);
    if (spec.base_url.empty() &&
        IsOn(granted == options.grants.env.end() ? GetEnv(variable) : granted->second))
      return provider;
  }
  return spec.provider;
}

absl::StatusOr<std::string> ChooseApi(const Manifest& manifest, const std::string& agent,
                                      const AgentSpec& spec, const Destination& to) {
  if (spec.apis.empty() || to.name.empty()) return "";
  if (const std::optional<std::string> api = CommonApi(to.provider, spec)) return *api;
  Strings providers;
  for (const auto& [name, provider] : manifest.providers) {
    if (CommonApi(provider, spec)) providers.push_back(name);
  }
  Strings agents;
  for (const auto& [name, other] : manifest.agents) {
    if (CommonApi(to.provider, other)) agents.push_back(name);
  }
  return Invalid(agent, " cannot speak to the provider ", to.name, ". It works with ",
                 Join(providers, ", "),
                 agents.empty() ? "" : Cat("; and ", to.name, " works with ", Join(agents, ", ")),
                 ". If the provider does offer one of its APIs, say so in providers.", to.name,
                 ".paths and .apis");
}

absl::StatusOr<Destination> Destination::Find(const State& state, const Manifest& manifest,
                                              const RunOptions& options, const AgentSpec& spec,
                                              const BoxSpec& box) {
  // A key or an address that is set for the agent is not meant for another provider.
  const std::string name = ProviderFor(options, spec);
  const bool own = options.provider.empty() && name == spec.provider;
  const std::string told = name == spec.provider ? spec.base_url_env : "";
  Manifest built_in = Manifest::Default();
  const auto known = built_in.agents.find(options.agent);
  const bool is_built_in = known != built_in.agents.end();

  Destination to{.name = name};
  Provider& provider = to.provider;
  ABX_LET(provider, ProviderNamed(manifest, name, spec));
  if (IsOn(FirstSet(state, provider.gateway_from).value)) {
    const Provider usual = ProviderNamed(manifest, spec.provider, spec).value_or(Provider());
    provider.bearer_from = usual.bearer_from;
    provider.headers_from = usual.headers_from;
    provider.key_from = provider.key_command = {};
    provider.signing = BrokerRoute::Signing::kNone;
  }
  to.key_names = Chained(
      {own ? spec.key_from : Strings(), provider.bearer_from, provider.key_from, {provider.token}});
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
  if (!url.name.empty()) ABX_TRY(CheckBaseUrl(url));

  std::string usual = built_in.providers[is_built_in ? known->second.provider : name].url;
  if (usual.empty()) usual = provider.url;
  if (!url.value.empty()) provider.url = url.value;
  if (provider.url.empty() && !name.empty())
    return Unready("the provider ", name, " has no URL; set ", provider.url_from.front());
  ABX_TRY(FillValues(state, to));
  to.is_usual = !named && (provider.url == usual || provider.url == usual + '/');
  return to;
}

Variable FirstSet(const State& state, const Strings& names) {
  for (const std::string& name : names) {
    if (std::string value = NamedSecret(state, name); !value.empty())
      return {name, std::move(value)};
  }
  return {};
}

absl::Status CheckBaseUrl(const Variable& url) {
  absl::Status status = checks::IsService(url.value);
  if (status.ok() && url.value.find_first_of("?# ") != std::string::npos)
    status = Invalid("a base URL has no query, fragment or space");
  if (status.ok()) return status;
  return Invalid(url.name, " cannot be followed: ", status.message(), ". Correct it, or unset it");
}

absl::StatusOr<std::map<std::string, std::string>> HeadersIn(const Variable& list) {
  const bool by_line = Contains(list.value, "\n");
  std::map<std::string, std::string> headers;
  std::string* last = nullptr;
  for (const std::string_view entry : Fields(list.value, by_line ? '\n' : ',')) {
    const std::string_view name = HeaderNameIn(entry);
    if (!name.empty()) {
      last = &(headers[Cat(name)] = Trim(entry.substr(entry.find(':') + 1)));
    } else if (!by_line && last != nullptr) {
      Append(*last, ',', entry);
    } else if (!Trim(entry).empty()) {
      return Invalid(list.name, " cannot be followed: write each header as `Name: value`");
    }
  }
  return headers;
}

absl::Status CheckSwitches(const Manifest& manifest, const RunOptions& options,
                           const AgentSpec& spec) {
  const auto is_given = [&](const std::string& name) {
    return options.grants.env.contains(name) || manifest.env.contains(name) ||
           spec.env.contains(name);
  };
  if (!options.provider.empty() || !spec.base_url.empty()) return absl::OkStatus();
  for (const std::string& name : spec.refuse_env) {
    if (is_given(name) || !IsOn(GetEnv(name))) continue;
    return Unready(name, " is set, so ", options.agent,
                   " is meant to use another service than its provider, and a box cannot follow "
                   "that. Unset it, or say where the prompt may go with --provider",
                   spec.provider.empty() ? "" : Cat(", as in --provider ", spec.provider));
  }
  return absl::OkStatus();
}

absl::Status CheckAgentVariables(const State& state, const Manifest& manifest,
                                 const RunOptions& options, const AgentSpec& spec) {
  ABX_TRY(CheckSwitches(manifest, options, spec));
  const auto found = manifest.providers.find(ProviderFor(options, spec));
  if (found == manifest.providers.end()) return absl::OkStatus();
  return CheckBaseUrl(FirstSet(state, found->second.url_from));
}

Project WithProviderVariables(Project project, const State& state) {
  Manifest& manifest = project.manifest;
  for (auto& [name, spec] : manifest.agents) {
    const absl::Status usable = CheckAgentVariables(state, manifest, {.agent = name}, spec);
    spec.provider = ProviderFor({}, spec);
    if (usable.ok()) continue;
    project.findings.push_back({.severity = ManifestFinding::Severity::kWarning,
                                .file = project.file,
                                .message = Cat(name, " will not run: ", usable.message())});
  }
  for (auto& [name, provider] : manifest.providers) {
    if (const Variable url = FirstSet(state, provider.url_from); !url.value.empty())
      provider.url = CheckBaseUrl(url).ok() ? url.value : "";
  }
  return project;
}

}  // namespace agentbox
