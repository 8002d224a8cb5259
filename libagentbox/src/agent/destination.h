#pragma once

// Where an agent's calls go, and the variables with which it is pointed at a gateway in place of
// its provider's own API.

#include "agentbox/box.h"
#include "agentbox/manifest.h"
#include "agentbox/run_options.h"
#include "agentbox/state.h"
#include "base/common.h"

namespace agentbox {

struct Destination {
  // The URL is the first of: one that is granted to `box`, the agent's base_url, one in the host's
  // variables, and the provider's. One that cannot be used is an error, and never passed over.
  static absl::StatusOr<Destination> Find(const State& state, const Manifest& manifest,
                                          const RunOptions& options, const AgentSpec& spec,
                                          const BoxSpec& box);

  std::string name;                           // Of the provider.
  Provider provider;                          // With that URL, and its values filled in.
  std::map<std::string, std::string> values;  // By their placeholders.
  std::vector<std::string> key_names;         // Strongest first.
  std::vector<std::string> url_names;         // The variables in which a box could be told the URL.
  bool is_usual = true;                       // Nothing has moved it from where a login leads.
};

// The one that the options name, or else that a switch of the host chooses, or else the agent's
// own.
std::string ProviderFor(const RunOptions& options, const AgentSpec& spec);

// The provider's best API that the agent speaks. InvalidArgument names the pairs that work.
absl::StatusOr<std::string> ChooseApi(const Manifest& manifest, const std::string& agent,
                                      const AgentSpec& spec, const Destination& to);

struct Variable {
  std::string name;
  std::string value;  // Without space around it. Empty means that it is not set.
};

// The first of `names` that is in the environment, or among the mounted or stored secrets.
Variable FirstSet(const State& state, const std::vector<std::string>& names);

// InvalidArgument, which names the variable but does not quote it, unless it holds a base URL.
absl::Status CheckBaseUrl(const Variable& url);

// Reads "Name: value" entries. Line breaks separate them; on a single line, so does a comma before
// the next name.
absl::StatusOr<std::map<std::string, std::string>> HeadersIn(const Variable& list);

// FailedPrecondition if a variable of the host tells the agent to use a service that the broker
// cannot reach for it. Naming a provider or a URL, or handing the variable to the box, settles
// that.
absl::Status CheckSwitches(const Manifest& manifest, const RunOptions& options,
                           const AgentSpec& spec);

// FailedPrecondition if the agent, run on this machine, would be refused because of its variables.
absl::Status CheckAgentVariables(const State& state, const Manifest& manifest,
                                 const RunOptions& options, const AgentSpec& spec);

}  // namespace agentbox
