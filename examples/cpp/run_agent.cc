// Runs an agent on the repository in the working directory, streams its events, and checks the
// receipt.
//
//   run_agent codex "Fix the parser" "make test"

#include <iostream>

#include "agentbox/runtime.h"

namespace {

int Fail(const absl::Status& status) {
  std::cerr << status.message() << '\n';
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return Fail(absl::InvalidArgumentError("usage: run_agent AGENT TASK CHECK"));

  auto runtime = agentbox::Runtime::Open({.project = "."});
  if (!runtime.ok()) return Fail(runtime.status());
  auto print = [](const agentbox::Event& event) { std::cout << event.json << '\n'; };
  auto run = runtime->runs().Start({.agent = argv[1], .task = argv[2], .checks = {{argv[3]}}},
                                   {.on_event = print});
  if (!run.ok()) return Fail(run.status());
  auto result = run->Wait();  // An agent that fails is a result. Our failure is a Status.
  if (!result.ok()) return Fail(result.status());

  auto receipt = runtime->runs().Export(result->id);
  if (!receipt.ok()) return Fail(receipt.status());
  auto checked = agentbox::VerifyReceipt(*receipt, {.signer = runtime->identity().did()});
  if (!checked.ok()) return Fail(checked.status());
  std::cout << RunStatusName(result->status) << ", " << VerdictName(checked->verdict) << '\n';
  return result->status == agentbox::RunStatus::kPassed && checked->ok() ? 0 : 1;
}
