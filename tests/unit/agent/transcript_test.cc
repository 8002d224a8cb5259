#include "agent/transcript.h"

#include "session/spending.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

using enum Claim::Kind;

struct Heard {
  std::vector<std::string> Of(Claim::Kind kind) { return texts[kind]; }

  Usage usage;
  std::map<Claim::Kind, std::vector<std::string>> texts;
};

Heard Hear(std::string_view format, std::string_view output) {
  Heard heard;
  Transcript transcript(Transcript::ReaderFor(format), [&heard](const Claim& claim) {
    AddTo(heard.usage, claim.usage);
    heard.texts[claim.kind].push_back(claim.text);
    return absl::OkStatus();
  });
  for (const char c : output) transcript.Feed({&c, 1}).IgnoreError();
  Ok(transcript.Feed(""));
  return heard;
}

// The captures are what the real agents printed against the mock model.
TEST_CASE("every capture is read as expected") {
  const fs::path directory = SourceDirectory() / "tests/unit/agent/captures";
  const Json all = Ok(Json::Parse(Ok(ReadFile(directory / "expected.json", 1 << 20))));
  REQUIRE(all["captures"].members().size() == 16);
  for (const auto& entry : all["captures"].members()) {
    CAPTURE(entry.first);
    const Json& facts = entry.second;
    Heard heard = Hear(facts["agent"].str(), Ok(ReadFile(directory / entry.first, 1 << 20)));
    const Json& expected = facts["expected"];
    CHECK(heard.usage.input == expected["input"].count());
    CHECK(heard.usage.cached == expected["cached_input"].count());
    CHECK(heard.usage.output == expected["output"].count());
    CHECK(heard.usage.reasoning == expected["reasoning"].count());
    CHECK(std::abs(heard.usage.cost_usd.value_or(-1) - expected["cost_usd"].number().value_or(-1)) <
          1e-9);
    CHECK(heard.Of(kCommand) == facts["commands"].strings());
    CHECK(heard.Of(kResult).size() == heard.Of(kCommand).size());
    CHECK(Join(heard.Of(kMessage), "|") == facts["answer"].str());
    CHECK(heard.Of(kFailure).size() == (facts["error_contains"].is_null() ? 0 : 1));
    CHECK(Contains(Join(heard.Of(kFailure), ""), facts["error_contains"].str()));
    CHECK(heard.Of(kRaw).empty());
  }
}

TEST_CASE("lines that are not understood are kept as they are") {
  for (const char* format : {"codex", "claude", "opencode", "gemini", "hermes"}) {
    CHECK(Hear(format, "plain\n\n{ \"type\": \"new\" }").Of(kRaw) ==
          std::vector<std::string>{"plain", R"({ "type": "new" })"});
  }
}

TEST_CASE("Hermes's events are read as its documentation gives them") {
  Heard heard = Hear("hermes", R"({"type":"system"}
{"type":"text","text":"Do"}
{"type":"text","text":"ing"}
{"type":"tool_use","name":"terminal","input":{"command":"ls"}}
{"type":"tool_result","output":"a"}
{"type":"result","error":"no","tokens":{"input":5,"output":2,"cache_read":10}})");
  CHECK(heard.Of(kMessage) == std::vector<std::string>{"Doing"});
  CHECK(heard.Of(kCommand) == std::vector<std::string>{"ls"});
  CHECK(heard.Of(kFailure) == std::vector<std::string>{"no"});
  CHECK(heard.usage.input == 15);
  CHECK_FALSE(heard.usage.reasoning.has_value());
}

}  // namespace
}  // namespace agentbox
