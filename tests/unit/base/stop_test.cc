#include "base/stop.h"

#include <sys/resource.h>

#include <thread>

#include "base/database.h"
#include "base/file_watch.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a stop reaches the sources under it, and no others") {
  const StopSource top;
  const StopSource other;
  // The source between them is gone, and the stop still passes.
  const StopSource leaf =
      StopSource::Under({StopSource::Under({top.token(), other.token()}).token()});
  const StopSource sibling = StopSource::Under({top.token()});
  sibling.Stop();
  CHECK_FALSE((top.stopped() || leaf.stopped()));
  top.Stop();
  CHECK((leaf.stopped() && !other.stopped()));
  CHECK(StopSource::Under({top.token()}).stopped());
}

TEST_CASE("each kind of wait ends with what it waits for, its stop or its time") {
  const Pipe pipe = Ok(Pipe::Create());
  std::mutex mutex;
  std::condition_variable_any changed;
  const std::vector<std::function<absl::Status(const Deadline&)>> waits = {
      [&](const Deadline& deadline) { return deadline.Await(pipe.read.get(), POLLIN); },
      [&](const Deadline& deadline) {
        std::unique_lock lock(mutex);
        return deadline.Await(changed, lock, [] { return false; });
      }};
  for (const auto& wait : waits) {
    CHECK(absl::IsDeadlineExceeded(wait(Deadline::After(absl::Milliseconds(1)))));
    const StopSource stop;
    const std::jthread stopper([&stop] { stop.Stop(); });
    CHECK(absl::IsCancelled(wait({stop.token()})));
    CHECK_FALSE(Deadline{stop.token()}.Pause(absl::InfiniteDuration()));
  }
  Ok(WriteAll(pipe.write.get(), "x", "a pipe"));
  Ok(Deadline().Await(pipe.read.get(), POLLIN));
  CHECK(Deadline().Pause(absl::Milliseconds(1)));
}

TEST_CASE("a watch wakes for a commit, which can then be read") {
  const TempDir place;
  const std::shared_ptr<Database> database = Ok(Database::Open(place.path()));
  FileWatch watch;
  database->Notify(watch);
  CHECK(absl::IsDeadlineExceeded(watch.Await(Deadline::After(absl::Milliseconds(1)))));
  const std::jthread writer([&database] {
    database
        ->Write([](Transaction& txn) {
          txn.Put("key", "value");
          return absl::OkStatus();
        })
        .IgnoreError();
  });
  Ok(watch.Await({}));
  Ok(database->Read([](Transaction& txn) {
    CHECK(txn.Get("key") == "value");
    return absl::OkStatus();
  }));
}

// UBSan, which is built with ASan, needs a descriptor of its own to check a virtual call.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("a watch still waits and stops when no descriptor is left") {
  const FileWatch watch;
  const StopSource stop;
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none{0, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  const absl::Status before = watch.Await({stop.token()});
  stop.Stop();
  const absl::Status after = watch.Await({stop.token()});
  REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
  CHECK(before.ok());
  CHECK(absl::IsCancelled(after));
}

TEST_CASE("a wait on a descriptor works and stops when the process can open no more") {
  const Pipe pipe = Ok(Pipe::Create());
  const StopSource stop;
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit few{3, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &few) == 0);
  const bool exhausted = !Flag::Create().ok();
  const absl::Status room = Deadline{stop.token()}.Await(pipe.write.get(), POLLOUT);
  stop.Stop();
  const absl::Status input = Deadline{stop.token()}.Await(pipe.read.get(), POLLIN);
  REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
  CHECK((exhausted && room.ok() && absl::IsCancelled(input)));
}
#endif

TEST_CASE("a wait for a lock can be given up, and then holds nothing") {
  const TempDir place;
  UniqueFd held = Ok(LockFile(place / "lock"));
  CHECK(absl::IsDeadlineExceeded(
      LockFile(place / "lock", Deadline::After(absl::Milliseconds(5))).status()));
  held.Reset();
  CHECK(Ok(LockFile(place / "lock", {})).get() >= 0);
}

}  // namespace
}  // namespace agentbox
