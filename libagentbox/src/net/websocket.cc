#include "net/websocket.h"

#include <openssl/sha.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "net/byte_reader.h"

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
    ByteReader reader(input);
    const size_t first = reader.Number(1);
    const size_t second = reader.Number(1);
    const bool last = first > 0x7f;
    const size_t code = first & 0x7f;
    const bool control = code >= 8;
    size_t size = second & 0x7f;
    if (code > 10 || (code > 2 && !control) || (control && (!last || size > 125)) ||
        (!control && (code == 0) != begun_.has_value()) || (second > 0x7f) != from_client_)
      return Invalid("a malformed WebSocket frame");
    if (size >= 126) size = reader.Number(size == 126 ? 2 : 8);
    const std::string_view mask = reader.Take(from_client_ ? 4 : 0);
    if (!reader.ok()) break;
    if (size > kMaxMessageBytes - (begun_ && !control ? begun_->payload.size() : 0))
      return TooLarge("a WebSocket message is over the limit of 128 KiB");
    if (reader.remaining() < size) break;
    Message message{static_cast<Opcode>(code), Cat(reader.Take(size))};
    ApplyMask(message.payload, 0, mask);
    input.erase(0, input.size() - reader.remaining());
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
