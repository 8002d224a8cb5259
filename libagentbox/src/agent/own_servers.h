#pragma once

#include "agent/luggage.h"
#include "agent/settings_sources.h"
#include "session/policy.h"

namespace agentbox {

// Makes the MCP servers in a user's settings fit for a box: a local one runs inside, without its
// secrets, and a remote one gets a route of the broker, which holds its tokens.
class OwnServers {
 public:
  // `policy` is told of each token. `granted` are the variables that the agent has.
  OwnServers(const SettingsSource& source, Luggage& luggage, Policy& policy,
             std::set<std::string> granted)
      : source_(source), luggage_(luggage), policy_(policy), granted_(std::move(granted)) {}

  // Takes them by their names, and returns those that can work, as the box is to have them.
  Json Admit(const Json& servers);

  Strings names;
  Strings programs;
  std::vector<fs::path> scripts;  // What the local ones name, which may be their code.
  std::vector<BrokerRoute> routes;

 private:
  // An error says why it is left out.
  absl::Status AdmitLocal(const std::string& name, Json& server);
  absl::Status AdmitRemote(const std::string& name, std::string_view key, Json& server);
  void AdmitVariables(const std::string& name, std::string_view key, Json& server);
  absl::StatusOr<std::map<std::string, std::string>> TakeHeaders(Json& server) const;

  const SettingsSource& source_;
  Luggage& luggage_;
  Policy& policy_;
  std::set<std::string> granted_;
};

// Whether a setting of that name and value is a secret, and not a reference to one.
bool IsLiteralSecret(std::string_view name, std::string_view value, const Redactor& redactor);
// The same for a server's variable, and for its command line.
bool IsSecretSetting(std::string_view variable, std::string_view value, const Redactor& redactor);
bool ArgumentsHoldSecret(const Strings& words, const Redactor& redactor);

}  // namespace agentbox
