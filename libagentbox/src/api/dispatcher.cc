#include "api/dispatcher.h"

#include <algorithm>

#include "api/mcp_endpoint.h"
#include "api/pages.h"
#include "api/pod_access.h"
#include "api/pod_server.h"
#include "api/selling.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/unicode.h"
#include "runtime/access.h"
#include "telemetry/telemetry.h"

namespace agentbox {
namespace {

using enum Caller::Standing;

constexpr size_t kMaxJsonBytes = size_t{4} << 20;
constexpr std::string_view kOnlyByLink =
    "the console opens only from its link, and only once; for a new one, start `abx serve` again";
constexpr Metric kRequests = {"http_requests_total", "Requests that were answered."};
constexpr Metric kRequestTime = {"http_request_duration_seconds", "How long they took."};

// Fills `given` with the parameters if `path` fits.
bool Fits(std::string_view pattern, std::string_view path, Json& given) {
  if (!path.starts_with(pattern.substr(0, pattern.find('{')))) return false;
  const std::vector<std::string_view> wanted = Split(pattern, '/');
  const std::vector<std::string_view> parts = Split(path, '/');
  const auto fits = [](std::string_view want, std::string_view part) {
    return want.starts_with('{') ? !part.empty() : want == part;
  };
  if (!std::ranges::equal(wanted, parts, fits)) return false;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (wanted[i].starts_with('{'))
      given.Set(wanted[i].substr(1, wanted[i].size() - 2), PercentDecode(parts[i]));
  }
  return true;
}

Json QueryOf(std::string_view target) {
  Json query = Json::Object();
  for (const std::string_view pair :
       Fields(target.substr(std::min(target.find('?'), target.size() - 1) + 1), '&')) {
    const size_t equals = std::min(pair.find('='), pair.size() - 1);
    if (query.members().size() < 32)
      query.Set(PercentDecode(pair.substr(0, equals)),
                PercentDecode(ReplaceAll(pair.substr(equals + 1), "+", " ")));
  }
  return query;
}

absl::Status CheckRight(const Route& route, const Door& door, const Caller& caller) {
  if (route.needs == "public") return absl::OkStatus();
  if (route.needs == "signed")
    return caller.did.empty() ? absl::UnauthenticatedError("sign the request with NIP-98")
                              : absl::OkStatus();
  if (caller.standing == kNone && caller.did.empty()) {
    return absl::UnauthenticatedError(door.kind == Door::Kind::kConsole
                                          ? Cat(kOnlyByLink)
                                          : "send a NIP-98 event or a bearer token");
  }
  if (caller.standing == kNone)
    return absl::UnauthenticatedError(caller.did + " is not in api.keys, and sent no mandate");
  if (route.needs == "setup")
    return door.setup ? absl::OkStatus() : Refused("only `abx setup` edits the manifest");
  if (route.needs.ends_with(":write") && !door.writable)
    return Refused("the console is read-only; start it with --write");
  // The slot itself checks the namespace or the path.
  const auto covers = [&route](const std::string& action) {
    return action.starts_with(route.needs);
  };
  if (caller.standing == kOwner || (caller.mandate && !route.needs.starts_with("owner") &&
                                    std::ranges::any_of(caller.mandate->actions, covers)))
    return absl::OkStatus();
  return Refused("the mandate does not cover ", route.needs.starts_with("owner")
                                                    ? "this, which is only the owner's"
                                                    : route.needs);
}

Reply Handle(const Route& route, const Json& from_path, Call& call) {
  const auto handled = [&]() -> absl::StatusOr<Reply> {
    const bool has_body = route.method == "POST" || route.method == "PUT";
    call.given = QueryOf(has_body ? "?" : call.head.target);
    if (has_body && !call.body.empty()) {
      ABX_ASSIGN_OR_RETURN(call.given, Json::Parse(DecodeText(call.body)));
      if (!call.given.is_object()) return Invalid("the body must be a JSON object");
    }
    for (const auto& [name, value] : from_path.members()) call.given.Set(name, value);
    ABX_RETURN_IF_ERROR(CheckGiven(route, call.given));
    return route.handle(call);
  };
  absl::StatusOr<Reply> reply = handled();
  if (!reply.ok()) return ProblemFor(reply.status());
  if (reply->status == 200) reply->status = route.status;
  return *std::move(reply);
}

void AllowOtherSites(const HttpHead& head, Reply& reply) {
  if (head.Get("Origin").empty()) return;
  reply.fields.insert(reply.fields.end(),
                      {{"Access-Control-Allow-Origin", head.Get("Origin")},
                       {"Access-Control-Allow-Methods", "GET, HEAD, PUT, POST, PATCH, DELETE"},
                       {"Access-Control-Allow-Headers", head.Get("Access-Control-Request-Headers")},
                       {"Access-Control-Expose-Headers",
                        "Accept-Patch, Accept-Post, Accept-Put, Allow, ETag, Link, Location, "
                        "WAC-Allow, WWW-Authenticate"}});
}

}  // namespace

