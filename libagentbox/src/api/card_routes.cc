// The inbox, and the pages that agents wrote.

#include "api/app.h"
#include "base/encoding.h"
#include "compare/export.h"
#include "inbox/card_store.h"
#include "manifest/recipes.h"

namespace agentbox {
namespace {

constexpr size_t kMaxScriptBytes = size_t{16} << 20;
// A form's submission is only an event in the page: form-action sends it nowhere.
constexpr std::string_view kFramePolicy =
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src "
    "data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; sandbox "
    "allow-scripts allow-forms allow-modals";

uint64_t IdOf(const Call& call) { return ParseUint(call.Text("id")).value_or(0); }

absl::StatusOr<Reply> Done(const absl::Status& status) {
  ABX_TRY(status);
  return ObjectReply({{"ok", true}});
}

Json Describe(const StoredCard& card) {
  return ToJson<Card>(card).Set("revision", card.revision).Set("percent", card.percent);
}

absl::StatusOr<Reply> ListCards(Call& call) {
  Inbox::Impl& store = Inbox::Impl::Of(call.app.inbox);
  ABX_LET(std::vector<StoredCard> all, store.All());
  ABX_LET(const Page page, Page::Of(call, all.size()));
  const auto listed = std::span(all).subspan(page.first, page.end - page.first);
  if (call.Text("stored") != "true") store.MakeExact(listed);
  Json::Array cards;
  for (const StoredCard& card : listed) cards.push_back(Describe(card));
  return ObjectReply({{"cards", cards}, {"total", all.size()}, {"next", page.next}});
}

absl::StatusOr<Reply> ShowCard(Call& call) {
  Inbox::Impl& store = Inbox::Impl::Of(call.app.inbox);
  ABX_LET(const WholeCard whole, store.Whole(IdOf(call)));
  const auto& [card, detail] = whole;
  const bool draws = store.project().CheckReady().ok() &&
                     !call.app.runtime.project().manifest.cards.mermaid.empty();
  return JsonReply(
      Describe(card).Set("content", detail.content).Set("tree", detail.tree).Set("mermaid", draws));
}

absl::StatusOr<Reply> Answer(Call& call) {
  CardAnswer answer{.value = call.Text("value"),
                    .comment = call.Text("comment"),
                    .at_once = call["at_once"].is_true()};
  for (const auto& [key, value] : call["values"].members())
    answer.values[key] = value.is_string() ? value.bytes() : value.Canonical();
  return Done(call.app.inbox.Answer(IdOf(call), answer));
}

absl::StatusOr<Reply> Undo(Call& call) { return Done(call.app.inbox.Undo(IdOf(call))); }

absl::StatusOr<Reply> Dismiss(Call& call) { return Done(call.app.inbox.Dismiss(IdOf(call))); }

absl::StatusOr<Reply> EmitCardEvent(Call& call) {
  ABX_LET(const bool heard,
          Inbox::Impl::Of(call.app.inbox).Emit(IdOf(call), call.Text("name"), call["data"]));
  return ObjectReply({{"ok", true}, {"heard", heard}});
}

// As a data: URL, so that nothing in it can end the element.
std::string Script(std::string_view code) {
  return Cat(R"(<script src="data:text/javascript;charset=utf-8;base64,)", ToBase64(code),
             R"("></script>)");
}

// clang-format off
constexpr auto kCardRoutes = std::to_array<Route>({
  {"GET", "/v1/cards", "owner", "The open cards, oldest first; with stored=true, redacted, which is quicker", "stored?:s limit?:n cursor?:n", "cards:a total:n next?:n", ListCards},
  {"GET", "/v1/cards/{id}", "owner", "One of them, with its content and its Markdown as a tree", "", "id:n kind:s title:* tree:a", ShowCard},
  {"POST", "/v1/cards/{id}/answer", "owner:write", "Answers it", "value?:s comment?:s values?:o at_once?:b", "ok:b", Answer},
  {"POST", "/v1/cards/{id}/undo", "owner:write", "Takes the answer back, within three seconds", "", "ok:b", Undo},
  {"POST", "/v1/cards/{id}/events", "owner:write", "Passes on what an artifact emitted, unless its asker has ended", "name:s data?:*", "ok:b heard:b", EmitCardEvent},
  {"DELETE", "/v1/cards/{id}", "owner:write", "Dismisses it", "", "ok:b", Dismiss},
});
// clang-format on

}  // namespace

std::span<const Route> CardRoutes() { return kCardRoutes; }

absl::StatusOr<Reply> FramedPage(std::string_view name, const Call& call) {
  const App& app = call.app;
  const bool trusted = Inbox::Impl::Of(app.inbox).project().CheckReady().ok();
  const CardSettings settings = trusted ? app.runtime.project().manifest.cards : CardSettings();
  const bool diagram = name == "mermaid";
  std::string page = R"(<!doctype html><meta charset="utf-8">)" + Script(ConsoleFile("frame.js"));
  for (const std::string& file : diagram ? std::vector{settings.mermaid} : settings.libraries) {
    ABX_LET(const std::string code, ReadFile(ExpandHome(file), kMaxScriptBytes));
    page += Script(code);
  }
  if (diagram) {
    page += "<body>" + Script(ConsoleFile("diagram.js"));
  } else {
    const uint64_t id = ParseUint(name).value_or(0);
    ABX_LET(const WholeCard whole, Inbox::Impl::Of(app.inbox).Whole(id));
    if (whole.card.kind != "artifact") return NoSuchCard(id);
    Append(page, Script(Cat("agentboxImages = ", whole.detail.images.Canonical())),
           whole.detail.content);
  }
  Reply reply = TextReply(std::move(page), "text/html; charset=utf-8");
  reply.fields.emplace_back("Content-Security-Policy", kFramePolicy);
  // Where a browser knows this, it closes what that policy does not, such as preconnect.
  reply.fields.emplace_back("Connection-Allowlist", "()");
  reply.fields.emplace_back("X-DNS-Prefetch-Control", "off");
  return reply;
}

}  // namespace agentbox
