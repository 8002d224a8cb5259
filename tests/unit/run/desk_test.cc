#include <future>
#include <thread>

#include "agentbox/runtime.h"
#include "support/fixtures.h"
#include "workspace/git.h"

namespace agentbox {
namespace {

// Both ends are in this process, where the sanitizers see them.
TEST_CASE("a run serves viewers, grants and shells at once") {
  const TempDir project;
  const TempDir state;
  const Git git = Git::InCheckout(project.path());
  Ok(git.Do({"init", "-q"}));
  Ok(git.Do({"-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-qm", "First",
             "--allow-empty"}));
  const Runtime runtime = Ok(Runtime::Open(
      {.project = project.path(), .state = state.path(), .manifest = Manifest::Default()}));
  const Runs& runs = runtime.runs();
  std::promise<void> spoke;
  std::once_flag once;
  const auto hear = [&](Channel, std::string_view) {
    std::call_once(once, [&spoke] { spoke.set_value(); });
  };
  const Run run = Ok(runs.Start({.agent = "custom",
                                 .task = "wait",
                                 .command = "until [ -e go ]; do echo .; sleep 0.01; done"},
                                {.on_output = hear}));
  spoke.get_future().wait();

  std::array<absl::Status, 3> outcomes;
  const auto visit = [&](size_t number) {
    ABX_LET(const Run viewer, runs.Rejoin(run.id()));
    ABX_TRY(runs.Allow(run.id(), {Cat("host", number, ".example")}));
    ABX_LET(const Run shell, runs.Shell(run.id(), {"touch", Cat("file", number)}, {}));
    return shell.Wait().status();
  };
  {
    std::vector<std::jthread> visitors;
    visitors.reserve(outcomes.size());
    for (size_t number = 0; number < outcomes.size(); ++number)
      visitors.emplace_back([&, number] { outcomes.at(number) = visit(number); });
  }
  for (const absl::Status& outcome : outcomes) Ok(outcome);
  const Run viewer = Ok(runs.Rejoin(run.id()));
  Ok(Ok(runs.Shell(run.id(), {"touch", "go"}, {})).Wait());
  const RunResult result = Ok(viewer.Wait());
  CHECK(result.ToJson() == Ok(run.Wait()).ToJson());
  CHECK(result.shells == 4);
  CHECK(result.patch.value_or(PatchSummary()).files.size() == 4);
}

}  // namespace
}  // namespace agentbox
