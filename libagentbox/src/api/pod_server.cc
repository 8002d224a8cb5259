// The pods slot in Solid's protocol.

#include "api/pod_access.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "rdf/patch.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

constexpr std::string_view kTurtle = "text/turtle";
constexpr std::string_view kJsonLd = "application/ld+json";
constexpr std::string_view kLdp = "http://www.w3.org/ns/ldp#";
constexpr std::string_view kStorage = "http://www.w3.org/ns/pim/space#Storage";
constexpr std::string_view kDescription = "/.well-known/solid";

Reply Stale() {
  return Problem(412, "precondition-failed",
                 "the resource is not as the condition says; read it again");
}

// How much an Accept header wants `type`. The most exact range decides.
double Wanted(std::string_view accept, std::string_view type) {
  for (const std::string& name :
       {Cat(type), Cat(type.substr(0, type.find('/')), "/*"), Cat("*/*")}) {
    for (const std::string_view range : Fields(accept, ',')) {
      const size_t weight = range.find("q=");
      if (MediaType(range) != name) continue;
      return weight == std::string_view::npos
                 ? 1
                 : Json::ParseOrNull(Trim(range.substr(weight + 2))).number().value_or(1);
    }
  }
  return 0;
}

bool Names(std::string_view tags, std::string_view etag) {
  return !etag.empty() && (Trim(tags) == "*" || Contains(tags, etag));
}

// The request checks the caller's rights. A mandate, here as anywhere, reaches only the scopes that
// the project's agents do.
Pods PodsFor(const Call& call) {
  if (call.caller.standing != Caller::Standing::kMandate)
    return call.app.SlotsFor(call.caller, /*mandated=*/false).pods();
  return RuntimeAccess::SlotsFor(call.app.runtime,
                                 {.did = call.caller.did, .sight = Party::Sight::kGranted})
      .pods();
}

class Request {
 public:
  Request(Call& call, const std::string& path)
      : call_(call),
        path_(path),
        origin_(call.caller.origin),
        pods_(PodsFor(call)),
        container_(path.ends_with('/')) {}

  absl::StatusOr<Reply> Serve() {
    const std::string& method = call_.head.method;
    if (method == "OPTIONS") return Reply{.status = 204};
    if (path_ == kDescription && method == "GET") return Describe();
    const std::string lower = Lower(PercentDecode(path_));
    if (Contains(lower, ".acl/") || lower.ends_with(".acl.acl") ||
        (lower.ends_with(kAclSuffix) && !path_.ends_with(kAclSuffix)))
      return Invalid("a name that ends in .acl is an access list's");
    if (!Contains(Allowed(), method))
      return Problem(405, "method-not-allowed", Cat("here there are only ", Allowed()));
    ABX_LET(access_, AccessTo(call_.app, call_.caller, path_));
    if (method == "GET" || method == "HEAD") return Get();
    if (method == "DELETE") return Delete();
    ABX_TRY(Need(access_.user.append));
    if (Type().empty() && !call_.body.empty()) return Invalid("a body needs a Content-Type");
    if (method == "PUT") return Put();
    return method == "POST" ? Post() : Patch();
  }

