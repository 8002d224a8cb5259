// What a manifest's image and capabilities add to a run.

#include "base/subprocess.h"
#include "box/mount_guard.h"
#include "manifest/catalogue.h"
#include "manifest/layer.h"
#include "project/secrets.h"
#include "session/policy.h"

namespace agentbox {
namespace {

absl::StatusOr<Root> UnpackImage(const Manifest& manifest, const State& state,
                                 const RootStore& store) {
  const fs::path named = ExpandHome(manifest.box_image);
  if (!IsDirectory(named)) return NotFound("it is not a directory; `abx image build` makes one");
  ABX_LET(const fs::path image, RealPath(named));
  // All of a root directory is shown, as a grant would be.
  if (!Exists(image / "index.json")) {
    ABX_TRY(MountGuard(HomeDirectory(), PrivatePaths(state)).CheckInstallTree(image));
  }
  return store.Add(image);
}

}  // namespace

absl::StatusOr<std::optional<Root>> FindRoot(const Manifest& manifest, const State& state,
                                             const std::string& digest) {
  const RootStore store(state.directory() / "images");
  const std::string& named = manifest.box_image;
  if (absl::StatusOr<Root> known = store.Find(digest); known.ok()) return *std::move(known);
  std::optional<Root> root;
  if (!named.empty()) {
    absl::StatusOr<Root> added = UnpackImage(manifest, state, store);
    if (!added.ok()) return Unready("cannot use the image ", named, ": ", added.status().message());
    root = *std::move(added);
  }
  if (digest.empty() || (root && root->digest == digest)) return root;
  return Unready("this needs the image ", digest, root ? ", and box.image is " + root->digest : "",
                 "; build it from its lock file, and set box.image to it");
}

Strings MissingPrograms(const Json& capability, const std::optional<Root>& root) {
  Strings programs = capability["programs"].strings();
  std::erase_if(programs, [&root](const std::string& program) {
    return root ? root->Has(program) : FindInPath(program).has_value();
  });
  return programs;
}

absl::Status AddCapabilities(const Manifest& manifest, const State& state, const std::string& image,
                             Policy& policy) {
  ABX_TRY(ErrorsIn(CheckCapabilities(manifest)));
  ABX_LET(policy.root, FindRoot(manifest, state, image));
  BoxSpec& box = policy.box;
  if (policy.root) {
    box.root = policy.root->directory;
    box.env.insert(policy.root->env.begin(), policy.root->env.end());
    policy.notes.image = policy.root->digest;
  }

  for (const Json& capability : CapabilitiesOf(manifest)) {
    const std::string name = capability["name"].bytes();
    if (const auto missing = MissingPrograms(capability, policy.root); !missing.empty()) {
      policy.warnings.push_back(Cat("the capability ", name, " is left out, for want of ",
                                    Join(missing, ", "), "; see `abx image plan`"));
      continue;
    }
    policy.capabilities.push_back(capability);
    std::ranges::copy(capability["programs"].strings(), std::back_inserter(box.programs));
    for (const auto& [variable, value] : capability["env"].members())
      box.env.try_emplace(variable, value.str());
    for (const Json& port : capability["ports"].items())
      box.egress.publish.push_back(static_cast<uint16_t>(port.count().value_or(0)));
    Strings devices;
    for (const std::string& device : capability["devices"].strings()) {
      if (!Exists(device)) {
        policy.warnings.push_back(
            Cat("this machine has no ", device, " for the capability ", name));
        continue;
      }
      box.devices.emplace_back(device);
      devices.emplace_back(device);
    }
    if (capability["exception"].is_string()) {
      policy.notes.exceptions.push_back(
          {capability["exception"].bytes(),
           FromJson<std::optional<std::string>>(OrNull(capability["reason"].str())), devices,
           FromJson<std::vector<uint16_t>>(capability["ports"])});
    }
  }

  return absl::OkStatus();
}

}  // namespace agentbox
