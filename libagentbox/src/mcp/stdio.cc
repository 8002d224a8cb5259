// MCP as one message a line.

#include "mcp/protocol.h"
#include "rpc/peer.h"

namespace agentbox {

absl::Status ServeMcp(Tools& tools, int input, int output) {
  ABX_LET(const Flag finished, Flag::Create());
  const SlowCall::Wake wake = [&finished] { finished.Raise(); };
  JsonRpcPeer client(input, output, kMaxMcpBytes >> 20, kMaxToolDepth);
  std::vector<std::unique_ptr<SlowCall>> slow;
  const auto say = [&](const Json& message) {
    return message.is_null() ? absl::OkStatus() : client.Send(message, {tools.closing()});
  };
  const auto hear = [&](const absl::StatusOr<Json>& message) {
    if (!message.ok()) return say(RpcError({}, kRpcParseError, Cat(message.status().message())));
    if ((*message)["method"].str() == "notifications/cancelled") {
      const Json& id = (*message)["params"]["requestId"];
      std::erase_if(slow, [&id](const auto& call) { return call->id() == id; });
    }
    McpAnswer answer = AnswerMcp(tools, *message, wake);
    if (answer.slow) slow.push_back(std::move(answer.slow));
    return say(answer.response);
  };
  while (true) {
    Deadline deadline{tools.closing()};
    for (const auto& call : slow) deadline.at = std::min(deadline.at, call->due());
    absl::Status status = client.Receive(deadline, hear, slow.empty() ? -1 : finished.fd());
    if (tools.closing().stopped()) return absl::OkStatus();
    if (absl::IsDeadlineExceeded(status)) status = absl::OkStatus();
    if (!status.ok() || client.ended()) return status;
    if (!slow.empty()) finished.Lower();
    std::erase_if(slow, [&](const auto& call) {
      bool over = false;
      status.Update(say(call->Next(over)));
      return over;
    });
    ABX_TRY(status);
  }
}

}  // namespace agentbox
