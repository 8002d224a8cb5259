#include <future>

#include "base/error.h"
#include "inbox/card_store.h"
#include "inbox/markdown.h"
#include "support/temp_runtime.h"

namespace agentbox {
namespace {

TEST_CASE("a form takes only answers that fit, and only one", "[inbox]") {
  const TempRuntime host;
  const Inbox inbox = host.runtime.inbox();
  const Toolbox toolbox = Ok(host.runtime.OpenToolbox());
  auto asked = std::async(std::launch::async, [&toolbox] {
    return toolbox.Call("ask_user_form", R"({"title":"Ship?","fields":[
        {"key":"to","type":"choice","options":["test","live"]},
        {"key":"now","type":"bool","default":true}]})");
  });
  const Card card = AwaitCards(inbox, 1)[0];
  CHECK((card.waiting && card.level == "info" && card.fields.at(1).preset == "true"));
  Fails(inbox.Answer(card.id, {.values = {{"to", "3"}}}), "test, live");
  Fails(inbox.Answer(card.id, {.values = {{"to", "1"}, {"x", ""}}}), "no field x");
  Fails(inbox.Undo(card.id), "no answer");
  Ok(inbox.Answer(card.id, {.values = {{"to", "2"}}, .at_once = true}));
  CHECK_FALSE(inbox.Answer(card.id, {.values = {{"to", "1"}}}).ok());
  CHECK(Ok(Json::Parse(Ok(asked.get())))["values"].Canonical() == R"({"now":true,"to":"live"})");
  CHECK(absl::IsNotFound(inbox.Get(card.id).status()));
}

TEST_CASE("a card in format 1 is read, and keeps its members when it is changed", "[inbox]") {
  const TempRuntime host;
  const Json before =
      Ok(Json::Parse(R"({"id":7,"kind":"artifact","asker":"a","run":"r","level":"info",
      "title":"T","body":"B","waiting":false,"collapsed":true,"desk":"d","nonce":"n","revision":5,
      "created":1000,"expires":4000000000000,"request":"e","percent":12.5,"destination":null,
      "answer":{"value":true,"comment":"c","proof":null,"final":2000}})"));
  const std::string key = 'c' + OrderedKey(7);
  const auto database = Ok(Database::Open(host.state / "inbox"));
  Ok(database->RequireFormat("1"));
  Ok(database->Write([&](Transaction& txn) {
    txn.Put(key, before.Canonical());
    return absl::OkStatus();
  }));
  const Inbox inbox = host.runtime.inbox();
  const Card card = Ok(inbox.Get(7));
  CHECK((card.answered && card.collapsed && card.created == absl::FromUnixSeconds(1)));
  Ok(Inbox::Impl::Of(inbox).Change(7, [](StoredCard& /*card*/) { return absl::OkStatus(); }));
  Ok(database->Read([&](Transaction& txn) {
    const Json after = Ok(Json::Parse(txn.Get(key).value_or("")));
    // A comment was there only for the three seconds until its asker took it.
    const Json lasting =
        Json(before).Set("answer", before["answer"].Without("comment").Set("held", ""));
    for (const auto& [name, value] : lasting.members())
      CHECK(Cat(name, after[name].Canonical()) == Cat(name, value.Canonical()));
    return absl::OkStatus();
  }));
}

TEST_CASE("waiting on the inbox ends at a stop", "[inbox]") {
  const TempRuntime host;
  std::stop_source stop;
  const auto never = [&stop] {
    stop.request_stop();
    return false;
  };
  CHECK(absl::IsCancelled(host.runtime.inbox().Await(never, stop.get_token())));
}

TEST_CASE("a card's Markdown links only to the web, and loads only from the workspace", "[inbox]") {
  std::vector<std::string> read;
  const std::string tree =
      ParseMarkdown("[a](https://a.test) [b](javascript:x) ![c](https://c.test/c) ![d](d%20e.gif)",
                    [&read](const std::string& path) -> absl::StatusOr<std::string> {
                      read.push_back(path);
                      return "GIF89a";
                    })
          .Canonical();
  CHECK(Join(read, ",") == "d e.gif");
  CHECK(Contains(tree, R"("href":"https://a.test")"));
  CHECK(Contains(tree, R"("src":"data:image/gif;base64,R0lGODlh")"));
  CHECK_FALSE((Contains(tree, "javascript") || Contains(tree, "c.test")));
}

}  // namespace
}  // namespace agentbox
