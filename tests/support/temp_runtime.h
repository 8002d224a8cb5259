#pragma once

#include "agentbox/runtime.h"
#include "support/fixtures.h"

namespace agentbox {

// An empty project with the default manifest, and a state directory of its own.
struct TempRuntime {
  TempDir project;
  TempDir state;
  Runtime runtime = Ok(Runtime::Open(
      {.project = project.path(), .state = state.path(), .manifest = Manifest::Default()}));
};

// Waits until the inbox has `count` cards.
inline std::vector<Card> AwaitCards(const Inbox& inbox, size_t count) {
  std::vector<Card> cards;
  Ok(inbox.Await([&] { return (cards = Ok(inbox.List())).size() == count; }, {}));
  return cards;
}

}  // namespace agentbox
