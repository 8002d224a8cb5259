// Cards for a person.

#include <cstdio>

#include "base/crypto.h"
#include "base/shape.h"
#include "base/unicode.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

using enum ToolKind;
using Result = absl::StatusOr<Json>;

CardRequest Request(const ToolCall& call, const char* kind, std::string_view title = "") {
  return {{.kind = kind, .title = call.Text("title", title), .body = call.Text("body")}};
}

absl::StatusOr<Asker::Settled> Ask(const ToolCall& call, const CardRequest& request) {
  return call.tools.asker().Ask(request, call.Seconds("timeout_s", absl::InfiniteDuration()),
                                call.stop);
}

Json Outcome(const Asker::Settled& settled) {
  return Json::Object({{"answered", settled.answered()}, {"outcome", settled.outcome}});
}

// With what is given as `member`, or in the file that `path` names.
absl::StatusOr<CardRequest> WithContent(const ToolCall& call, std::string_view member,
                                        CardRequest request) {
  if (call[member].is_null() == call["path"].is_null()) return Invalid("give ", member, " or path");
  request.content = call.Text(member);
  if (call["path"].is_null()) return request;
  ABX_LET(const std::string bytes,
          call.tools.asker().ReadOwn(call.Text("path"), kMaxCardContentBytes));
  request.content = DecodeText(bytes);
  request.source = call.Text("path");
  if (!IsUtf8(request.content)) return Invalid("the file is not text");
  return request;
}

absl::Status CheckOptions(const Json& options) {
  const size_t count = options.items().size();
  return count >= 2 && count <= 9 ? absl::OkStatus() : Invalid("give 2 to 9 options");
}

Result Notify(const ToolCall& call) {
  constexpr std::array kLevels = {"info", "success", "warning", "error"};
  CardRequest request = Request(call, "notify");
  request.level = Lower(call.Text("level", "info"));
  if (!Has(kLevels, request.level)) return Invalid("level is one of ", Join(kLevels, ", "));
  ABX_LET(const uint64_t id, call.tools.asker().Show(request));
  return Json::Object({{"id", id}});
}

Result Retract(const ToolCall& call) {
  const std::vector<uint64_t> ids = call.tools.asker().Retract(call["id"].count().value_or(0));
  return Json::Object({{"ok", true}, {"retracted", ids.size()}, {"ids", ids}});
}

Result AskUser(const ToolCall& call) {
  if (!call["options"].is_null()) ABX_TRY(CheckOptions(call["options"]));
  CardRequest request = Request(call, "ask");
  request.options = call["options"].strings();
  if (!call["default"].is_null()) request.preset = call.Text("default");
  ABX_LET(const Asker::Settled settled, Ask(call, request));
  const bool by_default = settled.outcome == "expired" && !call["default"].is_null();
  return Outcome(settled)
      .Set("answer", by_default ? call["default"] : settled.value)
      .Set("reply", OrNull(settled.comment))
      .Set("default_applied", by_default);
}

Result Confirm(const ToolCall& call) {
  ABX_LET(const Asker::Settled settled, Ask(call, Request(call, "confirm")));
  return Outcome(settled)
      .Set("confirmed", settled.value.is_true())
      .Set("reply", OrNull(settled.comment));
}

Result Act(const ToolCall& call) {
  ABX_LET(const Asker::Settled settled,
          call.tools.asker().Ask(Request(call, "act"), call.Seconds("window_s", absl::Seconds(15)),
                                 call.stop));
  return Json::Object({{"vetoed", settled.outcome != "expired" && !settled.value.is_true()}});
}

absl::StatusOr<CardField> FieldFrom(const Json& given) {
  ABX_TRY(CheckShape("key:s label?:s type?:s options?:l default?:*", given));
  auto field = FromJson<CardField>(given);
  if (given["type"].is_null()) field.type = "text";
  if (given["label"].is_null()) field.label = field.key;
  if (const Json& preset = given["default"]; !preset.is_string() && !preset.is_null())
    field.preset = preset.Canonical();
  if (!Has(std::array{"text", "bool", "choice"}, field.type))
    return Invalid("type is text, bool or choice");
  if (field.type == "choice") ABX_TRY(CheckOptions(given["options"]));
  if (field.type != "choice") field.options.clear();
  if (!IsWord(field.key, "_-")) return Invalid("key is letters, digits, _ and -");
  return field;
}

