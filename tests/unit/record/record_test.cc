#include "record/events.h"
#include "record/stream.h"
#include "record/tool_events.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

RunResult FullSummary(const std::string& text) {
  const PatchSummary patch{"abcdef012345",
                           3,
                           "abcdef012345",
                           1,
                           {{text, "modified", text, {"symlink"}}},
                           {{text, "granted"}},
                           true,
                           4,
                           5};
  const CheckResult check{text, false, true, 0, text, text, false, {text}};
  return {.id = "abcdef012345",
          .kind = "session",
          .status = RunStatus::kUnchecked,
          .outcome = text,
          .exit_status = 3,
          .agent = text,
          .agent_version = text,
          .agent_did = "abcdef012345",
          .offered = {text},
          .model = text,
          .task = text,
          .started = absl::FromUnixSeconds(1700000000),
          .elapsed = absl::Seconds(2),
          .base_commit = "abcdef012345",
          .snapshot = patch,
          .directory = text,
          .parent = RunLink{"abcdef012345", "continues", "abcdef012345"},
          .patch = patch,
          .checks = {check},
          .baseline = {check},
          .allowed = {{text, 443, 1, 2, 3}},
          .denied = {{text, 80, "not_allowed", 2, text}},
          .usage = {1, 2, 3, 4, 5, 0.5},
          .usage_source = "observed",
          .cost_source = "prices",
          .deliveries = {{text, "broker", text}},
          .policy = Json::Object({{"read_only", Json::Array{text}}}).Canonical(),
          .warnings = {text},
          .kept = {1, {text}, {text}, 2},
          .protect = {text}};
}

RunResult AsRecorded(const Redactor& redactor, const RunResult& summary) {
  return Ok(StoredSummary::Parse(Ok(StoredSummary::Redact(redactor, summary)).json())).result();
}

TEST_CASE("a summary reads back as it was written, whatever its bytes") {
  for (const char* text : {"plain", "\xff\xfe not UTF-8", "a \"quote\"\n"})
    CHECK(AsRecorded(Redactor(), FullSummary(text)).ToJson() == FullSummary(text).ToJson());
}

TEST_CASE("every text of a summary is redacted, and no id or word of ours is") {
  const Redactor redactor = Ok(Redactor::Create(
      {.secrets = {"swordfish9", "abcdef012345", "session", "unchecked", "modified", "symlink",
                   "granted", "continues", "not_allowed", "observed", "prices", "broker"}}));
  CHECK(AsRecorded(redactor, FullSummary("swordfish9")).ToJson() ==
        FullSummary("[SECRET]").ToJson());
}

TEST_CASE("only prose and foreign values meet the second stage") {
  std::vector<std::string> seen;
  const Redactor redactor = Ok(Redactor::Create({.detector = [&seen](std::string_view text) {
    seen.emplace_back(text);
    return absl::StatusOr<std::vector<Detection>>(std::vector<Detection>());
  }}));
  Ok(Redacted(redactor, ProgramStarted{"a path", {"a line"}}));
  Ok(Redacted(redactor, ToolCalled{{"a tool"}, Foreign{Json::Object({{"key", "an argument"}})}}));
  CHECK(seen == std::vector<std::string>{"a line", "an argument"});
}

TEST_CASE("events have the keys of format 1") {
  const auto text = [](const auto& event) { return ToJson(event).Canonical(); };
  CHECK(text(CommandEnded{1, 2, {"exit status 2"}, {}, absl::Milliseconds(7)}) ==
        R"({"command":1,"elapsed_ms":7,"exit_status":2,"limit":null,"outcome":"exit status 2"})");
  CHECK(text(EgressAllowed{"a.org", 443, {"proxy"}}) ==
        R"({"host":"a.org","port":443,"via":"proxy"})");
  CHECK(text(AgentSaid{{"hello"}}) == R"({"text":"hello"})");
  AgentSaid result{{"done"}};
  result.exit_status.emplace();
  CHECK(text(result) == R"({"exit_status":null,"text":"done"})");
  const std::string usage = R"({"cache_write":null,"cached":null,"cost_usd":null,"input":1,)";
  CHECK(text(UsageCounted{{.input = 1, .output = 2}}) ==
        usage + R"("output":2,"reasoning":null,"total":3})");
  CHECK(text(UsageCounted{{.input = 1}, ""}) ==
        usage + R"("model":null,"output":null,"reasoning":null,"total":null})");
}

TEST_CASE("an event is read as its own type and as no other") {
  const TempDir place;
  const EventStream stream(Ok(Journal::Open(place.path(), Ok(Identity::Generate()))), "test");
  Ok(stream.Append(CommandOutput{3, Channel::kStderr, {"oops"}}));
  std::vector<Event> events;
  Ok(stream.journal().Read("test", 0, [&events](const Event& event) {
    events.push_back(event);
    return true;
  }));
  REQUIRE(events.size() == 1);
  const CommandOutput output = As<CommandOutput>(events[0]).value_or(CommandOutput());
  CHECK((output.command == 3 && output.channel == Channel::kStderr && output.text.text == "oops"));
  CHECK(events[0].source == Source::kClaimed);
  CHECK_FALSE(As<CommandEnded>(events[0]));
}

}  // namespace
}  // namespace agentbox
