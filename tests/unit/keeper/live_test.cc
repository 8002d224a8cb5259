#include <fcntl.h>

#include <atomic>
#include <thread>

#include "agentbox/runtime.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

// With a detector of the host's, the keeper is a thread here, where the sanitizers see both ends.
Runtime OpenForLiveSessions(const TempDir& project, const TempDir& state, bool in_host) {
  Manifest manifest = Manifest::Default();
  if (in_host)
    manifest.redaction.detector = [](std::string_view) { return std::vector<Detection>(); };
  return Ok(
      Runtime::Open({.project = project.path(), .state = state.path(), .manifest = manifest}));
}

TEST_CASE("a live session serves many threads at once, and leaves no descriptor") {
  const TempDir project;
  const TempDir state;
  const Runtime runtime = OpenForLiveSessions(project, state, GENERATE(true, false));
  const size_t descriptors = Ok(ListDirectory(AT_FDCWD, "/proc/self/fd")).size();
  {
    std::atomic<int> events = 0;
    const LiveSession session = Ok(runtime.runs().OpenLive(
        {.workspace = SessionOptions::Workspace::kEmpty, .checks = {{"test -e 0 && test -e 3"}}},
        {.on_event = [&events](const Event&) { ++events; }}));
    const LiveProcess endless = Ok(session.Start({.argv = {"sleep", "600"}}));
    const FileWatcher watcher = Ok(session.files().Watch());
    const auto work = [&session](const std::string& name) -> absl::StatusOr<std::string> {
      ABX_TRY(session.files().Write(name, "file "));
      ABX_LET(const LiveShell shell, session.OpenShell());
      ABX_TRY(shell.Run({.script = "A=shell"}).status());
      ABX_TRY(shell.Run({.script = "printf '%s ' $A >> " + name}).status());
      ABX_LET(const LiveProcess process, session.Start({.script = "cat >> " + name}));
      ABX_TRY(process.Write("input"));
      ABX_TRY(process.CloseInput());
      ABX_TRY(process.Wait().status());
      ABX_TRY(session.Grant({.allow = {Cat("host", name, ".test")}}));
      ABX_LET(const LiveSession fork, session.Fork());
      ABX_LET(const CommandResult read, fork.Run({.argv = {"cat", name}}));
      ABX_TRY(fork.Finish().status());
      return read.out;
    };
    std::array<absl::StatusOr<std::string>, 4> results;
    {
      std::vector<std::jthread> threads(results.size());
      for (size_t i = 0; i < results.size(); ++i)
        threads[i] = std::jthread([&, i] { results[i] = work(Cat(i)); });
    }
    for (const auto& result : results) CHECK(Ok(result) == "file shell input");
    CHECK_FALSE(Ok(watcher.Next(absl::Minutes(1))).empty());
    CHECK(ErrnoOf(session.files().Read("missing").status()) == ENOENT);
    CHECK(absl::IsDeadlineExceeded(endless.Wait(absl::ZeroDuration()).status()));
    CHECK(Ok(session.Finish()).status == RunStatus::kPassed);
    CHECK(events > 20);
    Fails(endless.Kill(), "finished");
  }
  CHECK(Ok(ListDirectory(AT_FDCWD, "/proc/self/fd")).size() == descriptors);
}

TEST_CASE("a live session that is dropped is cancelled, with its work") {
  const TempDir project;
  const TempDir state;
  const Runtime runtime = OpenForLiveSessions(project, state, GENERATE(true, false));
  project.Write("a", "1\n");
  std::string id;
  {
    const LiveSession session = Ok(runtime.runs().OpenLive({}));
    const Savepoint before = Ok(session.Save());
    Ok(session.Run({.script = "echo 2 > a; sleep 600 &"}));
    CHECK(Contains(Ok(session.Diff(before.id)), "-1\n+2\n"));
    id = session.id();
  }
  const RunResult result = Ok(runtime.runs().Get(id));
  CHECK(result.status == RunStatus::kCancelled);
  CHECK((result.patch && result.patch->file_count == 1));
}

}  // namespace
}  // namespace agentbox
