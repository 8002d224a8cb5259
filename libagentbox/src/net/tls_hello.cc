#include "net/tls_hello.h"

#include "net/byte_reader.h"

namespace agentbox {
namespace {

constexpr size_t kMaxHelloBytes = size_t{64} << 10;
constexpr size_t kHandshakeRecord = 22;
constexpr size_t kClientHello = 1;
constexpr size_t kServerNameExtension = 0;

absl::Status Malformed() { return Invalid("the TLS hello is malformed"); }

absl::StatusOr<std::optional<std::string>> NameInHello(std::string_view body) {
  ByteReader hello(body);
  hello.Take(2 + 32);  // Version and random.
  hello.Counted(1);    // Session.
  hello.Counted(2);    // Cipher suites.
  hello.Counted(1);    // Compression methods.
  ByteReader extensions(hello.empty() ? std::string_view() : hello.Counted(2));
  std::optional<std::string> name;
  while (!extensions.empty()) {
    const size_t type = extensions.Number(2);
    ByteReader extension(extensions.Counted(2));
    if (type != kServerNameExtension) continue;
    ByteReader names(extension.Counted(2));
    if (name || names.Number(1) != 0) return Malformed();
    name = names.Counted(2);
    if (!names.ok() || !names.empty() || !extension.empty()) return Malformed();
  }
  if (!hello.ok() || !hello.empty() || !extensions.ok()) return Malformed();
  if (!name) return Invalid("the TLS hello names no server");
  return name;
}

}  // namespace

absl::StatusOr<std::optional<std::string>> ReadServerName(std::string_view bytes) {
  // A hello may be spread over several records.
  ByteReader records(bytes.substr(0, kMaxHelloBytes));
  std::string handshake;
  while (!records.empty()) {
    if (records.Number(1) != kHandshakeRecord) return Malformed();
    records.Take(2);  // Version.
    handshake += records.Counted(2);
    ByteReader message(handshake);
    const size_t type = message.Number(1);
    const std::string_view body = message.Counted(3);
    if (!message.ok()) continue;
    if (type != kClientHello || !message.empty()) return Malformed();
    return NameInHello(body);
  }
  if (bytes.size() >= kMaxHelloBytes) return Invalid("the TLS hello is larger than 64 KiB");
  return std::optional<std::string>();
}

}  // namespace agentbox