Reply Dispatcher::Finish(const Visit& visit, const HttpHead& head, Reply reply) const {
  if (visit.route == "/livez" && reply.status == 200) return reply;
  // Whatever is not one of our own pages cannot act in a browser.
  if (visit.route != "page")
    reply.fields.emplace_back("Content-Security-Policy", "default-src 'none'; sandbox");
  reply.fields.insert(reply.fields.end(), {{"X-Content-Type-Options", "nosniff"},
                                           {"Cache-Control", "no-store"},
                                           {"Referrer-Policy", "no-referrer"}});
  if (visit.route == kPodRoot && visit.door->kind == Door::Kind::kApi) AllowOtherSites(head, reply);
  constexpr std::array kMethods = {"GET", "HEAD", "OPTIONS", "PUT", "POST", "PATCH", "DELETE"};
  const std::string method = Has(kMethods, head.method) ? head.method : "other";
  const absl::Duration taken = absl::Now() - visit.began;
  Telemetry& telemetry = RuntimeAccess::BackendsOf(app_.runtime)->telemetry();
  telemetry.Count(kRequests,
                  {{"method", method}, {"route", visit.route}, {"status_code", Cat(reply.status)}});
  telemetry.Time(kRequestTime, {{"method", method}, {"route", visit.route}}, taken);
  log_.Write(
      reply.status == 401 || reply.status == 403 || reply.status == 429 ? "rejected" : "request",
      Json::Object({{"peer", visit.peer},
                    {"did", OrNull(visit.admission.caller.did)},
                    {"method", method},
                    {"route", visit.route},
                    {"status", reply.status},
                    {"ms", absl::ToInt64Milliseconds(taken)}}));
  return reply;
}

Job Dispatcher::Later(Visit visit, size_t max_body, std::function<Reply(Call&)> handle) {
  return {max_body, [this, visit = std::move(visit), handle = std::move(handle)](std::string body) {
            const std::optional<SignedRequest>& proof = visit.admission.proof;
            if (proof && !proof->Covers(body))
              return Finish(visit, visit.head,
                            ProblemFor(absl::UnauthenticatedError(
                                "the NIP-98 event's payload tag is not the body's SHA-256")));
            Call call{app_, visit.admission.caller, visit.head, {}, std::move(body)};
            return Finish(visit, visit.head, handle(call));
          }};
}

Reply Dispatcher::OpenSession(const HttpHead& head) {
  const std::string token = authenticator_.Redeem(head);
  return token.empty() ? ProblemFor(absl::UnauthenticatedError(Cat(kOnlyByLink)))
                       : JsonReply(Json::Object({{"token", token}}));
}

Reply Dispatcher::IssuePass(const HttpHead& head, const Visit& visit) const {
  const absl::Status right = CheckRight({.needs = "owner"}, *visit.door, visit.admission.caller);
  if (!right.ok()) return ProblemFor(right);
  return JsonReply(
      Json::Object({{"url", authenticator_.PassTo(QueryOf(head.target)["path"].str())}}));
}

