#pragma once

#include "api/app.h"
#include "api/authenticator.h"
#include "api/log.h"

namespace agentbox {

// Takes a request from its door to its route.
class Dispatcher {
 public:
  Dispatcher(App& app, Log& log, Authenticator authenticator, std::vector<Door> doors)
      : app_(app), log_(log), authenticator_(std::move(authenticator)), doors_(std::move(doors)) {}

  // A Router.
  std::variant<Reply, Job> Route(const Arrival& arrival);

 private:
  // What is known of one request.
  struct Visit {
    const Door* door;
    std::string peer;
    absl::Time began;
    std::string_view route = "other";
    Admission admission;
    HttpHead head;
  };

  std::variant<Reply, Job> Choose(const HttpHead& head, Visit& visit);
  Reply OpenSession(const HttpHead& head);
  Reply IssuePass(const HttpHead& head, const Visit& visit) const;
  Job Later(Visit visit, size_t max_body, std::function<Reply(Call&)> handle);
  // Adds the fields that every reply has, and logs it.
  Reply Finish(const Visit& visit, const HttpHead& head, Reply reply) const;

  App& app_;
  Log& log_;
  Authenticator authenticator_;
  std::vector<Door> doors_;
};

}  // namespace agentbox