Result Form(const ToolCall& call) {
  CardRequest request = Request(call, "form");
  std::set<std::string> keys;
  for (const Json& given : call["fields"].items()) {
    const absl::StatusOr<CardField> field = FieldFrom(given);
    ABX_TRY(Explain("a field", field.status()));
    if (!keys.insert(field->key).second) return Invalid("two fields have one key");
    request.fields.push_back(*field);
  }
  if (keys.empty() || keys.size() > 6) return Invalid("give 1 to 6 fields");
  ABX_LET(const Asker::Settled settled, Ask(call, request));
  return Outcome(settled).Set("values", settled.value);
}

Result Secret(const ToolCall& call) {
  using enum ToolboxOptions::Secrets;
  Tools& tools = call.tools;
  const ToolboxOptions& options = tools.options();
  ABX_LET(const fs::path desk, tools.asker().Desk());
  ABX_LET(const std::string name, RandomHex(6));
  const fs::path within = fs::path("secrets") / name;
  const fs::path file =
      (options.secrets == kKept ? tools.asker().store().directory() : desk / "door") / within;
  const fs::path path = tools.serves_a_box() ? kDoorPath / within : file;
  CardRequest request = Request(call, "secret");
  request.destination = options.secrets == kPrinted
                            ? Cat("the standard output of ", options.name)
                            : Cat("the file ", path, ", which ", options.name, " can read until ",
                                  options.secrets == kKept ? "it is deleted" : "it ends");
  ABX_LET(const Asker::Settled settled, Ask(call, request));
  Json result = Json::Object({{"provided", settled.answered()}, {"outcome", settled.outcome}});
  if (!settled.answered()) return result;
  // It is hidden before the box can read it.
  ABX_LET(const std::string value, ReadFile(settled.secret, kMaxCardContentBytes));
  tools.Hide(value);
  if (tools.serves_a_box()) {
    ABX_LET(RecordedSession* const session, tools.session());
    ABX_TRY(session->SearchWorkFor({DecodeText(value)}));
  }
  ABX_TRY(MakePrivateDirectories(file.parent_path()));
  if (std::rename(settled.secret.c_str(), file.c_str()) != 0) return Errno("hand over the secret");
  return result.Set("path", path.native());
}

Result Review(const ToolCall& call) {
  ABX_LET(const CardRequest request, WithContent(call, "diff", Request(call, "review")));
  ABX_LET(const Asker::Settled settled, Ask(call, request));
  return Outcome(settled)
      .Set("approved", settled.value.is_true())
      .Set("comment", OrNull(settled.comment));
}

Result ReportProgress(const ToolCall& call) {
  Asker& asker = call.tools.asker();
  const uint64_t id = call["id"].count().value_or(0);
  const Card before = asker.Shown(id);
  const bool failed = !call["error"].is_null();
  const bool done = call["done"].is_true();
  const std::optional<double> given = call["percent"].number();
  CardRequest request = Request(call, "progress", id == 0 ? "Working" : before.title);
  request.body = call.Text(failed ? "error" : "status", before.body);
  request.percent =
      given ? std::clamp(*given, 0.0, 100.0) : asker.store().Get(id).value_or(StoredCard()).percent;
  if (call["indeterminate"].is_true()) request.percent.reset();
  if (done) request.percent = 100;
  if (done || failed) request.level = failed ? "error" : "success";
  ABX_LET(const uint64_t shown, asker.Show(request, id));
  return Json::Object({{"id", shown}});
}

Result Document(const ToolCall& call) {
  const CardRequest titled = Request(call, "document", call.Text("path", "A document"));
  ABX_LET(const CardRequest request, WithContent(call, "content", titled));
  ABX_LET(const uint64_t id, call.tools.asker().Show(request));
  return Json::Object({{"shown", true}, {"id", id}});
}