std::variant<Reply, Job> Dispatcher::Choose(const HttpHead& head, Visit& visit) {
  const Door& door = *visit.door;
  std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  const absl::StatusOr<std::string> origin = Authenticator::OriginOf(door, head);
  if (!origin.ok()) return ProblemFor(origin.status());
  if (path == "/livez" && head.method == "GET") {
    visit.route = "/livez";
    Call call{app_, visit.admission.caller, head, {}, {}};
    return *Routes()[0].handle(call);
  }
  const absl::StatusOr<Admission> admission = authenticator_.Admit(door, head, *origin);
  if (admission.ok()) visit.admission = *admission;
  const Caller& caller = visit.admission.caller;
  // Anyone can make keys, so only a caller with standing is counted apart from its address.
  if (authenticator_.IsOverRate(door, visit.peer,
                                caller.standing == kNone ? visit.peer : caller.did)) {
    Reply reply = Problem(429, "too-many-requests",
                          "that is over the limit of requests a minute, api.rate_limit");
    reply.fields.emplace_back("Retry-After", "60");
    return reply;
  }
  if (path.starts_with(Cat(kPodRoot, '/'))) visit.route = kPodRoot;
  if (!admission.ok()) return ProblemFor(admission.status());
  visit.head = head;
  // Only reading is ever for sale.
  const uint64_t price = door.kind == Door::Kind::kApi && caller.standing == kNone
                             ? PriceOf(app_, PercentDecode(path))
                             : 0;
  const auto sold = [&](std::function<Reply(Call&)> handle) {
    return Later(visit, kMaxJsonBytes, [price, handle = std::move(handle)](Call& call) {
      return Sell(call, price, handle);
    });
  };
  if (visit.route == kPodRoot && door.kind != Door::Kind::kConsole) {
    const std::string name = PercentDecode(path.substr(kPodRoot.size()));
    const auto serve = [name](Call& call) { return ServePod(call, name); };
    if (price > 0 && head.method == "GET" && !name.ends_with(kAclSuffix)) return sold(serve);
    return Later(
        visit, caller.did.empty() && caller.standing == kNone ? kMaxJsonBytes : Pods::kMaxBodyBytes,
        serve);
  }
  if (path == kMcpPath && door.kind != Door::Kind::kConsole) {
    visit.route = kMcpPath;
    if (const absl::Status right = CheckRight({.needs = "owner"}, door, caller); !right.ok())
      return ProblemFor(right);
    if (head.method != "POST") return Problem(405, "method-not-allowed", "MCP is spoken by POST");
    return Later(visit, kMaxJsonBytes, ServeMcpRequest);
  }
  if (door.kind == Door::Kind::kConsole && caller.standing == kOwner && Consume(path, kFrameRoot)) {
    visit.route = "page";
    return Later(visit, 0, [name = Cat(path)](Call& call) {
      const absl::StatusOr<Reply> page = FramedPage(call.app, name);
      return page.ok() ? *page : ProblemFor(page.status());
    });
  }
  if (door.kind == Door::Kind::kConsole && IsConsolePage(path)) {
    visit.route = "page";
    // It holds no data: its script asks for that, with the token.
    return ConsolePage(path, caller.origin);
  }
  if (door.kind == Door::Kind::kConsole && head.method == "POST") {
    if (path == "/console/session") return OpenSession(head);
    if (path == "/console/pass") return IssuePass(head, visit);
  }
  bool known = false;
  for (const agentbox::Route& route : Routes()) {
    Json from_path;
    if (!Fits(route.path, path, from_path)) continue;
    known = true;
    if (route.method != (head.method == "HEAD" ? "GET" : head.method)) continue;
    visit.route = route.path;
    const auto handle = std::bind_front(Handle, std::cref(route), from_path);
    if (price > 0 && route.needs.ends_with(":read")) return sold(handle);
    if (const absl::Status right = CheckRight(route, door, caller); !right.ok())
      return ProblemFor(right);
    return Later(visit, route.needs == "public" ? 0 : kMaxJsonBytes, handle);
  }
  return known ? Problem(405, "method-not-allowed", "see /openapi.json")
               : Problem(404, "not-found", "there is no such route; see /openapi.json");
}

std::variant<Reply, Job> Dispatcher::Route(const Arrival& arrival) {
  Visit visit{.door = &doors_[arrival.listener], .peer = arrival.peer, .began = absl::Now()};
  std::variant<Reply, Job> chosen = Choose(arrival.head, visit);
  if (Reply* reply = std::get_if<Reply>(&chosen))
    return Finish(visit, arrival.head, std::move(*reply));
  return chosen;
}

}  // namespace agentbox
