#pragma once

// MCP's JSON-RPC, in the revisions with a handshake and in 2026-07-28. It keeps nothing between
// messages.

#include <atomic>
#include <mutex>

#include "tools/tool.h"

namespace agentbox {

inline constexpr std::string_view kStatelessRevision = "2026-07-28";

// A call that goes on while other messages are answered.
class SlowCall {
 public:
  SlowCall(Json id, Json progress_token) : id_(std::move(id)), token_(std::move(progress_token)) {}

  const Json& id() const { return id_; }
  void Finish(Json response);
  // The response, or now and then a sign of life; else null. Sets `over` with the response.
  Json Next(bool& over);

  const StopSource stop;

 private:
  Json id_;
  Json token_;
  std::mutex mutex_;
  Json response_;
  absl::Time spoken_ = absl::Now();
  uint64_t signs_ = 0;
};

struct McpAnswer {
  Json response = {};  // Null for a notification, and for a slow call.
  unsigned http_status = 200;
  std::shared_ptr<SlowCall> slow = {};
};

McpAnswer McpError(const Json& id, int code, std::string_view message, unsigned http_status = 400,
                   const Json& data = {});
// The revision that a message names itself; empty in those with a handshake.
std::string_view RevisionIn(const Json& message);
bool IsKnownRevision(std::string_view revision);
McpAnswer AnswerMcp(Tools& tools, const Json& message);

// As Toolbox::Serve.
absl::Status ServeMcp(Tools& tools, int input, int output);

}  // namespace agentbox
