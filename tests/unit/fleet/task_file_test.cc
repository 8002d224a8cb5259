#include "agentbox/fleet.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

absl::StatusOr<std::vector<RunOptions>> Tasks(std::string_view text) {
  return ParseTasks(text, {.agent = "codex"});
}

TEST_CASE("a row overrides the defaults, adds to their checks, and runs once for each agent") {
  const std::vector<RunOptions> tasks =
      Ok(ParseTasks("Task,agent,model,verify,verify,Max Tokens,timeout,#tests\n"
                    "first,\"claude:opus, gemini\",,lint,docs,500,20m,x\n"
                    "second,,small\n",
                    {.agent = "codex:large", .checks = {{"make"}}}));
  std::vector<std::string> seen;
  for (const RunOptions& task : tasks) {
    seen.push_back(Cat(task.task, ' ', task.agent, ':', task.model, ' ',
                       Join(task.checks.value_or(std::vector<std::string>()), "+")));
  }
  REQUIRE(seen == std::vector<std::string>{"first claude:opus make+lint+docs",
                                           "first gemini: make+lint+docs",
                                           "second codex:small make"});
  CHECK((tasks[0].max_tokens == 500U && tasks[0].grants.timeout == absl::Minutes(20)));
  CHECK_FALSE(tasks[2].max_tokens.has_value());
}

TEST_CASE("a cell keeps the separators that the header does not use") {
  CHECK(Ok(Tasks("task;verify\nfix a, b;make")).at(0).task == "fix a, b");
  CHECK(Ok(Tasks("task\tverify\nfix a; b, c\tmake")).at(0).task == "fix a; b, c");
  CHECK(Ok(Tasks("task\nsay \"hi\"; now")).at(0).task == "say \"hi\"; now");
}

TEST_CASE("a fault in a list of tasks is named with its line") {
  Fails(Tasks("task,timeout\n\"two\nlines\",1m\nnext,soon"), "line 4: 'soon'");
  Fails(Tasks("task\n\"a\" b"), "line 2: text follows a closing quote");
  Fails(Tasks("task,max_tokens\na,\"1,000\""), "digits alone");
  Fails(Tasks("task,model,model\na,b,c"), "model is given twice");
  Fails(Tasks("task,verify\n,make"), "the task is empty");
  Fails(Tasks("task,time_limit\na,1m"), "did you mean timeout?");
  Fails(Tasks("\n{\"task\": \"a\", \"verify\": [true]}"), "line 2: verify must be text");
  Fails(ParseTasks("task\na", {}), "names no agent");
}

TEST_CASE("the limit of a job counts each agent's run") {
  std::string text = "task\n";
  for (int i = 0; i < 500; ++i) text += "a\n";
  CHECK(Ok(ParseTasks(text, {.agent = "a,b"})).size() == 1000);
  Fails(ParseTasks(text + "a", {.agent = "a,b"}), "limit of 1000");
}

}  // namespace
}  // namespace agentbox
