#pragma once

#include <string>
#include <vector>

#include "agentbox/box.h"
#include "agentbox/session.h"
#include "base/json.h"
#include "run/context.h"

namespace agentbox {

// The manifest and the caller's grants, with every secret fetched. It is fixed before any box
// starts.
struct Policy {
  static absl::StatusOr<Policy> Resolve(const Runs::Context& context, const Grants& grants);

  // Registers a value to hide. One that is too short for that earns a warning.
  void Hide(std::string_view name, const std::string& value);

  BoxSpec box;  // What every box of the run starts from.
  bool persistent_home = false;
  RedactorOptions redaction;
  std::vector<std::string> warnings;
};

absl::StatusOr<std::string> FetchSecret(const State& state, const std::string& name,
                                        const SecretSpec& spec);

// What a box was given, with no values of variables or secrets, and the home directory as "~".
Json DescribeBox(const BoxSpec& spec, const BoxSetup* setup);

// The bare names of the programs that a shell command starts, as far as they can be told.
std::vector<std::string> ProgramsIn(std::string_view command);

}  // namespace agentbox
