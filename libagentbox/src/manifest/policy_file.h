#pragma once

#include "manifest/keys.h"
#include "manifest/layer.h"

namespace agentbox {

// The settings of a TOML file other than a manifest, each checked against `keys` and in the order
// written. InvalidArgument gives the line of the first fault; an unknown key is one. `name` stands
// for the file in that.
absl::StatusOr<std::vector<Setting>> ReadPolicyFile(std::string_view name, std::string_view text,
                                                    std::span<const Key> keys);

}  // namespace agentbox
