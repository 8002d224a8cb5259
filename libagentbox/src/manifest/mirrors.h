#pragma once

// The user's package mirrors, read from each package manager's own settings. A box is told their
// addresses, and the gate holds their credentials.

#include "manifest/recipes.h"
#include "manifest/users_settings.h"
#include "net/host.h"

namespace agentbox {

void AddMirrors(const Recipe& recipe, Reach& reach);

// The rest is for the readers of each package manager's settings.

// The value of an Authorization header, and the secret in it.
struct MirrorLogin {
  static MirrorLogin Basic(std::string_view user, std::string_view password);

  std::string header;
  std::string secret;
};

enum class MirrorClient : uint8_t {
  kReadsNetrc,
  kPlain,
  kJvm,  // It uses no proxy, so it is given a port of the box's loopback.
};

// Lets a box download from a mirror, and returns the URL for it to use; empty if `address` is none.
// Without a `login`, that of the URL is taken, or that of ~/.netrc if the client would.
std::string AddMirror(std::string_view address, MirrorLogin login, Reach& reach,
                      MirrorClient client = MirrorClient::kReadsNetrc);

// `first` is the mirror that the recipe's own keys found, if any.
void AddNodeMirrors(std::string first, Reach& reach);
void AddJvmMirrors(Reach& reach);

}  // namespace agentbox
