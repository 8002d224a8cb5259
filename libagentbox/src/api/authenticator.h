#pragma once

// Who a request is from. For the server's own thread only.

#include "api/app.h"
#include "base/files.h"
#include "identity/nip98.h"

namespace agentbox {

// One of a server's listeners.
struct Door {
  enum class Kind : uint8_t { kSocket, kApi, kConsole };

  Kind kind = Kind::kSocket;
  Strings origins;  // Those under which it may be reached.
  bool writable = true;
  bool setup = false;
};

struct Admission {
  Caller caller;
  std::optional<SignedRequest> proof;  // It has yet to be seen to cover the body.
};

class Authenticator {
 public:
  static absl::StatusOr<Authenticator> Create(const Runtime& runtime, bool daemon);

  // The door's origin that the request names. PermissionDenied for another Host, and at a console
  // for another site's request.
  static absl::StatusOr<std::string> OriginOf(const Door& door, const HttpHead& head);
  // Unauthenticated for a proof that does not hold. No proof at all is no error.
  absl::StatusOr<Admission> Admit(const Door& door, const HttpHead& head,
                                  const std::string& origin);

  // Whether this caller or address has used up its requests for now.
  bool IsOverRate(const Door& door, const std::string& peer, const std::string& who);

  const std::string& ticket() const { return ticket_; }
  // The bearer token for which a console's ticket is given up; empty for any other request, or a
  // second time. It is no cookie, since a browser would send that to every port of this host.
  std::string Redeem(const HttpHead& head);
  // A target at which a console gives `path` for a minute, to a frame or a download, which can send
  // no token.
  std::string PassTo(std::string_view path) const;

 private:
  explicit Authenticator(Runtime runtime) : runtime_(std::move(runtime)) {}

  std::string PassTo(std::string_view path, uint64_t until) const;
  bool HasPass(const HttpHead& head) const;
  absl::Status Spend(const SignedRequest& proof);
  absl::Status TakeMandate(std::string_view encoded, Caller& caller) const;

  Runtime runtime_;
  Strings owners_;
  std::string bearer_;
  std::string ticket_;
  std::string pass_key_;
  // Proofs that have been used, and until when they would be good. The file outlasts a restart.
  std::map<std::string, int64_t> spent_;
  fs::path spent_file_;
  UniqueFd spent_log_;
  absl::Time tidied_ = absl::InfinitePast();
  std::map<std::string, uint64_t> requests_;
  absl::Time minute_ = absl::InfinitePast();
};

// With the first three bound, a Router. There is a door for each listener.
std::variant<Reply, Job> RouteRequest(App& app, Authenticator& authenticator,
                                      const std::vector<Door>& doors, const Arrival& arrival);

}  // namespace agentbox
