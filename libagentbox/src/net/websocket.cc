#include "net/websocket.h"

#include <array>

#include <openssl/sha.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"

namespace agentbox {
namespace {

void ApplyMask(std::string& bytes, size_t first, std::string_view mask) {
  for (size_t i = first; !mask.empty() && i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(bytes[i] ^ mask[(i - first) % 4]);
}

}  // namespace

std::string WebSocketAccept(std::string_view key) {
  const std::string text = Cat(key, "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
  std::array<uint8_t, SHA_DIGEST_LENGTH> digest{};
  SHA1(AsUnsigned(text), text.size(), digest.data());
  return ToBase64(AsBytes(digest));
}

std::string Frame(Opcode opcode, std::string_view payload, std::string_view mask) {
  const size_t size = payload.size();
  size_t extra = size < 126 ? 0 : 2;
  if (size > UINT16_MAX) extra = 8;
  const size_t first = extra == 0 ? size : 126 + (extra / 8);
  std::string frame = {static_cast<char>(0x80 | static_cast<uint8_t>(opcode)),
                       static_cast<char>(first | (mask.empty() ? 0 : 0x80))};
  while (extra-- > 0) frame += static_cast<char>(size >> (8 * extra));
  Append(frame, mask, payload);
  ApplyMask(frame, frame.size() - size, mask);
  return frame;
}

absl::StatusOr<std::optional<FrameReader::Message>> FrameReader::Next(std::string& input) {
  while (input.size() >= 2) {
    const auto byte = [&input](size_t at) { return static_cast<uint8_t>(input[at]); };
    const bool last = (byte(0) & 0x80) != 0;
    const int code = byte(0) & 0x7f;
    const bool control = code >= 8;
    uint64_t size = byte(1) & 0x7fU;
    if (code > 10 || (code > 2 && !control) || (control && (!last || size > 125)) ||
        (!control && (code == 0) != begun_.has_value()) || (byte(1) > 0x7f) != from_client_)
      return Invalid("a malformed WebSocket frame");
    const size_t extra = size < 126 ? 0 : 2 + (6 * (size - 126));
    const size_t head = 2 + extra + (from_client_ ? 4 : 0);
    if (input.size() < head) break;
    if (extra > 0) size = 0;
    for (size_t i = 0; i < extra; ++i) size = (size << 8) | byte(2 + i);
    if (size > kMaxMessageBytes - (begun_ && !control ? begun_->payload.size() : 0))
      return TooLarge("a WebSocket message is over the limit of 128 KiB");
    if (input.size() < head + size) break;
    Message message{static_cast<Opcode>(code), input.substr(head, size)};
    ApplyMask(message.payload, 0, std::string_view(input).substr(2 + extra, from_client_ ? 4 : 0));
    input.erase(0, head + size);
    if (control) return message;
    if (begun_) {
      begun_->payload += message.payload;
    } else {
      begun_ = std::move(message);
    }
    if (last) return std::exchange(begun_, std::nullopt);
  }
  return std::nullopt;
}

}  // namespace agentbox
