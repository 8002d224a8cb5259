#pragma once

// MCP's JSON-RPC, in the revisions with a handshake and in 2026-07-28. It keeps nothing between
// messages.

#include "rpc/message.h"
#include "tools/tools.h"

namespace agentbox {

inline constexpr std::string_view kStatelessRevision = "2026-07-28";

// A call that goes on while other messages are answered. Destroying it cancels the call.
class SlowCall {
 public:
  // Is called on the tool's thread once there is a response, but not after the call is destroyed.
  using Wake = std::function<void()>;
  struct Shared;

  SlowCall(const Json& request, std::shared_ptr<Shared> shared)
      : id_(request["id"]),
        token_(request["params"]["_meta"]["progressToken"]),
        shared_(std::move(shared)) {}
  SlowCall(SlowCall&&) = delete;
  ~SlowCall();

  const Json& id() const { return id_; }
  // When the next sign of life is.
  absl::Time due() const;
  // The response, or a sign of life if one is due; else null. Sets `over` with the response.
  Json Next(bool& over);

 private:
  Json id_;
  Json token_;
  std::shared_ptr<Shared> shared_;
  absl::Time spoken_ = absl::Now();
  uint64_t signs_ = 0;
};

struct McpAnswer {
  Json response = {};  // Null for a notification, and for a slow call.
  unsigned http_status = 200;
  std::unique_ptr<SlowCall> slow = {};
};

// The revision that a message names itself; empty in those with a handshake.
std::string_view RevisionIn(const Json& message);
bool IsKnownRevision(std::string_view revision);
McpAnswer AnswerMcp(Tools& tools, const Json& message, const SlowCall::Wake& wake);

Toolbox ToolboxOf(std::shared_ptr<Tools> tools);
// Only of one that ToolboxOf made.
Tools& ToolsOf(const Toolbox& toolbox);

// As Toolbox::Serve.
absl::Status ServeMcp(Tools& tools, int input, int output);
// Serves `setting.session` with tools under its agent's key, on a socket that only its boxes are
// shown, and asks a person about hosts if the manifest says so.
std::unique_ptr<ToolHost> HostTools(Tools::Setting setting);

}  // namespace agentbox
