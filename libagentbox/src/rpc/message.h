#pragma once

// The messages of JSON-RPC 2.0. There are no batches.

#include "base/json.h"

namespace agentbox {

inline constexpr int kRpcParseError = -32700;
inline constexpr int kRpcInvalidRequest = -32600;
inline constexpr int kRpcUnknownMethod = -32601;
inline constexpr int kRpcInvalidParams = -32602;

enum class RpcKind : uint8_t { kInvalid, kRequest, kNotification, kResponse };

RpcKind KindOfRpc(const Json& message);
inline bool IsRpcId(const Json& id) { return id.is_string() || id.number(); }

Json RpcNotification(std::string_view method, const Json& params);
Json RpcRequest(const Json& id, std::string_view method, const Json& params);
Json RpcResult(const Json& id, Json result);
Json RpcError(const Json& id, int code, std::string_view message, const Json& data = {});

}  // namespace agentbox
