#pragma once

#include "agentbox/identity.h"
#include "base/json.h"
#include "net/http_client.h"

namespace agentbox {

// An HTTP server that the manifest names, with how we prove ourselves to it. Safe on any thread.
class Service {
 public:
  struct Access {
    std::string token = {};
    std::optional<Identity> signer = {};  // For NIP-98.
  };
  struct Answer {
    HttpHead head;
    std::string body;
  };

  static absl::StatusOr<Service> Create(std::string_view url, Access access);

  // Requests are cut short once `stop` stops.
  void StopAt(StopToken stop) { stop_ = std::move(stop); }

  // `path` is percent-encoded, and lies beneath the service's URL; if empty, it is that URL.
  std::string UrlOf(std::string_view path) const { return client_.origin() + TargetOf(path); }

  // The request's target is such a path. Any status but 2xx is an error: 404 NotFound, 409 and 412
  // Aborted, 401 and 403 PermissionDenied, 5xx and no answer Unavailable.
  absl::StatusOr<Answer> Send(HttpHead request, std::string_view body = {}) const;
  // POSTs `body`, or GETs if it is null. An answer that is not JSON reads as null.
  absl::StatusOr<Json> Call(std::string_view path, const Json& body = {}) const;
  // Sends `request` with `query`, and then with the query of each next page, and hands `take` each
  // body as Call reads it. Only a link's query is taken, so a server cannot send us elsewhere.
  absl::Status EachPage(const HttpHead& request, std::string query,
                        const std::function<absl::Status(const Json&)>& take) const;

 private:
  Service(HttpClient client, std::string base, Access access)
      : client_(std::move(client)), base_(std::move(base)), access_(std::move(access)) {}

  std::string TargetOf(std::string_view path) const;
  absl::Status Refusal(const Answer& answer) const;

  HttpClient client_;
  std::string base_;
  Access access_;
  StopToken stop_;
};

}  // namespace agentbox
