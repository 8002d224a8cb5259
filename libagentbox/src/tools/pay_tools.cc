
#include "base/unicode.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

constexpr size_t kMaxShownBytes = size_t{256} << 10;

absl::StatusOr<Json> Fetch(const ToolCall& call) {
  Tools& tools = call.tools;
  PayRequest request{.url = call.Text("url"),
                     .method = call.Text("method", "GET"),
                     .body = call.Text("body"),
                     .key = call.Text("key")};
  if (!request.body.empty())
    request.headers["Content-Type"] = call.Text("content_type", "application/json");
  // It leaves by the host, and not through the gate.
  for (const std::string* part : {&request.url, &request.key}) {
    if (tools.redactor().Redact(*part) != *part)
      return Refused("the URL or the key holds what redaction would hide");
  }
  request.body = tools.redactor().Redact(request.body);

  ABX_LET(const PayResponse response, tools.Fetch(request, call.stop));
  if (const absl::StatusOr<Url> url = Url::Parse(request.url); url.ok() && tools.serves_a_box()) {
    ABX_LET(RecordedSession* const session, tools.session());
    ABX_TRY(session->recorder().OnDecision(
        {Lower(url->authority.host), url->port(), "pay", /*allowed=*/true}));
  }
  const std::string_view shown = TruncateUtf8(response.body, kMaxShownBytes);
  const bool is_text = IsUtf8(shown);
  return Json::Object(
      {{"status", response.status},
       {"body", is_text ? shown : ""},
       {"truncated", !is_text || shown.size() < response.body.size()},
       {"payment", response.payment ? Json::ParseOrNull(response.payment->ToJson()) : Json()}});
}

constexpr auto kPayTools =
    std::to_array<Tool>({{"pay_fetch", ToolKind::kWorks,
                          "Fetch a URL, and pay if it asks for that and the owner's policy allows. "
                          "With the same key it is never paid twice.",
                          "url:s method?:s body?:s content_type?:s key?:s",
                          "status:n body:s truncated:b payment?:o", Fetch}});

}  // namespace

std::span<const Tool> PayTools() { return kPayTools; }

}  // namespace agentbox