  void Advertise(Reply& reply) const {
    const auto link = [&reply](std::string_view target, std::string_view relation) {
      reply.fields.emplace_back("Link", Cat('<', target, R"(>; rel=")", relation, '"'));
    };
    link(Cat(kLdp, "Resource"), "type");
    if (container_) link(Cat(kLdp, "BasicContainer"), "type");
    if (path_ == "/") link(kStorage, "type");
    if (!path_.ends_with(kAclSuffix)) link(Cat(Url(), kAclSuffix), "acl");
    link(PodUrl(origin_, kDescription), "http://www.w3.org/ns/solid/terms#storageDescription");
    reply.fields.emplace_back("Allow", Allowed());
    reply.fields.emplace_back(container_ ? "Accept-Post" : "Accept-Put", "*/*");
    if (!container_)
      reply.fields.emplace_back("Accept-Patch",
                                "text/n3, application/sparql-update, application/json-patch+json");
    reply.fields.emplace_back("Vary", "Accept, Authorization, Origin");
  }

 private:
  std::string Url() const { return PodUrl(origin_, path_); }
  std::string Type() const { return call_.head.Get("Content-Type"); }

  std::string_view Allowed() const {
    if (path_ == "/") return "GET, HEAD, OPTIONS, POST";
    return container_ ? "GET, HEAD, OPTIONS, POST, PUT, DELETE"
                      : "GET, HEAD, OPTIONS, PUT, PATCH, DELETE";
  }

  absl::Status Need(bool granted) const {
    if (granted) return absl::OkStatus();
    if (call_.caller.did.empty()) return absl::UnauthenticatedError("sign the request with NIP-98");
    return Refused(call_.caller.did, " may not do that here");
  }

  // To make something is to add to the nearest container that is there.
  absl::Status NeedToCreate() const {
    if (call_.caller.standing == Caller::Standing::kOwner || path_.ends_with(kAclSuffix) ||
        (call_.caller.mandate && call_.caller.mandate->Permits("pods:write", path_)))
      return absl::OkStatus();
    std::string parent = ParentOf(path_);
    while (parent != "/" && !pods_.List(parent).ok()) parent = ParentOf(parent);
    ABX_LET(const Access above, AccessTo(call_.app, call_.caller, parent));
    return Need(above.user.append);
  }

  // With an empty ETag if there is none.
  absl::StatusOr<PodResource> Current() const {
    absl::StatusOr<PodResource> resource = container_ ? Listing() : pods_.Read(path_);
    return absl::IsNotFound(resource.status()) ? PodResource{.path = path_} : resource;
  }

  absl::StatusOr<PodResource> Listing() const {
    ABX_LET(const Strings children, pods_.List(path_));
    const Term self = Term::Iri(Url());
    Graph graph;
    for (const char* type : {"BasicContainer", "Container", "Resource"})
      graph.insert({self, Term::Iri(kRdfType), Term::Iri(Cat(kLdp, type))});
    for (const std::string& child : children) {
      if (!child.ends_with(kAclSuffix))
        graph.insert({self, Term::Iri(Cat(kLdp, "contains")), Term::Iri(PodUrl(origin_, child))});
    }
    const std::string text = WriteTurtle(graph);
    return PodResource{path_, Cat(kTurtle), text, Cat('"', Sha256Hex(text).substr(0, 32), '"')};
  }

  bool Holds(const PodResource& current) const {
    const std::vector<std::string_view> expected = call_.head.Find("If-Match");
    return (expected.empty() || Names(expected[0], current.etag)) &&
           !Names(call_.head.Get("If-None-Match"), current.etag);
  }

  absl::StatusOr<Reply> Represent(PodResource resource) const {
    const std::string accept = call_.head.Get("Accept");
    const std::string stored = MediaType(resource.content_type);
    const std::string_view other = stored == kTurtle ? kJsonLd : kTurtle;
    if ((stored != kTurtle && stored != kJsonLd) || Wanted(accept, other) <= Wanted(accept, stored))
      return TextReply(std::move(resource.body), resource.content_type);
    const absl::StatusOr<Graph> graph = GraphOf(resource, origin_);
    if (!graph.ok()) return Problem(406, "not-acceptable", Cat(graph.status().message()));
    return TextReply(other == kTurtle ? WriteTurtle(*graph) : WriteJsonLd(*graph).Canonical(),
                     other);
  }

  absl::StatusOr<Reply> Describe() const {
    return Represent(
        {path_, Cat(kTurtle), Cat('<', PodUrl(origin_, "/"), "> a <", kStorage, "> .\n")});
  }

  absl::StatusOr<Reply> Get() const {
    ABX_TRY(Need(access_.user.read));
    ABX_LET(PodResource current, Current());
    const std::string etag = current.etag;
    if (etag.empty()) return NotFound("there is no such resource");
    const bool known = Names(call_.head.Get("If-None-Match"), etag);
    if (!known && !Holds(current)) return Stale();
    ABX_LET(Reply reply, known ? Reply{.status = 304} : Represent(std::move(current)));
    reply.fields.emplace_back("ETag", etag);
    reply.fields.emplace_back("WAC-Allow", Cat(R"(user=")", access_.user.ToString(),
                                               R"(", public=")", access_.anyone.ToString(), '"'));
    return reply;
  }

