#pragma once

#include "net/socket.h"

struct evp_pkey_st;
struct x509_st;
struct ssl_ctx_st;
struct ssl_st;

namespace agentbox {

// The authorities that this machine trusts, and those that its variables such as SSL_CERT_FILE
// name. OpenSSL's TLS library is loaded only now, which keeps it out of every other start.
absl::StatusOr<std::shared_ptr<ssl_ctx_st>> LoadTlsContext();

// For serving as the holder of `certificate`.
absl::StatusOr<std::shared_ptr<ssl_ctx_st>> ServerTlsContext(x509_st& certificate,
                                                             evp_pkey_st& key);

// A connection, plain or in TLS. One thread at a time.
class Link {
 public:
  explicit Link(UniqueFd socket) : socket_(std::move(socket)) {}

  // Fails unless the server shows a trusted certificate for `host`.
  absl::Status StartTls(ssl_ctx_st& context, const std::string& host, const Deadline& deadline);

  // The server's side. `early` is what has been read from the socket already.
  absl::Status AcceptTls(ssl_ctx_st& context, std::string_view early, const Deadline& deadline);

  // As the functions of socket.h.
  absl::Status Send(std::string_view bytes, const Deadline& deadline);
  absl::Status Receive(std::string& buffer, const Deadline& deadline);
  int fd() const { return socket_.get(); }

 private:
  absl::Status MakeTls(ssl_ctx_st& context);
  // Repeats one of OpenSSL's calls, carrying its bytes to and from the socket, until it succeeds.
  template <typename Call>
  absl::StatusOr<size_t> Drive(const Call& call, const Deadline& deadline);

  UniqueFd socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace agentbox
