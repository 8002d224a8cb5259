// Memory, pods, beads and events.

#include "base/encoding.h"
#include "base/unicode.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

using enum ToolKind;
using Result = absl::StatusOr<Json>;

constexpr size_t kMaxReadBytes = size_t{1} << 20;

template <typename Record>
Result JsonOf(const absl::StatusOr<Record>& record) {
  ABX_TRY(record.status());
  return Json::Parse(record->ToJson());
}

template <typename Record>
Result ListOf(std::string_view name, const absl::StatusOr<std::vector<Record>>& records) {
  ABX_TRY(records.status());
  Json::Array listed;
  for (const Record& record : *records) listed.push_back(Json::ParseOrNull(record.ToJson()));
  return Json::Object({{Cat(name), listed}});
}

std::string SpaceOf(const ToolCall& call) { return call.Text("namespace", "default"); }

absl::StatusOr<std::string> SpaceToWrite(const ToolCall& call) {
  std::string space = SpaceOf(call);
  if (space.starts_with(kHarnessSpaces)) return Refused("only the harness writes to ", space);
  return space;
}

Result Store(const ToolCall& call) {
  ABX_LET(const std::string space, SpaceToWrite(call));
  ABX_LET(
      const std::vector<MemoryRecord> stored,
      call.tools.slots().memory().StoreAll({{call.Text("key"), call["value"].Canonical()}}, space));
  return Json::Parse(stored[0].ToJson());
}

Result Retrieve(const ToolCall& call) {
  ABX_LET(const std::optional<MemoryRecord> record,
          call.tools.slots().memory().Get(call.Text("key"), SpaceOf(call)));
  if (!record) return Json::Object({{"found", false}});
  ABX_LET(const Json value, Json::Parse(record->value));
  return Json::Object({{"found", true}, {"value", value}, {"urn", record->urn}});
}

Result Search(const ToolCall& call) {
  return ListOf("results",
                call.tools.slots().memory().Search({.text = call.Text("query"),
                                                    .space = SpaceOf(call),
                                                    .limit = call["limit"].count().value_or(10)}));
}

Result Keys(const ToolCall& call) {
  ABX_LET(Strings keys, call.tools.slots().memory().List(SpaceOf(call)));
  std::erase_if(keys,
                [after = call.Text("after")](const std::string& key) { return key <= after; });
  const bool more = keys.size() > 1000;
  if (more) keys.resize(1000);
  return Json::Object({{"keys", keys}, {"more", more}});
}

Result Forget(const ToolCall& call) {
  ABX_LET(const std::string space, SpaceToWrite(call));
  ABX_LET(const bool deleted, call.tools.slots().memory().Delete(call.Text("key"), space));
  return Json::Object({{"deleted", deleted}});
}

// A path without its first slash lies in the caller's own container.
std::string PathOf(const ToolCall& call) {
  std::string path = call.Text("path");
  if (path.starts_with('/')) return path;
  const std::string& did = call.tools.did();
  return did.empty() ? '/' + path : Cat("/agents/", did.substr(did.rfind(':') + 1), '/', path);
}

Result WritePod(const ToolCall& call) {
  return JsonOf(call.tools.slots().pods().Write(PathOf(call), call.Text("content"),
                                                call.Text("content_type"),
                                                {.if_match = call.Text("if_match")}));
}

Result ReadPod(const ToolCall& call) {
  const absl::StatusOr<PodResource> resource = call.tools.slots().pods().Read(PathOf(call));
  ABX_LET(Json result, JsonOf(resource));
  const std::string& body = resource->body;
  if (body.size() > kMaxReadBytes) return TooLarge("the resource is over a tool's limit of 1 MiB");
  return IsUtf8(body) ? result.Set("content", body) : result.Set("base64", ToBase64(body));
}

Result ListPod(const ToolCall& call) {
  ABX_LET(const Strings paths, call.tools.slots().pods().List(PathOf(call)));
  return Json::Object({{"paths", paths}});
}

Result DeletePod(const ToolCall& call) {
  ABX_TRY(call.tools.slots().pods().Delete(PathOf(call)));
  return Json::Object({{"deleted", true}});
}

