// A pod on a Solid server.

#include "base/encoding.h"
#include "slots/built_in.h"

namespace agentbox {
namespace {

HttpHead Request(const char* method, std::string_view path, const PodCondition& condition = {}) {
  HttpHead request{.method = method, .target = PercentEncode(path, "/._~-")};
  if (!condition.if_match.empty()) request.Set("If-Match", condition.if_match);
  if (condition.if_absent) request.Set("If-None-Match", "*");
  return request;
}

// JSON-LD comes expanded or compacted, in a graph or not.
void FindChildren(const Json& node, bool contained, Strings& ids) {
  if (contained && !node.is_array())
    ids.emplace_back(node.is_string() ? node.str()
                                      : node[node["@id"].is_null() ? "id" : "@id"].str());
  for (const Json& item : node.items()) FindChildren(item, contained, ids);
  if (contained) return;
  for (const auto& [name, member] : node.members()) {
    if (name != "@context")
      FindChildren(member,
                   name == "contains" || name == "ldp:contains" || name.ends_with("ldp#contains"),
                   ids);
  }
}

class PodsOnServer : public PodAdapter {
 public:
  explicit PodsOnServer(Service server) : server_(std::move(server)) {}

  absl::StatusOr<std::string> Write(const PodResource& resource, const PodCondition& condition,
                                    std::string_view /*activity*/) override {
    HttpHead request = Request("PUT", resource.path, condition);
    request.Set("Content-Type", resource.content_type);
    const absl::StatusOr<Service::Answer> answer = Send(resource.path, request, resource.body);
    // Servers refuse to replace a container, but one that is there is all that was asked for.
    const bool there = resource.path.ends_with('/') && absl::IsAborted(answer.status()) &&
                       !condition.if_absent && condition.if_match.empty() &&
                       List(resource.path).ok();
    if (!there) ABX_TRY(answer.status());
    if (answer.ok() && !answer->head.Get("ETag").empty()) return answer->head.Get("ETag");
    // It is written, whether or not we may read it.
    const absl::StatusOr<Service::Answer> asked = server_.Send(Request("HEAD", resource.path));
    return asked.ok() ? asked->head.Get("ETag") : "";
  }

  absl::StatusOr<PodResource> Read(std::string_view path, std::string_view version) override {
    if (!version.empty()) return History(path).status();
    ABX_LET(Service::Answer answer, Send(path, Request("GET", path)));
    return PodResource{.content_type = answer.head.Get("Content-Type"),
                       .body = std::move(answer.body),
                       .etag = answer.head.Get("ETag")};
  }

  absl::Status Delete(std::string_view path, const PodCondition& condition,
                      std::string_view /*activity*/) override {
    return Send(path, Request("DELETE", path, condition)).status();
  }

  absl::StatusOr<Strings> List(std::string_view container) override {
    Strings ids;
    HttpHead request = Request("GET", container);
    request.Set("Accept", "application/ld+json");
    const auto take = [&](const Json& listing) {
      FindChildren(listing, false, ids);
      return listing.is_null()
                 ? Unready(server_.UrlOf("/"), " did not answer as a Solid server does")
                 : absl::OkStatus();
    };
    ABX_TRY(Explain(container, server_.EachPage(request, "", take)));
    std::erase(ids, "");
    // Behind a proxy a server may know itself by another URL, so only the last name is taken.
    for (std::string& id : ids)
      id = Cat(container, PercentDecode(id.substr(id.substr(0, id.size() - 1).rfind('/') + 1)));
    return ids;
  }

  absl::StatusOr<std::vector<PodVersion>> History(std::string_view /*path*/) override {
    return absl::UnimplementedError("a Solid server keeps no old versions; only local pods do");
  }

 private:
  absl::StatusOr<Service::Answer> Send(std::string_view path, const HttpHead& request,
                                       std::string_view body = {}) const {
    absl::StatusOr<Service::Answer> answer = server_.Send(request, body);
    ABX_TRY(Explain(path, answer.status()));
    return answer;
  }

  Service server_;
};

}  // namespace

Made<PodAdapter> SolidPods(Service server) {
  return std::make_shared<PodsOnServer>(std::move(server));
}

}  // namespace agentbox
