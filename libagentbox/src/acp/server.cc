#include "acp/conversation.h"
#include "agentbox/version.h"
#include "base/crypto.h"
#include "base/files.h"
#include "rpc/peer.h"

namespace agentbox {
namespace {

constexpr int kAcpInternalError = -32603;
constexpr int kAcpNotFound = -32002;
constexpr size_t kMaxAcpMebibytes = 16;

class AcpServer {
 public:
  explicit AcpServer(const AcpOptions& options)
      : options_(options), peer_(options.input_fd, options.output_fd, kMaxAcpMebibytes) {}
  AcpServer(const AcpServer&) = delete;
  AcpServer& operator=(const AcpServer&) = delete;
  ~AcpServer() {
    for (const auto& entry : conversations_) entry.second->Cancel();
  }

  absl::Status Serve() {
    const std::stop_callback on_stop(options_.stop, [this] { stop_.Stop(); });
    const auto hear = [this](const absl::StatusOr<Json>& message) {
      message.ok() ? Take(*message)
                   : Send(RpcError({}, kRpcParseError, Cat(message.status().message())));
      return absl::OkStatus();
    };
    absl::Status status;
    while (status.ok() && !peer_.ended()) status = peer_.Receive({stop_.token()}, hear);
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  }

 private:
  // An editor that has gone is no reason to leave a record unsealed.
  void Send(const Json& message) {
    const std::lock_guard lock(send_mutex_);
    if (!peer_.Send(message, {stop_.token()}).ok()) stop_.Stop();
  }

  void Reply(const Json& id, const absl::StatusOr<Json>& result) {
    const absl::Status& status = result.status();
    int code = absl::IsNotFound(status) ? kAcpNotFound : kAcpInternalError;
    if (absl::IsInvalidArgument(status) || absl::IsOutOfRange(status)) code = kRpcInvalidParams;
    if (absl::IsUnimplemented(status)) code = kRpcUnknownMethod;
    Send(result.ok() ? RpcResult(id, *result) : RpcError(id, code, Cat(status.message())));
  }

  void Take(const Json& message) {
    const RpcKind kind = KindOfRpc(message);
    const std::string_view method = message["method"].str();
    const Json& params = message["params"];
    if (kind == RpcKind::kInvalid)
      Send(RpcError({}, kRpcInvalidRequest, "that is not a JSON-RPC 2.0 message"));
    if (kind == RpcKind::kNotification && method == "session/cancel") {
      if (const auto found = Find(params); found.ok()) (*found)->Cancel();
    }
    if (kind != RpcKind::kRequest) return;
    const Json& id = message["id"];
    if (method == "initialize") {
      Reply(id, Introduce());
    } else if (method == "session/new" || method == "session/load") {
      Open(id, params, method == "session/load");
    } else if (method != "session/prompt") {
      Reply(id, absl::UnimplementedError(Cat("there is no method ", method)));
    } else if (const absl::Status started = Prompt(id, params); !started.ok()) {
      Reply(id, started);
    }
  }

  Json Introduce() const {
    const Json abilities = Json::Object(
        {{"loadSession", true}, {"promptCapabilities", Json::Object({{"embeddedContext", true}})}});
    return Json::Object({{"protocolVersion", 1},
                         {"agentCapabilities", abilities},
                         {"authMethods", Json::Array()},
                         {"agentInfo", Json::Object({{"name", "abx"},
                                                     {"title", options_.run.agent + " in a box"},
                                                     {"version", Version()}})}});
  }

  absl::StatusOr<AcpConversation*> Find(const Json& params) {
    const auto found = conversations_.find(params["sessionId"].bytes());
    if (found == conversations_.end())
      return NotFound("there is no such session; start one, or load it");
    return found->second.get();
  }

  absl::StatusOr<AcpConversation*> Make(const std::string& name, const Json& params) {
    if (conversations_.contains(name)) return conversations_[name].get();
    RuntimeOptions place = options_.runtime;
    place.project = params["cwd"].bytes();
    if (!place.project.is_absolute()) return Invalid("cwd must be an absolute path");
    ABX_LET(Runtime runtime, Runtime::Open(place));
    RunOptions run = options_.run;
    run.name = name;
    const auto send = [this, name](const Json& update) {
      Send(RpcNotification("session/update",
                           Json::Object({{"sessionId", name}, {"update", update}})));
    };
    return (conversations_[name] = std::make_unique<AcpConversation>(std::move(runtime), run,
                                                                     params["mcpServers"], send))
        .get();
  }

  void Open(const Json& id, const Json& params, bool load) {
    const auto open = [&]() -> absl::StatusOr<AcpConversation*> {
      ABX_LET(const std::string random, RandomHex(4));
      const std::string name = load ? params["sessionId"].bytes() : "editor-" + random;
      ABX_LET(AcpConversation* const conversation, Make(name, params));
      if (const absl::Status recalled = load ? conversation->Recall() : absl::OkStatus();
          !recalled.ok()) {
        conversations_.erase(name);
        return recalled;
      }
      Reply(id, load ? Json::Object() : Json::Object({{"sessionId", name}}));
      return conversation;
    };
    const absl::StatusOr<AcpConversation*> opened = open();
    opened.ok() ? (*opened)->OfferCommands() : Reply(id, opened.status());
  }

  absl::Status Prompt(const Json& id, const Json& params) {
    ABX_LET(AcpConversation* const conversation, Find(params));
    return conversation->Prompt(params["prompt"], [this,
                                                   id](const absl::StatusOr<std::string>& reason) {
      reason.ok() ? Reply(id, Json::Object({{"stopReason", *reason}})) : Reply(id, reason.status());
    });
  }

  const AcpOptions& options_;
  StopSource stop_;
  std::mutex send_mutex_;
  JsonRpcPeer peer_;
  std::map<std::string, std::unique_ptr<AcpConversation>> conversations_;
};

}  // namespace

absl::Status ServeAcp(const AcpOptions& options) {
  const RunOptions& run = options.run;
  if (run.agent.empty()) return Invalid("name the agent that the editor is to drive");
  if (!run.task.empty() || !run.name.empty() || !run.resume.empty() || !run.from.empty() ||
      !run.replay.empty() || run.terminal || run.detachable)
    return Invalid("the editor gives each run its task, its name and the run before it");
  return AcpServer(options).Serve();
}

}  // namespace agentbox
