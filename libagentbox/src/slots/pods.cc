#include "agentbox/pods.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "slots/authorizer.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPathBytes = 1024;
constexpr std::string_view kContainerType = "text/turtle";

using OpenedPod = OpenSlot<PodAdapter>;

std::string Rooted(std::string_view path) { return Cat(path.starts_with('/') ? "" : "/", path); }

absl::StatusOr<OpenedPod> OpenPod(absl::StatusOr<SlotCall> call, const std::string& path,
                                  const PodCondition& condition = {}) {
  ABX_TRY(call.status());
  ABX_TRY(call->Name("path", path, kMaxPathBytes));
  if (Contains(path, "//") || Contains(path, "\\"))
    return Invalid("a path has no backslash and no empty part");
  for (const std::string_view part : Fields(path, '/')) {
    // Some servers decode a path twice.
    const std::string decoded = Lower(PercentDecode(part));
    if (decoded == "." || decoded == ".." || Contains(decoded, "/") || Contains(decoded, "\\"))
      return Invalid("the path could leave the pod; write it without . and .. and encoded slashes");
    if (decoded == ".git" || decoded == ".prov" || decoded == ".container")
      return Invalid("the name ", decoded, " is reserved; choose another");
    // A write there would change who may do what.
    if (!call->is_owner() && (decoded.ends_with(".acl") || decoded.ends_with(".acr")))
      return Refused("only the owner may use access lists");
    if (part.size() > 255) return TooLarge("a part of the path is over the limit of 255 bytes");
  }
  if (!condition.if_match.empty()) ABX_TRY(call->Name("ETag", condition.if_match));
  ABX_LET(auto adapter, call->backends().pods(call->view()));
  return OpenedPod{*std::move(call), std::move(adapter)};
}

// A shell takes the quotes off an ETag.
PodCondition Quoted(PodCondition condition) {
  std::string& tag = condition.if_match;
  if (!tag.empty() && tag != "*" && !tag.ends_with('"')) tag = Cat('"', tag, '"');
  return condition;
}

bool LooksLikeText(std::string_view body) {
  return body.starts_with("\xff\xfe") || body.starts_with("\xfe\xff") ||
         (body.find('\0') == std::string_view::npos && IsUtf8(body));
}

std::string GuessType(const fs::path& path, std::string_view body) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kTypes = {
      {{".json", "application/json"},
       {".jsonld", "application/ld+json"},
       {".ttl", "text/turtle"},
       {".md", "text/markdown"},
       {".html", "text/html"},
       {".csv", "text/csv"},
       {".svg", "image/svg+xml"},
       {".png", "image/png"},
       {".jpg", "image/jpeg"},
       {".jpeg", "image/jpeg"},
       {".pdf", "application/pdf"}}};
  for (const auto& [extension, type] : kTypes) {
    if (Lower(path.extension().native()) == extension) return Cat(type);
  }
  return LooksLikeText(body) ? "text/plain" : "application/octet-stream";
}

bool IsTextType(std::string_view content_type) {
  const std::string type = Lower(Trim(content_type.substr(0, content_type.find(';'))));
  return type.starts_with("text/") ||
         std::ranges::any_of(std::array{"json", "xml", "yaml", "toml", "script", "n-triples",
                                        "n-quads", "sql", "x-sh"},
                             [&type](const char* ending) { return type.ends_with(ending); });
}

bool IsSigned(const Json& document) {
  return document["proof"].is_object() || document["proof"].is_array() ||
         document["signatures"].is_array() || document["sig"].is_string();
}

absl::StatusOr<std::string> Admit(SlotCall& call, std::string_view body, std::string_view type) {
  if (!LooksLikeText(body) || !IsTextType(type)) {
    const std::string rule = call.SecretIn(body);
    if (rule.empty()) return Cat(body);
    return Refused("the body holds a secret (", rule,
                   "), and redacting what is not text would corrupt it; take the secret out");
  }
  const absl::StatusOr<Json> document = Json::Parse(DecodeText(body), kMaxJsonDepth - 2);
  if (!document.ok() || !(document->is_object() || document->is_array()))
    return call.Document(body);
  ABX_LET(const Json redacted, call.Value(*document));
  if (redacted == *document) return Cat(body);
  if (IsSigned(*document))
    return Refused(
        "the body is signed and holds what redaction would hide; take that out and sign again");
  // Redacting the text keeps its layout and its long numbers, where that comes to the same.
  ABX_LET(std::string text, call.Document(body));
  return Json::ParseOrNull(DecodeText(text)) == redacted ? text : redacted.Canonical();
}

// What a resource's URN is made from.
Entity FactsOf(const PodResource& resource) {
  return {.sha256 = Fixed{Sha256Hex(resource.body)},
          .path = resource.path,
          .content_type = resource.content_type,
          .treat_id = Treat::kFixed};
}

}  // namespace

absl::Status NoResource(std::string_view path) { return NotFound("the pod has no ", path); }

absl::Status CheckCondition(std::string_view path, const PodCondition& condition,
                            const std::optional<std::string>& etag) {
  if (condition.if_absent && etag) return absl::AbortedError(Cat(path, " exists already"));
  if (condition.if_match.empty() || condition.if_match == etag ||
      (condition.if_match == "*" && etag))
    return absl::OkStatus();
  return absl::AbortedError(Cat(path, " does not have that ETag; read it again"));
}

