#include "api/app.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/access.h"

namespace agentbox {

// All subscribers share the hub, so it holds only what a mandate may see.
App::App(const Runtime& opened)
    : runtime(opened),
      inbox(opened.inbox()),
      payments(opened.payments()),
      tasks(opened.runs()),
      hub(RuntimeAccess::SlotsFor(opened, {.sight = Party::Sight::kGranted}).events()) {}

Slots App::SlotsFor(const Caller& caller, bool mandated) {
  if (caller.standing == Caller::Standing::kOwner && caller.did.empty()) return runtime.slots();
  Party party{.did = caller.did.empty() ? "http://xmlns.com/foaf/0.1/Agent" : caller.did};
  if (mandated) party.mandate = caller.credential;
  const std::string key = party.did + (party.mandate ? party.mandate->json() : "");
  const std::lock_guard lock(mutex);
  if (const auto found = slots.find(key); found != slots.end()) return found->second;
  if (slots.size() >= 256) slots.clear();
  return slots.emplace(key, RuntimeAccess::SlotsFor(runtime, std::move(party))).first->second;
}

absl::StatusOr<Toolbox> App::OwnTools() {
  const std::lock_guard lock(mutex);
  if (toolbox) return *toolbox;
  ABX_ASSIGN_OR_RETURN(Toolbox opened, runtime.OpenToolbox({.name = "a client of abxd"}));
  return toolbox.emplace(std::move(opened));
}

std::string Call::Text(std::string_view name, std::string_view otherwise) const {
  return given[name].is_null() ? Cat(otherwise) : given[name].bytes();
}

const std::vector<Route>& Routes() {
  static const std::vector<Route> all = [] {
    std::vector<Route> routes;
    for (const auto some : {StatusRoutes(), RunRoutes(), SlotRoutes(), EventRoutes(), CardRoutes(),
                            PayRoutes(), PodRoutes(), SetupRoutes()})
      routes.insert(routes.end(), some.begin(), some.end());
    return routes;
  }();
  return all;
}

Reply TextReply(std::string text, std::string_view type) {
  return {.fields = {{"Content-Type", Cat(type)}}, .body = std::move(text)};
}

Reply JsonReply(const Json& value, std::string_view type) {
  return TextReply(value.Canonical(), type);
}

Json Parsed(std::string_view json) { return Json::Parse(json, kMaxJsonDepth + 4).value_or(Json()); }

Reply ProblemFor(const absl::Status& status) {
  const std::string why = Cat(status.message());
  using enum absl::StatusCode;
  switch (status.code()) {
    case kInvalidArgument:
      return Problem(400, "validation", why);
    case kUnauthenticated: {
      Reply reply = Problem(401, "Unauthorized", why);
      reply.fields.emplace_back("WWW-Authenticate", "Nostr, Bearer");
      return reply;
    }
    case kPermissionDenied:
      return Problem(403, "forbidden", why);
    case kNotFound:
      return Problem(404, "not-found", why);
    case kAborted:
    case kAlreadyExists:
      return Problem(409, "conflict", why);
    case kOutOfRange:
      return Problem(413, "too-large", why);
    case kFailedPrecondition:
      return Contains(why, " slot is off") ? Problem(503, "slot-off", why)
                                           : Problem(422, "not-ready", why);
    case kUnavailable:
    case kResourceExhausted:
      return Problem(503, "unavailable", why);
    case kUnimplemented:
      return Problem(501, "unimplemented", why);
    default:
      return Problem(500, "internal", why);
  }
}

absl::StatusOr<Page> Page::Of(const Call& call, size_t total, size_t usual) {
  const uint64_t limit = call["limit"].count().value_or(usual);
  if (limit == 0 || limit > 1000) return Invalid("limit must be from 1 to 1,000");
  Page page{.first = std::min<size_t>(call["cursor"].count().value_or(0), total)};
  page.end = std::min(page.first + limit, total);
  if (page.end < total) page.next = page.end;
  return page;
}

}  // namespace agentbox
