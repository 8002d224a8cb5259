#include "agent/cloud_keys.h"

#include "base/subprocess.h"
#include "manifest/users_settings.h"
#include "model/key_source.h"
#include "project/secrets.h"

namespace agentbox {
namespace {

using enum BrokerRoute::Signing;

std::string FindAwsKey(const State& state, BrokerRoute& route) {
  route.signing = kAws;
  const std::string secret = NamedSecret(state, "AWS_SECRET_ACCESS_KEY");
  if (!secret.empty()) {
    route.key = Json::Object({{"AccessKeyId", NamedSecret(state, "AWS_ACCESS_KEY_ID")},
                              {"SecretAccessKey", secret},
                              {"SessionToken", NamedSecret(state, "AWS_SESSION_TOKEN")}})
                    .Canonical();
    return "AWS_SECRET_ACCESS_KEY";
  }
  if (!FindInPath("aws")) return "";
  // It knows profiles, single sign-on and roles.
  route.key_command = {"aws", "configure", "export-credentials", "--format", "process"};
  return "aws";
}

std::string FindGoogleKey(BrokerRoute& route) {
  const std::string usual =
      EnvOr({"CLOUDSDK_CONFIG"}, "~/.config/gcloud") + "/application_default_credentials.json";
  std::string text = UsersText(EnvOr({"GOOGLE_APPLICATION_CREDENTIALS"}, usual));
  // gcloud knows the other kinds.
  if (!Has(std::array{"service_account", "authorized_user"}, Json::ParseOrNull(text)["type"].str()))
    return "";
  if (const std::string project = Json::ParseOrNull(text)["quota_project_id"].bytes();
      !project.empty())
    route.headers.try_emplace("X-Goog-User-Project", project);
  route.signing = kGoogle;
  route.key = std::move(text);
  return "application default credentials";
}

}  // namespace

absl::StatusOr<std::string> FindCloudKey(const State& state, const Provider& provider,
                                         BrokerRoute& route, Policy& policy) {
  std::string source;
  if (provider.signing == kAws) source = FindAwsKey(state, route);
  if (provider.signing == kGoogle) source = FindGoogleKey(route);
  if (source.empty() && !provider.key_command.empty() && FindInPath(provider.key_command[0])) {
    route.signing = kNone;
    route.key_command = provider.key_command;
    source = provider.key_command[0];
  }
  if (source.empty()) return source;
  route.header = "Authorization";
  route.prefix = "Bearer ";
  // Now, so that a login that has expired stops the run before it starts.
  ABX_LET(const std::string key, KeySource(route).Get({}));
  for (const Json& parts : {Json::ParseOrNull(key), Json::ParseOrNull(route.key)}) {
    for (const char* name : {"SecretAccessKey", "SessionToken", "refresh_token", "client_secret"}) {
      if (!parts[name].str().empty()) policy.Hide(source, parts[name].bytes());
    }
  }
  if (route.signing != kAws) policy.Hide(source, key);
  return source;
}

}  // namespace agentbox
