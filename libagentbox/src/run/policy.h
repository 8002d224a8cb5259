#pragma once

#include <string>
#include <vector>

#include "agentbox/box.h"
#include "agentbox/session.h"
#include "base/json.h"
#include "manifest/recipes.h"
#include "oci/root_store.h"
#include "run/context.h"

namespace agentbox {

// What a box gets in place of a key that is brokered.
inline constexpr std::string_view kStandInKey = "agentbox-stand-in";

// The manifest and the caller's grants, with every secret fetched. It is fixed before any box
// starts.
struct Policy {
  // `image` is as for Equip.
  static absl::StatusOr<Policy> Resolve(const Runs::Context& context, const Grants& grants,
                                        const std::string& image = {});

  // Registers a value to hide. One that is too short for that earns a warning.
  void Hide(std::string_view name, const std::string& value);

  // A route on a port that is still free. `header` is as in the manifest.
  BrokerRoute NextRoute(const std::string& url, std::string_view header) const;
  BoxSpec SetupBox() const;

  BoxSpec box;  // What every box of the run starts from.
  Reach setup;  // In place of the box's own, for verify.setup.
  std::vector<KeyDelivery> deliveries;
  bool persistent_home = false;
  RedactorOptions redaction;
  std::vector<std::string> warnings;
  std::optional<Root> root;
  std::vector<Json> capabilities;  // Those whose programs are there.
  Json notes;                      // The image and the exceptions, for the record.
};

absl::StatusOr<std::string> FetchSecret(const State& state, const std::string& name,
                                        const SecretSpec& spec);

// Whether `text` would be recorded as it is.
bool Survives(const Redactor& redactor, const std::string& text);

// What a box was given, with no values of variables or secrets, and the home directory as "~".
Json DescribeBox(const BoxSpec& spec, const BoxSetup* setup, const Json& notes = {});

// The bare names of the programs that a shell command starts, as far as they can be told.
std::vector<std::string> ProgramsIn(std::string_view command);

}  // namespace agentbox
