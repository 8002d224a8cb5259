#include "run/policy.h"

#include <algorithm>

#include "agentbox/redactor.h"
#include "base/error.h"
#include "base/unicode.h"
#include "manifest/describe.h"
#include "manifest/recipes.h"
#include "privacy/shapes.h"

namespace agentbox {
namespace {

constexpr size_t kMaxSecretBytes = size_t{64} << 10;
// The policy has to fit in one event.
constexpr size_t kMaxPolicyBytes = size_t{128} << 10;

std::vector<std::string> WithTilde(const std::vector<fs::path>& paths) {
  const fs::path home = ResolveExisting(HomeDirectory());
  std::vector<std::string> shown;
  for (const fs::path& path : paths) {
    shown.push_back(home.has_relative_path() && IsWithin(path, home)
                        ? "~" / path.lexically_relative(home)
                        : path);
  }
  return shown;
}

}  // namespace

absl::StatusOr<std::string> FetchSecret(const State& state, const std::string& name,
                                        const SecretSpec& spec) {
  if (!spec.from_env.empty()) {
    std::string value = GetEnv(spec.from_env);
    if (value.empty())
      return Unready("the secret ", name, " comes from ", spec.from_env,
                     ", which is not set; export it");
    return value;
  }
  if (spec.from_file.empty()) {
    ABX_ASSIGN_OR_RETURN(const fs::path file, SecretFile(state, name));
    if (!Exists(file))
      return Unready("the secret ", name, " has no value; run `abx secret set ", name, '`');
    return ReadFile(file, kMaxSecretBytes);
  }
  absl::StatusOr<std::string> value = ReadFile(ExpandHome(spec.from_file), kMaxSecretBytes);
  if (!value.ok()) return Explain("the secret " + name, value.status());
  // A file reaches the box as it is; a variable should not carry an editor's mark and newline.
  return spec.deliver == SecretSpec::Delivery::kEnv ? std::string(Trim(DecodeText(*value)))
                                                    : *value;
}

void Policy::Hide(std::string_view name, const std::string& value) {
  redaction.secrets.push_back(DecodeText(value));
  if (Trim(value).size() < Redactor::kMinSecretBytes) {
    warnings.push_back(Cat(name, " is shorter than ", Redactor::kMinSecretBytes,
                           " characters, too short to be redacted"));
  }
}

absl::StatusOr<Policy> Policy::Resolve(const Runs::Context& context, const Grants& grants) {
  Manifest manifest = context.project.manifest;
  manifest.egress.allow.insert(manifest.egress.allow.end(), grants.allow.begin(),
                               grants.allow.end());
  manifest.read_only.insert(manifest.read_only.end(), grants.read_only.begin(),
                            grants.read_only.end());
  ABX_ASSIGN_OR_RETURN(Reach reach, ExpandRecipes(manifest));

  Policy policy;
  policy.redaction = manifest.Redaction(manifest.privacy_filter.events);
  policy.persistent_home = manifest.persistent_home;
  BoxSpec& box = policy.box;
  box.egress = std::move(reach.egress);
  box.limits = manifest.limits;
  box.limits.timeout = grants.timeout.value_or(box.limits.timeout);
  box.insecure_git_write = grants.insecure_git_write;
  for (const std::string& path : manifest.read_only) box.read_only.push_back(ExpandHome(path));
  box.env = grants.env;
  box.env.insert(manifest.env.begin(), manifest.env.end());
  for (const auto& [name, value] : box.env) {
    const bool telling = IsSecretName(name) || IsSecretValue(ClassifyName(name), value);
    if (telling && !value.empty()) policy.Hide(name, value);
  }
  box.env.insert(reach.env.begin(), reach.env.end());
  box.secrets = grants.secrets;
  for (const auto& [name, value] : grants.secrets) policy.Hide(name, value);
  for (const auto& [name, spec] : manifest.secrets) {
    if (grants.secrets.contains(name)) continue;
    ABX_ASSIGN_OR_RETURN(const std::string value, FetchSecret(context.state, name, spec));
    policy.Hide(name, value);
    (spec.deliver == SecretSpec::Delivery::kEnv ? box.env : box.secrets).emplace(name, value);
  }
  if (DescribeBox(box, nullptr).Canonical().size() > kMaxPolicyBytes) {
    return TooLarge(
        "the policy is larger than the limit of 128 KiB; use patterns such as *.example.org");
  }
  return policy;
}

Json DescribeBox(const BoxSpec& spec, const BoxSetup* setup) {
  Json policy = Json::Object(
      {{"egress", EgressToJson(spec.egress)},
       {"limits", LimitsToJson(spec.limits)},
       {"read_only", WithTilde(setup == nullptr ? spec.read_only : setup->read_only)},
       {"variables", NamesOf(spec.env)},
       {"files_granted", NamesOf(spec.secrets)},
       {"insecure", spec.insecure_git_write ? Json::Array{"git_write"} : Json::Array()}});
  if (setup == nullptr) return policy;
  const Enforcement& by = setup->enforcement;
  return policy
      .Set("enforced_by",
           Json::Object({{"memory", by.memory}, {"cpus", by.cpus}, {"pids", by.pids}}))
      .Set("hidden", WithTilde(setup->hidden));
}

std::vector<std::string> ProgramsIn(std::string_view command) {
  std::string text(command);
  std::ranges::replace_if(text, [](char c) { return Contains(";&|()`", {&c, 1}); }, '\n');
  std::vector<std::string> programs;
  for (const std::string_view statement : Fields(text, '\n')) {
    for (const std::string_view word : Fields(statement, ' ')) {
      if (Contains(word, "=") || word == "exec" || word == "env" || word == "time") continue;
      if (IsWord(word, "._+-") && !Has(programs, word)) programs.emplace_back(word);
      break;
    }
  }
  return programs;
}

}  // namespace agentbox
