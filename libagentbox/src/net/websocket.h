#pragma once

// WebSocket framing (RFC 6455), without any input or output.

#include "base/common.h"

namespace agentbox {

enum class Opcode : uint8_t {
  kMore = 0,
  kText = 1,
  kBinary = 2,
  kClose = 8,
  kPing = 9,
  kPong = 10
};

// What a server answers to a Sec-WebSocket-Key.
std::string WebSocketAccept(std::string_view key);

// A client gives a `mask` of four random bytes.
std::string Frame(Opcode opcode, std::string_view payload, std::string_view mask = {});

class FrameReader {
 public:
  static constexpr size_t kMaxMessageBytes = size_t{128} << 10;
  struct Message {
    Opcode opcode;
    std::string payload;
  };

  explicit FrameReader(bool from_client) : from_client_(from_client) {}

  // Takes a whole message or a control frame off `input`, if there is one. An error is final.
  absl::StatusOr<std::optional<Message>> Next(std::string& input);

 private:
  bool from_client_;
  std::optional<Message> begun_;
};

}  // namespace agentbox
