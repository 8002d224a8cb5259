#include "api/app.h"
#include "base/encoding.h"
#include "mcp/protocol.h"
#include "net/host.h"

namespace agentbox {
namespace {

constexpr int kHeaderMismatch = -32020;

// Closing the stream cancels the call.
class CallFeed : public Feed {
 public:
  explicit CallFeed(std::unique_ptr<SlowCall> call) : call_(std::move(call)) {}

  bool Pull(std::string& out) override {
    bool over = false;
    if (const Json message = call_->Next(over); !message.is_null())
      Append(out, "data: ", message.Canonical(), "\n\n");
    return !over;
  }

 private:
  std::unique_ptr<SlowCall> call_;
};

std::string Decoded(std::string_view value) {
  if (!value.ends_with("?=") || !Consume(value, "=?base64?") || value.size() < 2) return Cat(value);
  return FromBase64(value.substr(0, value.size() - 2)).value_or("");
}

// A page of another site may not call, even if a browser would send its credentials.
bool IsForeign(const Call& call) {
  const std::string origin = call.head.Get("Origin");
  if (origin.empty() || origin == call.caller.origin) return false;
  const absl::StatusOr<Url> url = Url::Parse(origin);
  return !url.ok() || (url->authority.host != "localhost" && url->authority.host != "127.0.0.1");
}

McpAnswer Answer(const Call& call, Tools& tools) {
  const absl::StatusOr<Json> parsed = Json::Parse(call.body, kMaxToolDepth);
  if (!parsed.ok()) return {RpcError({}, kRpcParseError, Cat(parsed.status().message())), 400};
  const Json& message = *parsed;
  const Json& id = message["id"];
  const std::string revision = call.head.Get("MCP-Protocol-Version");
  const std::string_view method = message["method"].str();
  if (!id.is_null() && (revision == kStatelessRevision || !RevisionIn(message).empty())) {
    if (RevisionIn(message).empty())
      return {RpcError(id, kRpcInvalidParams, "_meta needs protocolVersion"), 400};
    if (revision != RevisionIn(message) || call.head.Get("Mcp-Method") != method ||
        (method == "tools/call" &&
         Decoded(call.head.Get("Mcp-Name")) != message["params"]["name"].str()))
      return {RpcError(id, kHeaderMismatch, "the headers do not say what the body does"), 400};
  } else if (!revision.empty() && !IsKnownRevision(revision)) {
    return {RpcError(id, kRpcInvalidRequest, "that revision of MCP is not spoken here"), 400};
  }
  return AnswerMcp(tools, message, [&app = call.app] { app.WakeFeeds(); });
}

}  // namespace

absl::StatusOr<Reply> ServeMcpRequest(Call& call) {
  if (IsForeign(call)) return Refused("another site may not call the tools");
  ABX_LET(const Toolbox toolbox, call.app.OwnTools());
  McpAnswer answer = Answer(call, ToolsOf(toolbox));
  if (answer.slow) {
    Reply reply = TextReply("", "text/event-stream");
    reply.feed = std::make_shared<CallFeed>(std::move(answer.slow));
    return reply;
  }
  Reply reply = answer.response.is_null() ? Reply() : JsonReply(answer.response);
  reply.status = answer.http_status;
  return reply;
}

}  // namespace agentbox
