#pragma once

#include "net/socket.h"

struct ssl_ctx_st;
struct ssl_st;

namespace agentbox {

// The authorities that this machine trusts, and those that its variables such as SSL_CERT_FILE
// name. OpenSSL's TLS library is loaded only now, which keeps it out of every other start.
absl::StatusOr<std::shared_ptr<ssl_ctx_st>> LoadTlsContext();

// A client's connection, plain or in TLS. One thread at a time.
class Link {
 public:
  explicit Link(UniqueFd socket) : socket_(std::move(socket)) {}

  // Fails unless the server shows a trusted certificate for `host`.
  absl::Status StartTls(ssl_ctx_st& context, const std::string& host, const Deadline& deadline);

  // As the functions of socket.h.
  absl::Status Send(std::string_view bytes, const Deadline& deadline);
  absl::Status Receive(std::string& buffer, const Deadline& deadline);
  int fd() const { return socket_.get(); }

 private:
  // Repeats one of OpenSSL's calls, carrying its bytes to and from the socket, until it succeeds.
  template <typename Call>
  absl::StatusOr<size_t> Drive(const Call& call, const Deadline& deadline);

  UniqueFd socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace agentbox
