#include "project/secrets.h"

#include "agentbox/text.h"
#include "base/encoding.h"
#include "base/unicode.h"
#include "manifest/connection.h"
#include "manifest/recipes.h"

namespace agentbox {

absl::StatusOr<fs::path> SecretFile(const State& state, std::string_view name) {
  if (!IsVariableName(name) || name.size() > 128) {
    return Invalid("a secret's name is up to 128 letters, digits and _, such as DEPLOY_TOKEN");
  }
  return state.directory() / "secrets" / name;
}

std::optional<std::string> MountedSecret(const std::string& name) {
  const fs::path directory = GetEnv("AGENTBOX_SECRETS");
  // A job may name any secret but the key that vouches for it.
  if (directory.empty() || !IsVariableName(name) || name == kWorkerKeyName) return std::nullopt;
  absl::StatusOr<std::string> value = ReadFile(directory / name, kMaxSecretBytes);
  if (!value.ok()) return std::nullopt;
  // As `echo` leaves it.
  if (value->find('\n') + 1 == value->size()) return Cat(Trim(*value));
  return *std::move(value);
}

std::string NamedSecret(const State& state, const std::string& name) {
  std::string value = MountedSecret(name).value_or(GetEnv(name));
  if (const auto file = SecretFile(state, name); Trim(value).empty() && file.ok())
    value = ReadTextFile(*file, kMaxSecretBytes).value_or("");
  return Cat(Trim(value));
}

absl::StatusOr<std::string> RequiredSecret(const State& state, const std::string& name) {
  std::string value = name.empty() ? "" : NamedSecret(state, name);
  if (name.empty() || !value.empty()) return value;
  return Unready(name, " has no value; export it, or run `abx secret set ", name, '`');
}

absl::StatusOr<std::string> FetchSecret(const State& state, const std::string& name,
                                        const SecretSpec& spec) {
  if (std::optional<std::string> value = MountedSecret(name)) return *std::move(value);
  if (!spec.from_env.empty()) {
    std::string value = MountedSecret(spec.from_env).value_or(GetEnv(spec.from_env));
    if (value.empty())
      return Unready("the secret ", name, " comes from ", spec.from_env,
                     ", which is not set; export it");
    return value;
  }
  if (spec.from_file.empty()) {
    ABX_LET(const fs::path file, SecretFile(state, name));
    if (!Exists(file))
      return Unready("the secret ", name, " has no value; run `abx secret set ", name, '`');
    return ReadFile(file, kMaxSecretBytes);
  }
  absl::StatusOr<std::string> value = ReadFile(ExpandHome(spec.from_file), kMaxSecretBytes);
  if (!value.ok()) return Explain("the secret " + name, value.status());
  // A file reaches the box as it is; a variable should not carry an editor's mark and newline.
  return spec.deliver != SecretSpec::Delivery::kFile ? std::string(Trim(DecodeText(*value)))
                                                     : *value;
}

absl::StatusOr<std::string> PostgresConnection(const Manifest& manifest, const State& state) {
  const Federation& federation = manifest.federation;
  if (!federation.postgres_from.empty()) return RequiredSecret(state, federation.postgres_from);
  if (!federation.postgres.empty()) return Cat(Trim(federation.postgres));
  return Unready("external-pg needs a server; set federation.postgres_from in agentbox.toml");
}

Strings KnownSecrets(const Manifest& manifest, const State& state) {
  std::map<std::string, SecretSpec> named = manifest.secrets;
  for (const std::string& name : state.SecretNames().value_or(Strings())) named.try_emplace(name);
  Strings secrets;
  for (const auto& [name, spec] : named)
    secrets.push_back(FetchSecret(state, name, spec).value_or(""));
  for (const std::string& name : {manifest.federation.token_from, manifest.api.token_from,
                                  manifest.payments.wallet_from, manifest.embeddings.key_from})
    secrets.push_back(RequiredSecret(state, name).value_or(""));
  const std::string connection = PostgresConnection(manifest, state).value_or("");
  for (const std::string_view password : PasswordsIn(connection))
    secrets.push_back(PercentDecode(password));
  std::erase(secrets, "");
  return secrets;
}

std::vector<fs::path> PrivatePaths(const State& state) {
  return {state.directory(), DefaultStateDirectory(), ConfigDirectory(),
          GetEnv("AGENTBOX_KEY_FILE"), GetEnv("AGENTBOX_SECRETS")};
}

}  // namespace agentbox
