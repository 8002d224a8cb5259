#pragma once

#include <string>
#include <vector>

#include "base/strings.h"
#include "net/address.h"

namespace agentbox {

inline Endpoint At(std::string_view address, uint16_t port = 443) {
  return Endpoint::Parse(address, port).value_or(Endpoint::V4(0xffffffff, 0));
}

// A TLS ClientHello with one server-name extension for each of `names`.
inline std::string ClientHello(const std::vector<std::string>& names, size_t record_bytes = 1000) {
  const auto counted = [](size_t width, const std::string& bytes) {
    std::string field;
    while (width-- > 0) field += static_cast<char>(bytes.size() >> (8 * width));
    return field + bytes;
  };
  std::string extensions = Cat('\0', '\x2b', counted(2, "\2\3\4"));
  for (const std::string& name : names)
    Append(extensions, '\0', '\0', counted(2, counted(2, '\0' + counted(2, name))));
  const std::string message =
      '\1' + counted(3, Cat("\3\3", std::string(32, 'r'), '\0', counted(2, "\x13\1"), '\1', '\0',
                            counted(2, extensions)));
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_bytes)
    Append(records, "\x16\3\1", counted(2, message.substr(at, record_bytes)));
  return records;
}

}  // namespace agentbox
