#pragma once

// What the floors above give a session: tools, a person to ask, and what earlier runs have learnt.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agentbox/runs.h"
#include "base/files.h"

namespace agentbox {

class OrchestratorAdapter;

// Asked again and again during a wait, which ends once it is true.
using Cancelled = std::function<bool()>;

// Serves one session. Safe on any thread.
class Attendant {
 public:
  virtual ~Attendant() = default;

  // Starts to serve the agent's boxes, and returns the directory that they are to be shown.
  virtual absl::StatusOr<fs::path> OpenDoor() = 0;
  virtual Toolbox tools() = 0;
  // Ends the calls that are under way and their boxes, and deletes the secrets that were given.
  virtual void Close() = 0;

  // These two work after Close too. With no answer, Approve says no.
  virtual bool Approve(std::string_view host, uint16_t port, const Cancelled& cancelled) = 0;
  virtual absl::Status Review(const RunResult& run) = 0;
};

// A lesson or a skill for an agent's prompt.
struct Offer {
  std::string urn;
  std::string text;
};

struct RunServices {
  using Context = std::shared_ptr<const Runs::Context>;

  std::function<absl::StatusOr<std::unique_ptr<Attendant>>(const Context&, Session::Impl&)> attend;
  std::function<absl::StatusOr<std::vector<Offer>>(const Context&, std::string_view task)> offer;
  std::function<std::shared_ptr<OrchestratorAdapter>(const Context&, const Runs&)> cluster;
};

}  // namespace agentbox
