// The client of an openai/privacy-filter sidecar.

#include <absl/time/clock.h>

#include "agentbox/redactor.h"
#include "base/error.h"
#include "base/json.h"
#include "base/unicode.h"
#include "net/http.h"
#include "net/socket.h"

namespace agentbox {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(5);
constexpr size_t kMaxAnswerBytes = size_t{16} << 20;

// HTTP/1.0, so that the answer is not chunked and ends with the connection.
absl::StatusOr<Json> Classify(uint16_t port, const std::string& text) {
  const Patience patience{.deadline = absl::Now() + kPatience};
  const std::string body = Json::Object({{"text", text}, {"slot", "events"}}).Canonical();
  const HttpHead request{.method = "POST",
                         .target = "/classify",
                         .version = 10,
                         .fields = {{"Host", Cat("127.0.0.1:", port)},
                                    {"Content-Type", "application/json"},
                                    {"Content-Length", Cat(body.size())}}};
  ABX_ASSIGN_OR_RETURN(const UniqueFd socket, Connect(Endpoint::Loopback(port), patience));
  ABX_RETURN_IF_ERROR(Send(socket.get(), request.ToString() + body, patience));
  std::string answer;
  absl::Status received;
  while (received.ok() && answer.size() < kMaxAnswerBytes && absl::Now() < patience.deadline) {
    received = Receive(socket.get(), answer, patience);
  }
  if (absl::IsDeadlineExceeded(received)) return received;
  ABX_ASSIGN_OR_RETURN(const std::optional<size_t> head, MeasureHttpHead(answer));
  ABX_ASSIGN_OR_RETURN(const HttpHead response,
                       ParseHttpResponse(answer.substr(0, head.value_or(0))));
  if (response.status != 200) return absl::UnavailableError(Cat("it answered ", response.status));
  return Json::Parse(answer.substr(head.value_or(0)));
}

absl::StatusOr<std::vector<Detection>> Detect(uint16_t port, std::string_view bytes) {
  // The sidecar counts code points. A byte that is not UTF-8 goes as one replacement character.
  std::string text;
  std::vector<size_t> offsets;
  for (size_t at = 0; at < bytes.size();) {
    const Rune rune = DecodeRune(bytes.substr(at));
    offsets.push_back(at);
    AppendRune(text, rune.size == 0 ? 0xfffd : rune.value);
    at += std::max<size_t>(rune.size, 1);
  }
  offsets.push_back(bytes.size());
  ABX_ASSIGN_OR_RETURN(const Json answer, Classify(port, text));
  if (!answer["spans"].is_array()) return Invalid("its answer has no spans");
  std::vector<Detection> detections;
  for (const Json& span : answer["spans"].items()) {
    const uint64_t start = span["start"].count().value_or(UINT64_MAX);
    const uint64_t end = span["end"].count().value_or(UINT64_MAX);
    if (start > end || end >= offsets.size()) return Invalid("a span lies outside the text");
    detections.push_back({.offset = offsets[start],
                          .size = offsets[end] - offsets[start],
                          .label = span["entity_group"].bytes()});
  }
  return detections;
}

}  // namespace

Detector PrivacyFilterSidecar(uint16_t port) {
  return [port](std::string_view text) -> absl::StatusOr<std::vector<Detection>> {
    absl::StatusOr<std::vector<Detection>> detections = Detect(port, text);
    ABX_RETURN_IF_ERROR(Explain(Cat("the privacy filter on port ", port), detections.status()));
    return detections;
  };
}

}  // namespace agentbox
