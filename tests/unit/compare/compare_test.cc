#include "agentbox/compare.h"

#include "agentbox/gate.h"
#include "agentbox/identity.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a comparison leaves out what is not known", "[compare]") {
  RunResult known{.id = "a", .status = RunStatus::kFailed, .elapsed = absl::Milliseconds(1500)};
  known.checks = {{.setup = true, .passed = true}, {.passed = true}, {.passed = false}};
  known.usage = {.input = 5, .output = 2, .cost_usd = 0.25};
  known.patch = PatchSummary{.lines_added = 3, .lines_removed = 1};
  known.denied = {{.host = "h", .port = 80}, {.host = "h", .port = 443}};
  const std::vector<RunResult> runs = {known, {.id = "b"}};
  CHECK(CompareRuns(runs, TableFormat::kText) ==
        "Run  Agent  Model  Status   Checks  Time   Tokens  Cost     Lines  Denied\n"
        "a    -      -      failed   1/2     1.5 s  7       $0.2500  +3 -1  1\n"
        "b    -      -      running  0/0     0.0 s  -       -        -      0\n");
  CHECK(CompareRuns(runs, TableFormat::kCsv).ends_with("\r\nb,,,running,0,0,0,,,,,0,\r\n"));
}

TEST_CASE("a run's words cannot act in a spreadsheet, a page or a terminal", "[compare]") {
  const std::vector<RunResult> runs = {{.agent = "<b>|\x1b", .task = R"( =SUM("a",1))"}};
  CHECK(CompareRuns(runs, TableFormat::kCsv)
            .ends_with(R"csv(,"' =SUM(""a"",1)")csv"
                       "\r\n"));
  CHECK(Contains(CompareRuns(runs, TableFormat::kMarkdown), R"(| \<b\>\|)"));
  CHECK_FALSE(Contains(CompareRuns(runs, TableFormat::kText), "\x1b"));
}

TEST_CASE("the merge check reads a list of signers", "[compare]") {
  const std::string did = Ok(Identity::Generate()).did();
  CHECK(Ok(ParseSigners(Cat("# Ours\r\n\r\n", did, " laptop\r\n"))) == std::vector{did});
  Fails(ParseSigners(Cat(did, "\nnonsense")), "line 2");
  Fails(ParseSigners("# None"), "empty");
}

}  // namespace
}  // namespace agentbox
