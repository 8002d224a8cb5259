#include "mcp/protocol.h"

#include "agentbox/version.h"

namespace agentbox {

struct SlowCall::Shared {
  StopSource stop;
  std::mutex mutex;
  Wake wake;
  Json response;
};

namespace {

constexpr std::array<std::string_view, 5> kRevisions = {kStatelessRevision, "2025-11-25",
                                                        "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr int kUnsupportedRevision = -32022;
// Clients drop a call that has been silent for a minute.
constexpr absl::Duration kSignOfLife = absl::Seconds(15);

const Json& Meta(const Json& message, std::string_view name) {
  return message["params"]["_meta"][Cat("io.modelcontextprotocol/", name)];
}

Json ServerInfo() { return Json::Object({{"name", "agentbox"}, {"version", Version()}}); }
Json Capabilities() { return Json::Object({{"tools", Json::Object()}}); }
Json Revisions() { return std::vector(kRevisions.begin(), kRevisions.end()); }

Json Response(const Json& id, Json result, bool stateless) {
  if (stateless) {
    result.Set("resultType", "complete");
    result.Set("_meta", Json::Object({{"io.modelcontextprotocol/serverInfo", ServerInfo()}}));
  }
  return RpcResult(id, std::move(result));
}

Json ToolResult(absl::StatusOr<Json> outcome) {
  Json content = Json::Object({{"type", "text"}});
  Json result;
  if (outcome.ok()) {
    content.Set("text", outcome->Canonical());
    result.Set("structuredContent", *std::move(outcome));
  } else {
    const Json problem = Json::Object({{"ok", false}, {"error", Cat(outcome.status().message())}});
    content.Set("text", problem.Canonical());
    result.Set("isError", true);
  }
  result.Set("content", std::move(Json().Push(std::move(content))));
  return result;
}

McpAnswer CallTool(Tools& tools, const Json& message, bool stateless, const SlowCall::Wake& wake) {
  const Json& id = message["id"];
  const Json& params = message["params"];
  const Tool* tool = tools.Find(params["name"].str());
  if (tool == nullptr) return {RpcError(id, kRpcInvalidParams, "there is no such tool")};
  const Json given = params["arguments"].is_null() ? Json::Object() : params["arguments"];
  if (!tool->is_slow()) return {Response(id, ToolResult(tools.Call(*tool, given, {})), stateless)};
  const auto shared = std::make_shared<SlowCall::Shared>();
  shared->wake = wake;
  const absl::Status started = tools.Spawn([&tools, tool, id, given, shared, stateless] {
    Json result = ToolResult(tools.Call(*tool, given, shared->stop.token()));
    const std::lock_guard lock(shared->mutex);
    shared->response = Response(id, std::move(result), stateless);
    if (!shared->stop.stopped()) shared->wake();
  });
  if (!started.ok()) return {Response(id, ToolResult(started), stateless)};
  return {.slow = std::make_unique<SlowCall>(message, shared)};
}

}  // namespace

SlowCall::~SlowCall() {
  const std::lock_guard lock(shared_->mutex);
  shared_->stop.Stop();
}

absl::Time SlowCall::due() const {
  return token_.is_null() ? absl::InfiniteFuture() : spoken_ + kSignOfLife;
}

Json SlowCall::Next(bool& over) {
  const std::lock_guard lock(shared_->mutex);
  over = !shared_->response.is_null();
  if (over || absl::Now() < due()) return shared_->response;
  spoken_ = absl::Now();
  return RpcNotification("notifications/progress",
                         Json::Object({{"progressToken", token_}, {"progress", ++signs_}}));
}

std::string_view RevisionIn(const Json& message) { return Meta(message, "protocolVersion").str(); }
bool IsKnownRevision(std::string_view revision) { return Has(kRevisions, revision); }

McpAnswer AnswerMcp(Tools& tools, const Json& message, const SlowCall::Wake& wake) {
  const Json& id = message["id"];
  const RpcKind kind = KindOfRpc(message);
  if (kind == RpcKind::kInvalid) {
    const Json known = IsRpcId(id) ? id : Json();
    return {RpcError(known, kRpcInvalidRequest, "expected one JSON-RPC 2.0 request"), 400};
  }
  if (kind != RpcKind::kRequest) return {.http_status = 202};

  const std::string_view method = message["method"].str();
  const std::string_view revision = RevisionIn(message);
  const bool stateless = revision == kStatelessRevision;
  if (!revision.empty() && !IsKnownRevision(revision)) {
    const Json data = Json::Object({{"supported", Revisions()}, {"requested", revision}});
    return {RpcError(id, kUnsupportedRevision, "that revision of MCP is not spoken here", data),
            400};
  }
  if (stateless ? !Meta(message, "clientCapabilities").is_object() : method == "server/discover")
    return {RpcError(id, kRpcInvalidParams, "_meta needs protocolVersion and clientCapabilities"),
            400};

  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the answer owns the call.
  if (method == "tools/call") return CallTool(tools, message, stateless, wake);
  Json result = Json::Object();
  if (stateless) result.Set("ttlMs", 60000).Set("cacheScope", "private");
  if (method == "tools/list") {
    result.Set("tools", tools.Describe());
  } else if (method == "server/discover") {
    result.Set("supportedVersions", Revisions()).Set("capabilities", Capabilities());
  } else if (method == "initialize" && !stateless) {
    const std::string_view wanted = message["params"]["protocolVersion"].str();
    const bool spoken = IsKnownRevision(wanted) && wanted != kStatelessRevision;
    result.Set("protocolVersion", spoken ? wanted : kRevisions[1]);
    result.Set("capabilities", Capabilities()).Set("serverInfo", ServerInfo());
  } else if (method != "ping" || stateless) {
    return {RpcError(id, kRpcUnknownMethod, "there is no such method"), stateless ? 404U : 200U};
  }
  return {Response(id, std::move(result), stateless)};
}

}  // namespace agentbox
