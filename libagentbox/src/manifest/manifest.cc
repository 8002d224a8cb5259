#include "agentbox/manifest.h"

#include "base/error.h"
#include "base/unicode.h"
#include "manifest/describe.h"
#include "manifest/keys.h"
#include "manifest/layer.h"
#include "manifest/recipes.h"

namespace agentbox {

Manifest Manifest::Default() {
  Manifest manifest;
  ApplyLayer(BuiltInManifest(), {}, manifest);
  return manifest;
}

absl::StatusOr<Manifest> Manifest::Parse(std::string_view toml) {
  if (toml.size() > kMaxBytes) return TooLarge("the manifest is larger than the limit of 4 MiB");
  Manifest manifest = Default();
  ABX_RETURN_IF_ERROR(ErrorsIn(ApplyLayer(DecodeText(toml), {}, manifest).findings));
  return manifest;
}

absl::StatusOr<EgressPolicy> Manifest::EffectiveEgress() const {
  ABX_ASSIGN_OR_RETURN(Reach reach, ExpandRecipes(*this));
  return std::move(reach.egress);
}

RedactorOptions Manifest::Redaction() const {
  RedactorOptions options = redaction;
  if (privacy_filter.enabled && privacy_filter.events != PrivacyFilter::Policy::kOff &&
      !options.detector) {
    options.detector = PrivacyFilterSidecar(privacy_filter.port);
    options.strict = privacy_filter.events == PrivacyFilter::Policy::kStrict;
  }
  return options;
}

std::string Manifest::ToJson() const { return ManifestToJson(*this).Canonical(); }

Json LimitsToJson(const Limits& limits) {
  // An infinite timeout becomes null.
  return Json::Object({{"memory", limits.memory},
                       {"cpus", limits.cpus},
                       {"pids", limits.pids},
                       {"tmp", limits.tmp},
                       {"output", limits.output},
                       {"timeout", absl::ToDoubleSeconds(limits.timeout)}});
}

Json EgressToJson(const EgressPolicy& egress) {
  Json::Array pins;
  for (const auto& [name, target] : egress.hosts)
    pins.push_back(Json::Object({{"host", name}, {"to", target}}));
  return Json::Object({{"allow", egress.allow},
                       {"hosts", pins},
                       {"forward", egress.forward},
                       {"publish", egress.publish},
                       {"private", egress.private_names}});
}

Json ManifestToJson(const Manifest& manifest) {
  return Json::Object(
      {{"limits", LimitsToJson(manifest.limits)},
       {"home", manifest.persistent_home ? "persistent" : "ephemeral"},
       {"read_only", manifest.read_only},
       {"variables", NamesOf(manifest.env)},
       {"egress", EgressToJson(manifest.EffectiveEgress().value_or(manifest.egress))},
       {"granted", NamesOf(manifest.secrets)},
       {"agents", NamesOf(manifest.agents)},
       {"setup", manifest.setup},
       {"checks", manifest.checks}});
}

}  // namespace agentbox
