#pragma once

// What the floors above give a run: tools, a person to ask, and what earlier runs have learnt.

#include "session/recorded_session.h"

namespace agentbox {

// What a Toolbox hands its calls to: tools of this process, or a keeper's.
class Toolbox::Impl {
 public:
  virtual ~Impl() = default;
  static Toolbox Handle(std::shared_ptr<Impl> impl) { return Toolbox(std::move(impl)); }
  static Impl& Of(const Toolbox& toolbox) { return *toolbox.impl_; }

  virtual std::string List() = 0;
  virtual absl::StatusOr<std::string> Call(std::string_view name, std::string_view arguments) = 0;
  virtual absl::Status Serve(int input, int output) = 0;
  virtual void Close() = 0;
};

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
