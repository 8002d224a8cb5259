#include "rpc/message.h"

namespace agentbox {

RpcKind KindOfRpc(const Json& message) {
  using enum RpcKind;
  const Json& id = message["id"];
  if (message["jsonrpc"].str() != "2.0" || !(id.is_null() || IsRpcId(id))) return kInvalid;
  if (!message["method"].str().empty()) return id.is_null() ? kNotification : kRequest;
  return message["result"].is_null() && message["error"].is_null() ? kInvalid : kResponse;
}

Json RpcNotification(std::string_view method, const Json& params) {
  return Json::Object({{"jsonrpc", "2.0"}, {"method", method}, {"params", params}});
}

Json RpcRequest(const Json& id, std::string_view method, const Json& params) {
  return RpcNotification(method, params).Set("id", id);
}

Json RpcResult(const Json& id, Json result) {
  Json response = Json::Object({{"id", id}, {"jsonrpc", "2.0"}});
  response.Set("result", std::move(result));
  return response;
}

Json RpcError(const Json& id, int code, std::string_view message, const Json& data) {
  Json error = Json::Object({{"code", code}, {"message", message}});
  if (!data.is_null()) error.Set("data", data);
  return Json::Object({{"error", error}, {"id", id}, {"jsonrpc", "2.0"}});
}

}  // namespace agentbox
