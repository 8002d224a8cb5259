#include "net/dns.h"

#include "net/byte_reader.h"

namespace agentbox {

using namespace std::string_view_literals;

std::optional<DnsQuery> DnsQuery::Parse(std::string_view packet) {
  ByteReader reader(packet);
  reader.Take(2);  // ID.
  const bool standard_query = reader.Number(2) >> 11 == 0;
  if (!standard_query || reader.Number(2) != 1) return std::nullopt;
  reader.Take(6);  // The other counts.
  DnsQuery query;
  for (std::string_view label = reader.Counted(1); !label.empty(); label = reader.Counted(1)) {
    if (label.size() > 63 || query.name_.size() > 253) return std::nullopt;
    Append(query.name_, query.name_.empty() ? "" : ".", ReplaceAll(label, ".", "\\."));
  }
  query.wants_address_ = reader.Take(4) == "\0\1\0\1"sv;  // Type A, class IN.
  if (!reader.ok()) return std::nullopt;
  query.packet_ = packet.substr(0, packet.size() - reader.remaining());
  return query;
}

std::string DnsQuery::Reply(char code, char answers) const {
  std::string reply = packet_;
  reply[2] = static_cast<char>((reply[2] & 1) | 0x84);  // An authoritative response.
  reply[3] = static_cast<char>(code | 0x80);            // Recursion is available.
  reply.replace(6, 6, {'\0', answers, '\0', '\0', '\0', '\0'});
  return reply;
}

std::string DnsQuery::Answer(uint32_t address) const {
  if (!wants_address_) return Reply(0, 0);
  // The question's name, type A, class IN, good for 60 seconds, four bytes.
  std::string reply = Cat(Reply(0, 1), "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4"sv);
  for (const int shift : {24, 16, 8, 0}) reply += static_cast<char>(address >> shift);
  return reply;
}

std::string DnsQuery::NoSuchName() const { return Reply(3, 0); }

}  // namespace agentbox
