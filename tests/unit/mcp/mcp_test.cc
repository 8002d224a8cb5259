#include <sys/socket.h>

#include <deque>
#include <future>

#include "rpc/peer.h"
#include "support/temp_runtime.h"

namespace agentbox {
namespace {

Pipe SocketPair() {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

struct McpClient : TempRuntime {
  ~McpClient() { toolbox.Close(); }

  Json Next() {
    while (heard.empty()) {
      Ok(server.Receive({}, [this](const absl::StatusOr<Json>& message) {
        heard.push_back(Ok(message));
        return absl::OkStatus();
      }));
    }
    Json first = heard.front();
    heard.pop_front();
    return first;
  }
  Json Ask(std::string_view method, const Json& params = Json::Object()) {
    Ok(server.Send(RpcRequest(1, method, params), {}));
    return Next();
  }
  Card RaiseQuestion() {
    const Json call = Ok(Json::Parse(R"({"name":"confirm_action","arguments":{"title":"Go?"}})"));
    Ok(server.Send(RpcRequest("slow", "tools/call", call), {}));
    return AwaitCards(inbox, 1)[0];
  }

  Inbox inbox = runtime.inbox();
  Toolbox toolbox = Ok(runtime.OpenToolbox());
  Pipe ends = SocketPair();
  JsonRpcPeer server{ends.write.get(), ends.write.get(), 4};
  std::deque<Json> heard;
  std::future<absl::Status> served = std::async(
      std::launch::async, [this] { return toolbox.Serve(ends.read.get(), ends.read.get()); });
};

TEST_CASE("MCP agrees on a revision, and names what is wrong with a message", "[mcp]") {
  McpClient client;
  const auto agreed = [&client](const char* wanted) {
    const Json answer = client.Ask("initialize", Json::Object({{"protocolVersion", wanted}}));
    return answer["result"]["protocolVersion"].bytes();
  };
  CHECK(agreed("2024-11-05") == "2024-11-05");
  CHECK(agreed("1999-01-01") == "2025-11-25");
  CHECK(client.Ask("nothing")["error"]["code"].number() == -32601);
  CHECK(client.Ask("tools/call", Json::Object({{"name", "x"}}))["error"]["code"].number() ==
        -32602);
  Ok(WriteAll(client.ends.write.get(), "{\n[]\n", "the socket"));
  CHECK(client.Next()["error"]["code"].number() == -32700);
  CHECK(client.Next()["error"]["code"].number() == -32600);
  client.toolbox.Close();
  Ok(client.served.get());
}

TEST_CASE("a slow call is answered after the messages that followed it", "[mcp]") {
  McpClient client;
  const Card card = client.RaiseQuestion();
  CHECK(client.Ask("ping")["id"].count() == 1);
  Ok(client.inbox.Answer(card.id, {.value = "yes", .at_once = true}));
  const Json response = client.Next();
  CHECK(response["id"].str() == "slow");
  CHECK(response["result"]["structuredContent"]["confirmed"].is_true());
}

TEST_CASE("a slow call that is cancelled or left withdraws its card", "[mcp]") {
  McpClient client;
  client.RaiseQuestion();
  Ok(client.server.Send(
      RpcNotification("notifications/cancelled", Json::Object({{"requestId", "slow"}})), {}));
  AwaitCards(client.inbox, 0);
  CHECK(client.Ask("ping")["id"].count() == 1);
  client.RaiseQuestion();
  client.ends.write.Reset();
  Ok(client.served.get());
  AwaitCards(client.inbox, 0);
}

}  // namespace
}  // namespace agentbox
