#include "manifest/connection.h"

namespace agentbox {

std::vector<std::string_view> PasswordsIn(std::string_view connection) {
  constexpr size_t kNone = std::string_view::npos;
  std::vector<std::string_view> found;
  const bool url = Trim(connection).starts_with("postgres") && Contains(connection, "://");
  if (url) {
    const std::string_view rest = connection.substr(connection.find("://") + 3);
    const size_t at = rest.substr(0, rest.find('/')).rfind('@');
    if (const size_t colon = rest.find(':'); at != kNone && colon < at) {
      found.push_back(rest.substr(colon + 1, at - colon - 1));
      connection = rest.substr(at);
    }
  }
  for (size_t at = connection.find("password"); at != kNone; at = connection.find("password")) {
    connection = Trim(connection.substr(at + 8));
    if (!Consume(connection, "=")) continue;
    connection = Trim(connection);
    const std::string_view ends = url ? "&" : Consume(connection, "'") ? "'" : " \t\r\n";
    size_t size = 0;
    while (size < connection.size() && ends.find(connection[size]) == kNone)
      size += connection[size] == '\\' && !url ? 2U : 1U;
    found.push_back(connection.substr(0, size));
    connection.remove_prefix(found.back().size());
  }
  return found;
}

std::string WithoutPassword(std::string_view connection) {
  std::string shown;
  const char* at = connection.data();
  for (const std::string_view password : PasswordsIn(connection)) {
    if (password.empty()) continue;
    Append(shown, std::string_view(at, static_cast<size_t>(&password.front() - at)), "[SECRET]");
    at = password.data() + password.size();
  }
  return Cat(shown, std::string_view(at, connection.data() + connection.size()));
}

}  // namespace agentbox