Result CreateBead(const ToolCall& call) {
  const uint64_t priority = std::min<uint64_t>(call["priority"].count().value_or(1), UINT32_MAX);
  return JsonOf(call.tools.slots().beads().Create(
      {.title = call.Text("title"),
       .parent = call.Text("parent_id"),
       .priority = static_cast<uint32_t>(priority),
       .tags = call["tags"].is_null() ? "{}" : call["tags"].Canonical()}));
}

Result ShowBead(const ToolCall& call) {
  return JsonOf(call.tools.slots().beads().Show(call.Text("id")));
}

Result UnclosedBeads(const ToolCall& call) {
  return ListOf("beads", call.tools.slots().beads().List(call.Text("parent_id")));
}

Result ReadyBeads(const ToolCall& call) {
  return ListOf("beads", call.tools.slots().beads().Ready(call.Text("parent_id")));
}

Result ClaimBead(const ToolCall& call) {
  return JsonOf(call.tools.slots().beads().Claim(call.Text("id")));
}

Result CloseBead(const ToolCall& call) {
  return JsonOf(call.tools.slots().beads().Close(call.Text("id"), call.Text("outcome", "done")));
}

Result Depend(const ToolCall& call) {
  return JsonOf(call.tools.slots().beads().Depend(call.Text("id"), call.Text("blocker_id")));
}

Result Dispatch(const ToolCall& call) {
  return JsonOf(call.tools.slots().events().Dispatch(
      {call.Text("kind"), call["payload"].is_null() ? "{}" : call["payload"].Canonical()}));
}

constexpr std::string_view kBead = "id:s title:s status:s priority:n";

// clang-format off
constexpr auto kMemory = std::to_array<Tool>({
  {"memory_store", kWrites, "Remember something for later runs. It replaces what has that key. Secrets are redacted.",
   "key:s value:* namespace?:s", "key:s value:* urn:s", Store},
  {"memory_retrieve", kReads, "Get one memory by its key.", "key:s namespace?:s", "found:b value?:* urn?:s", Retrieve},
  {"memory_search", kReads, "Find memories by words, best first.", "query:s namespace?:s limit?:n", "results:a", Search},
  {"memory_list", kReads, "List up to 1,000 keys in order, starting after a given one.", "namespace?:s after?:s", "keys:l more:b", Keys},
  {"memory_delete", kWrites, "Forget one memory.", "key:s namespace?:s", "deleted:b", Forget},
});

constexpr auto kPods = std::to_array<Tool>({
  {"pod_write", kWrites, "Keep a document, with its history. A path without a leading slash is in your own container.",
   "path:s content:s content_type?:s if_match?:s", "path:s etag:s urn:s", WritePod},
  {"pod_read", kReads, "Read a document.", "path:s", "path:s etag:s content?:s base64?:s", ReadPod},
  {"pod_list", kReads, "List a container, whose path ends with a slash. By default it is your own.", "path?:s", "paths:l", ListPod},
  {"pod_delete", kWrites, "Delete a document or an empty container.", "path:s", "deleted:b", DeletePod},
});

constexpr auto kBeads = std::to_array<Tool>({
  {"bead_create", kWrites, "Make a work item: an epic, or the child of one. A lower priority comes first.",
   "title:s parent_id?:s priority?:n tags?:o", kBead, CreateBead},
  {"bead_show", kReads, "Get one work item.", "id:s", kBead, ShowBead},
  {"bead_list", kReads, "List the work items that are not closed.", "parent_id?:s", "beads:a", UnclosedBeads},
  {"bead_ready", kReads, "List the open work items that nothing blocks.", "parent_id?:s", "beads:a", ReadyBeads},
  {"bead_claim", kWrites, "Take a work item. It fails if another agent has it.", "id:s", kBead, ClaimBead},
  {"bead_close", kWrites, "Close a work item.", "id:s outcome?:s", kBead, CloseBead},
  {"bead_depend", kWrites, "Have a work item wait for another.", "id:s blocker_id:s", kBead, Depend},
});

constexpr auto kEvents = std::to_array<Tool>({
  {"event_dispatch", kWrites, "Announce an event to whoever subscribes.", "kind:s payload?:o", "urn:s position:n", Dispatch},
});
// clang-format on

}  // namespace

std::span<const Tool> MemoryTools() { return kMemory; }
std::span<const Tool> PodTools() { return kPods; }
std::span<const Tool> BeadTools() { return kBeads; }
std::span<const Tool> EventTools() { return kEvents; }

}  // namespace agentbox
