#pragma once

#include "base/common.h"

namespace agentbox {

inline bool StartsTls(std::string_view bytes) { return bytes.starts_with('\x16'); }

// The server name in the ClientHello that starts `bytes`; nothing while the hello is incomplete.
// InvalidArgument unless it is well formed, under 64 KiB, and names exactly one server.
absl::StatusOr<std::optional<std::string>> ReadServerName(std::string_view bytes);

}  // namespace agentbox
