#pragma once

#include "api/app.h"
#include "api/doorman.h"
#include "api/log.h"

namespace agentbox {

// Takes a request from its door to its route.
class Dispatcher {
 public:
  Dispatcher(App& app, Log& log, Doorman doorman, std::vector<Door> doors)
      : app_(app), log_(log), doorman_(std::move(doorman)), doors_(std::move(doors)) {}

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
  Doorman doorman_;
  std::vector<Door> doors_;
};

}  // namespace agentbox
