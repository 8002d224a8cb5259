#include "mcp/protocol.h"

#include <array>

#include "agentbox/version.h"
#include "base/error.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

constexpr std::array<std::string_view, 5> kRevisions = {kStatelessRevision, "2025-11-25",
                                                        "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr int kInvalidRequest = -32600;
constexpr int kUnknownMethod = -32601;
constexpr int kInvalidParams = -32602;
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
  Json response = Json::Object({{"id", id}, {"jsonrpc", "2.0"}});
  response.Set("result", std::move(result));
  return response;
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

McpAnswer CallTool(Tools& tools, const Json& message, bool stateless) {
  const Json& id = message["id"];
  const Json& params = message["params"];
  const Tool* tool = tools.Find(params["name"].str());
  if (tool == nullptr) return McpError(id, kInvalidParams, "there is no such tool", 200);
  const Json given = params["arguments"].is_null() ? Json::Object() : params["arguments"];
  if (!tool->is_slow()) return {Response(id, ToolResult(tools.Call(*tool, given, {})), stateless)};
  auto slow = std::make_shared<SlowCall>(id, params["_meta"]["progressToken"]);
  const absl::Status started = tools.Spawn([&tools, tool, given, slow, stateless] {
    slow->Finish(
        Response(slow->id(), ToolResult(tools.Call(*tool, given, slow->stop.token())), stateless));
  });
  if (!started.ok()) return {Response(id, ToolResult(started), stateless)};
  return {.slow = std::move(slow)};
}

}  // namespace

void SlowCall::Finish(Json response) {
  const std::lock_guard lock(mutex_);
  response_ = std::move(response);
}

Json SlowCall::Next(bool& over) {
  const std::lock_guard lock(mutex_);
  over = !response_.is_null();
  if (over || token_.is_null() || absl::Now() - spoken_ < kSignOfLife) return response_;
  spoken_ = absl::Now();
  return Json::Object(
      {{"jsonrpc", "2.0"},
       {"method", "notifications/progress"},
       {"params", Json::Object({{"progressToken", token_}, {"progress", ++signs_}})}});
}

McpAnswer McpError(const Json& id, int code, std::string_view message, unsigned http_status,
                   const Json& data) {
  Json error = Json::Object({{"code", code}, {"message", message}});
  if (!data.is_null()) error.Set("data", data);
  return {Json::Object({{"jsonrpc", "2.0"}, {"id", id}, {"error", error}}), http_status};
}

std::string_view RevisionIn(const Json& message) { return Meta(message, "protocolVersion").str(); }
bool IsKnownRevision(std::string_view revision) { return Has(kRevisions, revision); }

McpAnswer AnswerMcp(Tools& tools, const Json& message) {
  const Json& id = message["id"];
  const std::string_view method = message["method"].str();
  const bool named = id.is_string() || id.number();
  const bool answers = !message["result"].is_null() || !message["error"].is_null();
  if (message["jsonrpc"].str() != "2.0" || (method.empty() && !answers) || !(named || id.is_null()))
    return McpError(named ? id : Json(), kInvalidRequest, "expected one JSON-RPC 2.0 request");
  if (!named || method.empty()) return {.http_status = 202};

  const std::string_view revision = RevisionIn(message);
  const bool stateless = revision == kStatelessRevision;
  if (!revision.empty() && !IsKnownRevision(revision)) {
    return McpError(id, kUnsupportedRevision, "that revision of MCP is not spoken here", 400,
                    Json::Object({{"supported", Revisions()}, {"requested", revision}}));
  }
  if (stateless ? !Meta(message, "clientCapabilities").is_object() : method == "server/discover")
    return McpError(id, kInvalidParams, "_meta needs protocolVersion and clientCapabilities");

  if (method == "tools/call") return CallTool(tools, message, stateless);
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
    return McpError(id, kUnknownMethod, "there is no such method", stateless ? 404 : 200);
  }
  return {Response(id, std::move(result), stateless)};
}

}  // namespace agentbox
