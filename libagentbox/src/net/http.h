#pragma once

// HTTP/1 message framing, without any input or output.

#include <cstddef>

#include "base/common.h"

namespace agentbox {

inline constexpr size_t kMaxHttpHeadBytes = size_t{64} << 10;

struct HttpHead {
  // The values of the fields of that name, in any case.
  std::vector<std::string_view> Find(std::string_view name) const;
  // The first of them, or nothing.
  std::string Get(std::string_view name) const;
  void Remove(std::string_view name);
  // Replaces every field of that name.
  void Set(std::string_view name, std::string_view value);
  std::string ToString() const;

  std::string method;  // Empty in a response.
  std::string target;
  unsigned status = 0;
  std::string reason;
  unsigned version = 11;
  std::vector<std::pair<std::string, std::string>> fields;
};

// The size of the head at the start of `bytes`; nothing while it is incomplete. OutOfRange past
// kMaxHttpHeadBytes.
absl::StatusOr<std::optional<size_t>> MeasureHttpHead(std::string_view bytes);

absl::StatusOr<HttpHead> ParseHttpResponse(std::string_view head);
// Such as "Not Found".
std::string_view ReasonFor(unsigned status);

// One request or response: its head, and where its body ends.
template <bool kIsRequest>
class HttpMessage {
 public:
  // Refuses a request whose framing two servers could read differently. For a response, `method` is
  // the request's.
  static absl::StatusOr<HttpMessage> Parse(std::string_view head, std::string_view method = {});

  HttpHead& head() { return head_; }
  const HttpHead& head() const { return head_; }

  // Moves what belongs to the body, still in its transfer coding, from `input` to `output`. What is
  // left is an unfinished chunk header or, once complete(), bytes after the message.
  absl::Status TakeBody(std::string& input, std::string& output) {
    return Read(input, &output, nullptr);
  }
  // The same, without the coding.
  absl::Status DecodeBody(std::string& input, std::string& output) {
    return Read(input, nullptr, &output);
  }
  // Notes that the connection has closed. Returns whether that completes the body.
  bool EndsAtClose();
  bool complete() const;

 private:
  struct Parser;
  HttpMessage() = default;
  absl::Status Read(std::string& input, std::string* coded, std::string* decoded);

  std::unique_ptr<Parser, void (*)(Parser*)> parser_ = {nullptr, nullptr};
  HttpHead head_;
};

using HttpRequest = HttpMessage<true>;
using HttpResponse = HttpMessage<false>;

}  // namespace agentbox