// Until the card or the toolbox goes.
void Watch(Tools& tools, uint64_t id, const std::string& path, CardRequest request) {
  Asker& asker = tools.asker();
  // The path is the box's, and a watch would follow its links.
  while (Deadline{tools.closing()}.Pause(absl::Milliseconds(500))) {
    if (!asker.store().Get(id).ok()) return;
    const absl::StatusOr<std::string> bytes = asker.ReadOwn(path, kMaxCardContentBytes);
    if (!bytes.ok() || DecodeText(*bytes) == request.content) continue;
    request.content = DecodeText(*bytes);
    asker.Show(request, id).IgnoreError();
  }
}

Result Artifact(const ToolCall& call) {
  const CardRequest titled = Request(call, "artifact", call.Text("path", "A page"));
  ABX_LET(const CardRequest request, WithContent(call, "html", titled));
  ABX_LET(const uint64_t id, call.tools.asker().Show(request));
  if (call["watch"].is_true() && !call["path"].is_null()) {
    ABX_TRY(call.tools.Spawn(
        std::bind_front(Watch, std::ref(call.tools), id, call.Text("path"), request)));
  }
  return Json::Object({{"shown", true}, {"artifact_id", id}});
}

Result AwaitEvent(const ToolCall& call) {
  ABX_LET(const Json event, call.tools.asker().NextEvent(
                                call["artifact_id"].count().value_or(0), call["names"].strings(),
                                call.Seconds("timeout_s", absl::InfiniteDuration()), call.stop));
  return Json::Object(
      {{"received", !event.is_null()}, {"event", event}, {"timed_out", event.is_null()}});
}

// clang-format off
constexpr auto kCardTools = std::to_array<Tool>({
  {"notify_user", kShows, "Tell the person something, without waiting. A body is Markdown. level is info, success, warning or error.",
   "title:s body?:s level?:s", "id:n", Notify},
  {"retract", kShows, "Withdraw one of your cards, or all of them.", "id?:n", "ok:b retracted:n ids:a", Retract},
  {"ask_user", kAsks, "Ask the person a question, with 2 to 9 options or for free text, and wait. No one may be there.",
   "title:s body?:s options?:l timeout_s?:r default?:s", "answered:b answer?:s reply?:s default_applied:b outcome:s", AskUser},
  {"confirm_action", kAsks, "Ask the person for a yes or a no, and wait. No answer is a no.",
   "title:s body?:s", "answered:b confirmed:b reply?:s outcome:s", Confirm},
  {"act_unless_stopped", kAsks, "Say what you are about to do, and give the person some seconds (15) to stop it.",
   "title:s body?:s window_s?:r", "vetoed:b", Act},
  {"ask_user_form", kAsks, "Ask for 1 to 6 values, and wait. A field is {key, label?, type: text|bool|choice, options?, default?}.",
   "title:s body?:s fields:a timeout_s?:r", "answered:b values?:o outcome:s", Form},
  {"request_secret", kAsks, "Ask the person for a password or a token. You get the path of a file that holds it: pass that on, and do not print it.",
   "title:s body?:s timeout_s?:r", "provided:b path?:s outcome:s", Secret},
  {"request_review", kAsks, "Have the person approve a diff, given as text or as a file of the workspace, and wait.",
   "title:s body?:s diff?:s path?:s", "answered:b approved:b comment?:s outcome:s", Review},
  {"report_progress", kShows, "Show how far you are. Give the id of an earlier call to update it.",
   "id?:n title?:s status?:s percent?:r indeterminate?:b done?:b error?:s", "id:n", ReportProgress},
  {"show_document", kShows, "Show Markdown, given as content or as a file. Images must be files of the workspace. A chart fence has a `label: number` on each line.",
   "title?:s content?:s path?:s", "shown:b id:n", Document},
  {"show_artifact", kShows, "Show an HTML page that can load nothing. Its scripts answer you by calling emit(name, data). watch follows changes to the file.",
   "title?:s html?:s path?:s watch?:b", "shown:b artifact_id:n", Artifact},
  {"await_artifact_event", kAsks, "Wait for what one of your pages emits.",
   "artifact_id?:n names?:l timeout_s?:r", "received:b event?:o timed_out:b", AwaitEvent},
});
// clang-format on

}  // namespace

std::span<const Tool> CardTools() { return kCardTools; }

}  // namespace agentbox