  absl::Status CheckBody(const std::string& path) const {
    const absl::StatusOr<Graph> graph = GraphOf({path, Type(), call_.body}, origin_);
    if (path.ends_with('/')) {
      if (call_.body.empty() || (graph.ok() && graph->empty())) return absl::OkStatus();
      return absl::AbortedError("a container holds only what is in it, and takes no triples");
    }
    if (!absl::IsUnimplemented(graph.status())) return graph.status();
    return path.ends_with(kAclSuffix) ? Invalid("write an access list in Turtle")
                                      : absl::OkStatus();
  }

  // Stores it if the resource is still `before`. Nothing if another got in first.
  absl::StatusOr<std::optional<Reply>> Store(const PodResource& before, std::string_view body,
                                             std::string_view type) const {
    const bool fresh = before.etag.empty();
    const absl::StatusOr<PodResource> stored =
        pods_.Write(before.path, before.path.ends_with('/') ? "" : body, type,
                    {.if_match = before.etag, .if_absent = fresh});
    if (absl::IsAborted(stored.status()) && before.path == path_ &&
        Current().value_or(before).etag != before.etag)
      return std::nullopt;
    ABX_TRY(stored.status());
    Reply reply{.status = fresh ? 201U : 204U};
    if (fresh) reply.fields.emplace_back("Location", PodUrl(origin_, before.path));
    if (!before.path.ends_with('/')) reply.fields.emplace_back("ETag", stored->etag);
    return reply;
  }

  // `change` gives the new content, and is called again if the resource has changed meanwhile.
  absl::StatusOr<Reply> Update(
      const std::function<absl::StatusOr<PodResource>(const PodResource&)>& change) const {
    for (int tries = 0; tries < 50; ++tries) {
      ABX_LET(const PodResource before, Current());
      if (before.etag.empty()) ABX_TRY(NeedToCreate());
      if (!Holds(before)) return Stale();
      ABX_LET(const PodResource after, change(before));
      ABX_LET(const std::optional<Reply> reply, Store(before, after.body, after.content_type));
      if (reply) return *reply;
    }
    return absl::UnavailableError("the resource keeps changing; try again");
  }

  absl::StatusOr<Reply> Put() const {
    ABX_TRY(Need(access_.user.write));
    ABX_TRY(CheckBody(path_));
    return Update([this](const PodResource& before) -> absl::StatusOr<PodResource> {
      if (container_ && !before.etag.empty())
        return absl::AbortedError("the container is there already");
      return PodResource{.content_type = Type(), .body = call_.body};
    });
  }

  absl::StatusOr<Reply> Post() const {
    ABX_LET(const Strings children, pods_.List(path_));
    ABX_LET(const std::string random, RandomHex(8));
    std::string name = PercentDecode(call_.head.Get("Slug"));
    if (name.ends_with('/')) name.pop_back();
    if (!IsWord(name, "._-") || name.starts_with('.') || Lower(name).ends_with(kAclSuffix) ||
        name.size() > 100 || Has(children, path_ + name) || Has(children, path_ + name + '/'))
      name = random;
    const std::string path =
        Cat(path_, name, Contains(Join(call_.head.Find("Link"), ","), "Container>") ? "/" : "");
    ABX_TRY(CheckBody(path));
    ABX_LET(const std::optional<Reply> reply, Store({.path = path}, call_.body, Type()));
    return reply.value_or(Stale());
  }

