#include "agent/gateway.h"

#include <array>

#include "agentbox/state.h"
#include "base/error.h"
#include "manifest/text_checks.h"
#include "project/secrets.h"

namespace agentbox {
namespace {

// Empty unless `text` starts with a header's name and a colon.
std::string_view HeaderNameIn(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view name = Trim(text.substr(0, colon));
  return colon != std::string_view::npos && IsWord(name, "-_.") ? name : "";
}

}  // namespace

Variable FirstSet(const State& state, const std::vector<std::string>& names) {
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
    if (is_given(name) || Has(std::array{"", "0", "false", "no", "off"}, Lower(Trim(GetEnv(name)))))
      continue;
    return Unready(name, " is set, so ", options.agent,
                   " is meant to use another service than its provider, and a box cannot follow "
                   "that. Unset it, or say where the prompt may go with --provider",
                   spec.provider.empty() ? "" : Cat(", as in --provider ", spec.provider));
  }
  return absl::OkStatus();
}

absl::Status CheckAgentVariables(const State& state, const Manifest& manifest,
                                 const RunOptions& options, const AgentSpec& spec) {
  ABX_RETURN_IF_ERROR(CheckSwitches(manifest, options, spec));
  const auto found =
      manifest.providers.find(options.provider.empty() ? spec.provider : options.provider);
  if (found == manifest.providers.end()) return absl::OkStatus();
  return CheckBaseUrl(FirstSet(state, found->second.url_from));
}

Project WithProviderVariables(Project project, const State& state) {
  Manifest& manifest = project.manifest;
  for (const auto& [name, spec] : manifest.agents) {
    const absl::Status usable = CheckAgentVariables(state, manifest, {.agent = name}, spec);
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
