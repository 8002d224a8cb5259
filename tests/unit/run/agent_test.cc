#include "run/agent.h"

#include "run/summary.h"
#include "run/transcript.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

struct Heard {
  Usage usage;
  std::vector<Claim::Kind> kinds;
};

// The captures are what the real agents printed against the mock model.
Heard Replay(const std::string& agent, const std::string& capture) {
  Heard heard;
  Transcript transcript(agent, [&heard](const Claim& claim) {
    AddTo(heard.usage, claim.usage);
    heard.kinds.push_back(claim.kind);
    return absl::OkStatus();
  });
  const fs::path file =
      SourceDirectory() / "tests/unit/run/captures" / Cat(agent, '-', capture, ".jsonl");
  for (const char c : "not json\n" + Ok(ReadFile(file, 1 << 20)))
    transcript.Feed({&c, 1}).IgnoreError();
  Ok(transcript.Feed(""));
  return heard;
}

TEST_CASE("usage is read from each agent's output, with cached input counted once") {
  CHECK(
      UsageToJson(Replay("codex", "ok").usage).Canonical() ==
      R"({"cache_write":0,"cached":1200,"cost_usd":null,"input":2500,"output":80,"reasoning":17,"total":2580})");
  CHECK(
      UsageToJson(Replay("claude", "ok").usage).Set("cost_usd", {}).Canonical() ==
      R"({"cache_write":0,"cached":1200,"cost_usd":null,"input":2500,"output":80,"reasoning":null,"total":2580})");
  CHECK(Replay("claude", "miderror").usage.input == 1000);
  CHECK_FALSE(Replay("codex", "miderror").usage.input.has_value());
}

TEST_CASE("commands and failures are read, and a killed agent's usage stays unknown") {
  for (const char* agent : {"codex", "claude"}) {
    CHECK(Has(Replay(agent, "ok").kinds, Claim::Kind::kCommand));
    CHECK_FALSE(Has(Replay(agent, "ok").kinds, Claim::Kind::kFailure));
    CHECK(Has(Replay(agent, "error").kinds, Claim::Kind::kFailure));
    CHECK_FALSE(Replay(agent, "killed").usage.output.has_value());
  }
}

TEST_CASE("a placeholder in a shell command becomes one quoted word") {
  CHECK(Ok(ReferToVariables("a {task}")) == R"(a "${AGENTBOX_TASK}")");
  CHECK(Ok(ReferToVariables(R"(a "it's {task}")")) == R"(a "it's ${AGENTBOX_TASK}")");
  CHECK(Ok(ReferToVariables("a 'x {model}'")) == R"(a 'x '"${AGENTBOX_MODEL}"'')");
  CHECK(Ok(ReferToVariables("a ${task} {other}")) == "a ${task} {other}");
  CHECK(Ok(ReferToVariables("# it's\na {task}")) == "# it's\na \"${AGENTBOX_TASK}\"");
  for (const char* nested : {"cat <<X\n{task}\nX", R"x(a "$(b {task})")x"})
    Fails(ReferToVariables(nested), "$AGENTBOX_TASK");
}

TEST_CASE("the programs of a check are its statements' first words") {
  CHECK(ProgramsIn("CI=1 npm ci && npm test | tee log; ./run; /opt/x") ==
        std::vector<std::string>{"npm", "tee"});
}

}  // namespace
}  // namespace agentbox
