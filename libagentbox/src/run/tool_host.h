#pragma once

// What the floors above give a run: tools, a person to ask, and what earlier runs have learnt.

#include "session/recorded_session.h"

namespace agentbox {

// Serves one session, on which it makes its socket and its approver known. Safe on any thread.
class ToolHost {
 public:
  virtual ~ToolHost() = default;

  virtual Toolbox tools() = 0;
  // Ends the calls that are under way and their boxes, and deletes the secrets that were given.
  virtual void Close() = 0;
  // Draws lessons from an agent's run. It works after Close too.
  virtual absl::Status Review(const RunResult& run) = 0;
};
using MakeToolHost = std::function<std::unique_ptr<ToolHost>(RecordedSession&)>;

// A lesson or a verified function for an agent's prompt.
struct Offer {
  std::string urn;
  std::string text;
};
using FindOffers = std::function<absl::StatusOr<std::vector<Offer>>(std::string_view task)>;

}  // namespace agentbox
