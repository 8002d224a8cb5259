#include <unistd.h>

#include <thread>

#include "rpc/peer.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

// A peer that reads what the test writes to a pipe.
struct Listening {
  // Each message, or the words of its error, until nothing more is there.
  std::vector<std::string> Drain() {
    std::vector<std::string> heard;
    const auto hear = [&heard](const absl::StatusOr<Json>& message) {
      heard.push_back(message.ok() ? message->Canonical() : Cat('!', message.status().message()));
      return absl::OkStatus();
    };
    while (!peer.ended() && peer.Receive(Deadline::After(absl::ZeroDuration()), hear).ok()) {
    }
    return heard;
  }
  std::vector<std::string> After(std::string_view bytes) {
    Ok(WriteAll(pipe.write.get(), bytes, "the pipe"));
    return Drain();
  }

  Pipe pipe = Ok(Pipe::Create());
  JsonRpcPeer peer{pipe.read.get(), -1, /*max_mebibytes=*/1};
};

TEST_CASE("JSON-RPC messages are told apart", "[rpc]") {
  using enum RpcKind;
  for (const auto& [text, kind] : std::vector<std::pair<const char*, RpcKind>>{
           {R"({"jsonrpc":"2.0","method":"m","id":0})", kRequest},
           {R"({"jsonrpc":"2.0","method":"m","id":""})", kRequest},
           {R"({"jsonrpc":"2.0","method":"m"})", kNotification},
           {R"({"jsonrpc":"2.0","result":1,"id":1})", kResponse},
           {R"({"jsonrpc":"2.0","error":{},"id":null})", kResponse},
           {R"({"jsonrpc":"1.0","method":"m","id":1})", kInvalid},
           {R"({"jsonrpc":"2.0","method":"m","id":[1]})", kInvalid},
           {R"({"jsonrpc":"2.0","method":1,"id":1})", kInvalid},
           {R"([{"jsonrpc":"2.0","method":"m","id":1}])", kInvalid}}) {
    CAPTURE(text);
    CHECK(KindOfRpc(Ok(Json::Parse(text))) == kind);
  }
}

TEST_CASE("JSON-RPC messages have the specification's members", "[rpc]") {
  CHECK(RpcRequest(1, "m", Json::Array{2}).Canonical() ==
        R"({"id":1,"jsonrpc":"2.0","method":"m","params":[2]})");
  CHECK(RpcNotification("m", Json::Object()).Canonical() ==
        R"({"jsonrpc":"2.0","method":"m","params":{}})");
  CHECK(RpcResult("a", 19).Canonical() == R"({"id":"a","jsonrpc":"2.0","result":19})");
  CHECK(RpcError({}, kRpcParseError, "no").Canonical() ==
        R"({"error":{"code":-32700,"message":"no"},"id":null,"jsonrpc":"2.0"})");
  CHECK(RpcError(1, 2, "no", 3)["error"]["data"].count() == 3);
}

TEST_CASE("a peer's lines are whole wherever the stream splits", "[rpc]") {
  const std::string_view text = "\xef\xbb\xbf{\"a\": 1}\r\n \n[2]\n3";
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    CAPTURE(cut);
    Listening link;
    std::string heard = Join(link.After(text.substr(0, cut)), "");
    heard += Join(link.After(text.substr(cut)), "");
    CHECK((heard == R"({"a":1}[2])" && !link.peer.ended()));
    link.pipe.write.Reset();
    CHECK((Join(link.Drain(), "") == "3" && link.peer.ended()));
  }
}

TEST_CASE("a line over the limit is one error, and the next is heard", "[rpc]") {
  Listening link;
  const auto mebibyte_and = [&link](std::string_view rest) {
    for (int i = 0; i < 256; ++i) link.After(std::string(4095, ' ') + (i == 255 ? '7' : ' '));
    return Join(link.After(rest), "|");
  };
  CHECK(mebibyte_and("\n") == "7");
  CHECK(mebibyte_and(" \n8\n") == "!the message is over the limit of 1 MiB|8");
}

TEST_CASE("a peer that does not read holds up a write only until the stop", "[rpc]") {
  const Pipe pipe = Ok(Pipe::Create());
  const StopSource stop;
  const std::jthread stopper([&] {
    Deadline().Await(pipe.read.get(), POLLIN).IgnoreError();
    stop.Stop();
  });
  const JsonRpcPeer peer(-1, pipe.write.get(), 1);
  CHECK(absl::IsCancelled(peer.Send(std::string(size_t{2} << 20, 'x'), {stop.token()})));
}

}  // namespace
}  // namespace agentbox
