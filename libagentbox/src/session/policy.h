#pragma once

#include <string>
#include <vector>

#include "agentbox/box.h"
#include "agentbox/session.h"
#include "agentbox/state.h"
#include "base/json.h"
#include "manifest/recipes.h"
#include "oci/root_store.h"
#include "record/box_policy.h"

namespace agentbox {

// What a box gets in place of a key that is brokered.
inline constexpr std::string_view kStandInKey = "agentbox-stand-in";

// The manifest and the caller's grants, with every secret fetched. It is fixed before any box
// starts.
struct Policy {
  // `image` is as for AddCapabilities.
  static absl::StatusOr<Policy> Resolve(const Project& project, const State& state,
                                        const Grants& grants, const std::string& image = {});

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
  PolicyNotes notes;
};

// The bare names of the programs that a shell command starts, as far as they can be told.
std::vector<std::string> ProgramsIn(std::string_view command);

}  // namespace agentbox