  absl::StatusOr<Reply> Patch() const {
    const std::string type = MediaType(Type());
    if (type == "application/json-patch+json") {
      ABX_TRY(Need(access_.user.read && access_.user.write));
      ABX_LET(const PodResource before, Current());
      if (!Holds(before)) return Stale();
      const std::string pinned = call_.head.Find("If-Match").empty() ? "" : before.etag;
      ABX_TRY(pods_.Patch(path_, call_.body, {.if_match = pinned}).status());
      return Reply{.status = 204};
    }
    if (type != "text/n3" && type != "application/sparql-update")
      return Problem(415, "unsupported-media-type", "see Accept-Patch");
    ABX_LET(const GraphPatch patch, type == "text/n3" ? GraphPatch::ParseN3(call_.body, Url())
                                                      : GraphPatch::ParseSparql(call_.body, Url()));
    ABX_TRY(
        Need((access_.user.read || !patch.reads()) && (access_.user.write || !patch.deletes())));
    return Update([&](const PodResource& before) -> absl::StatusOr<PodResource> {
      const absl::StatusOr<Graph> graph = before.etag.empty() ? Graph() : GraphOf(before, origin_);
      if (!graph.ok()) return absl::AbortedError(graph.status().message());
      ABX_LET(const Graph after, patch.Apply(*graph));
      const bool linked = MediaType(before.content_type) == kJsonLd;
      std::string text = linked ? WriteJsonLd(after).Canonical() : WriteTurtle(after, origin_);
      if (text.size() > kMaxRdfBytes)
        return TooLarge("the document would be over the limit of 4 MiB");
      return PodResource{.content_type = Cat(linked ? kJsonLd : kTurtle), .body = std::move(text)};
    });
  }

  absl::StatusOr<Reply> Delete() const {
    ABX_TRY(Need(access_.user.write));
    if (!path_.ends_with(kAclSuffix)) {
      ABX_LET(const Access above, AccessTo(call_.app, call_.caller, ParentOf(path_)));
      ABX_TRY(Need(above.user.write));
    }
    ABX_LET(const PodResource before, Current());
    if (before.etag.empty()) return NotFound("there is no such resource");
    if (!Holds(before)) return Stale();
    if (container_) {
      ABX_LET(const Strings children, pods_.List(path_));
      if (!std::ranges::all_of(
              children, [](const std::string& child) { return child.ends_with(kAclSuffix); }))
        return absl::AbortedError("the container is not empty");
      for (const std::string& list : children) ABX_TRY(Erase(list));
    }
    ABX_TRY(pods_.Delete(path_, {.if_match = container_ ? "" : before.etag}));
    ABX_TRY(Erase(path_));
    if (!container_) ABX_TRY(Erase(Cat(path_, kAclSuffix)));
    return Reply{.status = 204};
  }

  // To a client what is deleted is gone, so an older copy in the shared scope must not show
  // through.
  absl::Status Erase(const std::string& path) const {
    // The project's scope and the shared one are all that can be written.
    for (int i = 0; i < 2 && (path.ends_with('/') ? pods_.List(path).ok() : pods_.Read(path).ok());
         ++i)
      ABX_TRY(pods_.Delete(path));
    return absl::OkStatus();
  }

  Call& call_;
  const std::string& path_;
  const std::string& origin_;
  Pods pods_;
  bool container_;
  Access access_;
};

absl::StatusOr<Reply> Provision(Call& call) {
  const std::string name = call.Text("name");
  if (!IsWord(name, "_-") || name.size() > 64)
    return Invalid("a pod's name is 1 to 64 letters, digits, _ and -");
  const std::string path = Cat('/', name, '/');
  ABX_LET(
      const PublicKey owner,
      PublicKey::Parse(call.Text(
          "owner", call.caller.did.empty() ? call.app.runtime.identity().did() : call.caller.did)));
  // A list would let a mandate's holder keep what it was only lent.
  if (call.caller.mandate && !call.caller.mandate->Permits("pods:write", "/"))
    return Refused("to provision a pod takes a mandate for all of pods:write");
  const Pods pods = call.app.SlotsFor(call.caller, /*mandated=*/false).pods();
  if (pods.List(path).ok()) return absl::AlreadyExistsError("there is a pod of that name already");
  ABX_TRY(pods.Write(Cat(path, kAclSuffix), OwnersList(owner.did()), kTurtle, {.if_absent = true})
              .status());
  return ObjectReply({{"url", PodUrl(call.caller.origin, path)}, {"owner", owner.did()}});
}

constexpr auto kPodRoutes = std::to_array<Route>(
    {{"POST", "/v1/pods", "pods:write", "Makes a pod beneath /pods/, which its owner controls",
      "name:s owner?:s", "url:s owner:s", Provision, 201}});

}  // namespace

std::span<const Route> PodRoutes() { return kPodRoutes; }

Reply ServePod(const std::string& path, Call& call) {
  Request request(call, path);
  Reply reply = OrProblem(request.Serve());
  request.Advertise(reply);
  return reply;
}

}  // namespace agentbox