std::string PodResource::ToJson() const {
  return Json::Object({{"path", path},
                       {"content_type", content_type},
                       {"size", body.size()},
                       {"etag", OrNull(etag)},
                       {"urn", urn}})
      .Canonical();
}

std::string PodVersion::ToJson() const {
  return Json::Object({{"version", version},
                       {"time", FormatTimestamp(time)},
                       {"deleted", deleted},
                       {"agent", agent},
                       {"activity", activity}})
      .Canonical();
}

absl::StatusOr<PodResource> Pods::Write(std::string_view path, std::string_view body,
                                        std::string_view content_type,
                                        const PodCondition& condition) const {
  PodResource resource{.path = Rooted(path), .content_type = Cat(Trim(content_type))};
  ABX_LET(OpenedPod slot,
          OpenPod(authorizer_->ToWrite(Slot::kPods, resource.path), resource.path, condition));
  if (resource.path.ends_with('/')) {
    if (!body.empty() || resource.path == "/")
      return Invalid("a path that ends in / names a container, which has no body");
    resource.content_type = kContainerType;
  }
  if (body.size() > kMaxBodyBytes) return TooLarge("the body is larger than the limit of 64 MiB");
  if (resource.content_type.empty()) resource.content_type = GuessType(resource.path, body);
  ABX_TRY(slot.call.Name("content type", resource.content_type));
  if (!Contains(resource.content_type, "/") || !IsWord(resource.content_type, "/.+-_;= \":"))
    return Invalid("a content type is such as text/plain");
  ABX_LET(resource.body, Admit(slot.call, body, resource.content_type));
  if (resource.body.size() > kMaxBodyBytes)
    return TooLarge("once redacted, the body is over the limit of 64 MiB");
  Entity facts = FactsOf(resource);
  ABX_LET(const Minted id, slot.call.Mint("pod", ToJson(facts).Canonical()));
  facts.id = resource.urn = id.urn;
  const Change change{.operation = "write", .generated = {facts}, .names = {id.name()}};
  ABX_LET(resource.etag, slot.call.Write(change, [&](Stored& stored) {
    return slot.adapter->Write(resource, Quoted(condition), stored.activity);
  }));
  return resource;
}

absl::StatusOr<PodResource> Pods::Patch(std::string_view path, std::string_view patch,
                                        const PodCondition& condition) const {
  if (patch.size() > kMaxBodyBytes) return TooLarge("the patch is larger than the limit of 64 MiB");
  const absl::StatusOr<Json> operations = Json::Parse(DecodeText(patch));
  ABX_TRY(Explain("the patch", operations.status()));
  // It is applied here, so that its result is redacted as a whole, and again if another got in
  // first.
  for (int tries = 1;; ++tries) {
    ABX_LET(const PodResource before, Read(path));
    const absl::StatusOr<Json> document = Json::Parse(DecodeText(before.body));
    ABX_TRY(Explain(before.path, document.status()));
    ABX_LET(const Json after, ApplyJsonPatch(*document, *operations));
    const bool pinned =
        condition.if_absent || (!condition.if_match.empty() && condition.if_match != "*");
    absl::StatusOr<PodResource> written =
        Write(path, after.Canonical(), before.content_type,
              pinned ? condition : PodCondition{.if_match = before.etag});
    if (pinned || tries == 20 || !absl::IsAborted(written.status())) return written;
  }
}

absl::StatusOr<PodResource> Pods::Read(std::string_view path, std::string_view version) const {
  const std::string rooted = Rooted(path);
  ABX_LET(OpenedPod slot, OpenPod(authorizer_->ToRead(Slot::kPods, rooted), rooted));
  if (rooted.ends_with('/')) return Invalid(rooted, " names a container; list it instead");
  if (!version.empty()) ABX_TRY(slot.call.Name("version", version));
  ABX_LET(PodResource resource,
          slot.call.Call("read", [&] { return slot.adapter->Read(rooted, version); }));
  resource.path = rooted;
  ABX_LET(const Minted id, slot.call.Mint("pod", ToJson(FactsOf(resource)).Canonical()));
  resource.urn = id.urn;
  return resource;
}

absl::Status Pods::Delete(std::string_view path, const PodCondition& condition) const {
  const std::string rooted = Rooted(path);
  ABX_LET(OpenedPod slot, OpenPod(authorizer_->ToWrite(Slot::kPods, rooted), rooted, condition));
  if (rooted == "/") return Invalid("the pod's root cannot be deleted");
  const Change change{.operation = "delete", .used = {{.path = rooted}}};
  return slot.call.Write(change, [&](Stored& stored) {
    return slot.adapter->Delete(rooted, Quoted(condition), stored.activity);
  });
}

absl::StatusOr<Strings> Pods::List(std::string_view container) const {
  std::string rooted = Rooted(container);
  if (!rooted.ends_with('/')) rooted += '/';
  ABX_LET(const OpenedPod slot, OpenPod(authorizer_->ToRead(Slot::kPods, rooted), rooted));
  ABX_LET(Strings paths, slot.call.Call("list", [&] { return slot.adapter->List(rooted); }));
  std::ranges::sort(paths);
  return paths;
}

absl::StatusOr<std::vector<PodVersion>> Pods::History(std::string_view path) const {
  const std::string rooted = Rooted(path);
  ABX_LET(const OpenedPod slot, OpenPod(authorizer_->ToRead(Slot::kPods, rooted), rooted));
  return slot.call.Call("history", [&] { return slot.adapter->History(rooted); });
}

}  // namespace agentbox
