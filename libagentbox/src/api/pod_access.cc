#include "api/pod_access.h"

#include "base/encoding.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

Term Acl(std::string_view name) { return Term::Iri(Cat("http://www.w3.org/ns/auth/acl#", name)); }

// Only a group that is described in these pods counts: nothing is fetched.
bool IsMember(const App& app, const Caller& caller, const Term& group) {
  std::string_view url = std::string_view(group.value).substr(0, group.value.find('#'));
  if (!Consume(url, Cat(caller.origin, kPodRoot))) return false;
  const absl::StatusOr<PodResource> listing = app.runtime.slots().pods().Read(PercentDecode(url));
  return listing.ok() &&
         GraphOf(*listing, caller.origin)
             .value_or(Graph())
             .contains({group, Term::Iri("http://www.w3.org/2006/vcard/ns#hasMember"),
                        Term::Iri(caller.did)});
}

void Grant(const Graph& list, const Term& rule, Modes& modes) {
  const auto has = [&](const char* mode) { return list.contains({rule, Acl("mode"), Acl(mode)}); };
  modes = {.read = modes.read || has("Read"),
           .append = modes.append || has("Append") || has("Write"),
           .write = modes.write || has("Write"),
           .control = modes.control || has("Control")};
}

Access Granted(const App& app, const Caller& caller, const Graph& list, const Term& relation,
               const std::string& target) {
  Access access;
  for (const auto& [rule, predicate, object] : list) {
    // A name may be escaped in more than one way.
    if (predicate != relation || object.kind != Term::Kind::kIri ||
        PercentDecode(object.value) != PercentDecode(target) ||
        !list.contains({rule, Term::Iri(kRdfType), Acl("Authorization")}))
      continue;
    const bool open =
        list.contains({rule, Acl("agentClass"), Term::Iri("http://xmlns.com/foaf/0.1/Agent")});
    bool named = list.contains({rule, Acl("agentClass"), Acl("AuthenticatedAgent")}) ||
                 list.contains({rule, Acl("agent"), Term::Iri(caller.did)});
    for (auto group = list.lower_bound({rule, Acl("agentGroup"), {}});
         !caller.did.empty() && group != list.end() && group->subject == rule &&
         group->predicate == Acl("agentGroup");
         ++group)
      named = named || IsMember(app, caller, group->object);
    if (open) Grant(list, rule, access.anyone);
    if (open || (named && !caller.did.empty())) Grant(list, rule, access.user);
  }
  return access;
}

absl::StatusOr<Access> Listed(const App& app, const Caller& caller, const std::string& path) {
  for (std::string at = path; !at.empty(); at = ParentOf(at)) {
    const absl::StatusOr<PodResource> list = app.runtime.slots().pods().Read(Cat(at, kAclSuffix));
    if (absl::IsNotFound(list.status())) continue;
    ABX_TRY(list.status());
    return Granted(app, caller, GraphOf(*list, caller.origin).value_or(Graph()),
                   Acl(at == path ? "accessTo" : "default"), PodUrl(caller.origin, at));
  }
  return Access();
}

}  // namespace

std::string PodUrl(std::string_view origin, std::string_view path) {
  return Cat(origin, kPodRoot, PercentEncode(path, "/._~-"));
}

std::string ParentOf(std::string_view path) {
  return path.size() < 2 ? "" : Cat(path.substr(0, path.rfind('/', path.size() - 2) + 1));
}

std::string MediaType(std::string_view content_type) {
  return Lower(Trim(content_type.substr(0, content_type.find(';'))));
}

absl::StatusOr<Graph> GraphOf(const PodResource& resource, std::string_view origin) {
  const std::string type = MediaType(resource.content_type);
  const std::string base = PodUrl(origin, resource.path);
  if (type == "text/turtle") return ParseTurtle(resource.body, base);
  if (type != "application/ld+json") return absl::UnimplementedError("the resource is not RDF");
  if (resource.body.size() > kMaxRdfBytes)
    return TooLarge("an RDF document is over the limit of 4 MiB");
  ABX_LET(const Json document, Json::Parse(DecodeText(resource.body)));
  return ParseJsonLd(document, base);
}

std::string Modes::ToString() const {
  return Cat(Trim(Cat(read ? " read" : "", write ? " write" : "", append ? " append" : "",
                      control ? " control" : "")));
}

absl::StatusOr<Access> AccessTo(App& app, const Caller& caller, const std::string& path) {
  const bool is_list = path.ends_with(kAclSuffix);
  ABX_LET(Access access,
          Listed(app, caller, path.substr(0, path.size() - (is_list ? kAclSuffix.size() : 0))));
  Modes& user = access.user;
  if (caller.standing == Caller::Standing::kOwner) user = {true, true, true, true};
  if (is_list) {
    for (Modes* modes : {&user, &access.anyone})
      *modes = {modes->control, modes->control, modes->control, modes->control};
  } else if (caller.mandate) {
    user.read = user.read || caller.mandate->Permits("pods:read", path);
    if (caller.mandate->Permits("pods:write", path)) user.write = user.append = true;
  }
  return access;
}

std::string OwnersList(std::string_view did) {
  return Cat(
      "@prefix acl: <http://www.w3.org/ns/auth/acl#> .\n\n<#owner> a acl:Authorization ;\n  "
      "acl:agent <",
      did,
      "> ;\n  acl:accessTo <./> ;\n  acl:default <./> ;\n  acl:mode acl:Read, acl:Write, "
      "acl:Control .\n");
}

}  // namespace agentbox
