#include "project/run_store.h"

#include "project/secrets.h"
#include "project/verification.h"
#include "record/stream.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

struct StoredRuns {
  // Returns the lock that keeps it live.
  UniqueFd Start(const std::string& id, const fs::path& project) const {
    UniqueFd lock = Ok(RunDirectory(state, id).Create(project));
    Ok(RecordStart({journal, id}, {.id = id, .kind = "run", .started = absl::Now()}, {}));
    return lock;
  }

  TempDir place;
  State state = Ok(State::Locate(place / "state"));
  Journal journal = Ok(Journal::Open(place / "journal", Ok(Identity::Generate())));
  RunStore runs{state, journal, "/ours"};
};

TEST_CASE("a run is named by its id, a unique start of that, or as this project's last") {
  const StoredRuns stored;
  CHECK(absl::IsNotFound(stored.runs.Resolve("last").status()));
  stored.Start("aa0000000001", "/ours");
  stored.Start("ab0000000002", "/theirs");
  CHECK(Ok(stored.runs.Resolve(" AB ")) == "ab0000000002");
  CHECK(Ok(stored.runs.Resolve("last")) == "aa0000000001");
  for (const char* name : {"a", "", "c"})
    CHECK(absl::IsNotFound(stored.runs.Resolve(name).status()));
}

TEST_CASE(
    "a run is running while its lock is held, interrupted after that, and as sealed if it is") {
  const StoredRuns stored;
  const std::string id = "aa0000000001";
  UniqueFd lock = stored.Start(id, "/ours");
  CHECK(Ok(stored.runs.Get(id)).status == RunStatus::kRunning);
  lock.Reset();
  CHECK(Ok(stored.runs.Get(id)).status == RunStatus::kInterrupted);
  CHECK_FALSE(Ok(stored.runs.Cancel(id)));
  Ok(RecordSeal({stored.journal, id}, {.id = id, .status = RunStatus::kFailed}));
  CHECK(Ok(stored.runs.Get(id)).status == RunStatus::kFailed);
  CHECK(Ok(VerifyRecord(stored.runs, stored.state, stored.journal, id)).at(0).ok());
}

TEST_CASE("a secret comes from the mounted directory, then the environment, then the store") {
  const TempDir place;
  const State state = Ok(State::Locate(place / "state"));
  CHECK(absl::IsFailedPrecondition(RequiredSecret(state, "A_SECRET").status()));
  Ok(state.SetSecret("A_SECRET", "stored\n"));
  CHECK(NamedSecret(state, "A_SECRET") == "stored");
  const ScopedEnv variable("A_SECRET", "exported");
  CHECK(NamedSecret(state, "A_SECRET") == "exported");
  const ScopedEnv mounted("AGENTBOX_SECRETS",
                          place.Write("mount/A_SECRET", "mounted\n").parent_path());
  CHECK(NamedSecret(state, "A_SECRET") == "mounted");
  place.Write(Cat("mount/", kWorkerKeyName), "the key");
  CHECK(NamedSecret(state, Cat(kWorkerKeyName)).empty());
}

}  // namespace
}  // namespace agentbox
