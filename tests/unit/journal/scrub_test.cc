// What is erased leaves the file, and nothing else does.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>

#include "journal/journal_impl.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

using Rows = std::map<std::string, std::string>;

bool OnDisk(const fs::path& directory, std::string_view text) {
  return Contains(Ok(ReadFile(directory / "data.mdb", size_t{1} << 30)), text);
}

std::string Repeated(std::string_view word, size_t size) {
  std::string text;
  while (text.size() < size) text += word;
  return text;
}

absl::Status PutAll(Database& database, const Rows& rows) {
  return database.Write([&](Transaction& txn) {
    for (const auto& [key, value] : rows) txn.Put(key, value);
    return absl::OkStatus();
  });
}

absl::Status EraseAll(Database& database, const Rows& rows) {
  return database.Write([&](Transaction& txn) {
    for (const auto& row : rows) txn.Erase(row.first);
    return absl::OkStatus();
  });
}

Rows RowsIn(Database& database) {
  Rows rows;
  Ok(database.Read([&](Transaction& txn) {
    txn.Scan("k", "k", [&](std::string_view key, std::string_view value) {
      return rows.emplace(key, value).second;
    });
    return absl::OkStatus();
  }));
  return rows;
}

// Values that share a page, take one, and take many.
Rows RandomRows(std::string_view word, std::mt19937& random) {
  Rows rows;
  for (int i = 0; i < 200; ++i) {
    const size_t size = 1 + (random() % (size_t{8} << (random() % 13)));
    rows[Cat('k', random(), word.size())] = Repeated(word, size);
  }
  return rows;
}

TEST_CASE("a scrub removes every erased value and changes no other") {
  const TempDir dir;
  const auto database = Ok(Database::Open(dir.path()));
  std::mt19937 random(1);
  Rows kept;
  for (int round = 0; round < 8; ++round) {
    CAPTURE(round);
    const Rows doomed = RandomRows("doomed", random);
    Rows more = RandomRows("kept", random);
    Ok(PutAll(*database, doomed));
    Ok(PutAll(*database, more));
    kept.merge(more);
    Ok(EraseAll(*database, doomed));
    CHECK(OnDisk(dir.path(), "doomed"));
    Ok(database->Scrub(absl::Minutes(1)));
    CHECK_FALSE(OnDisk(dir.path(), "doom"));
    CHECK((RowsIn(*database) == kept));
  }
}

TEST_CASE("a process that once wrote the text does not bring it back after another's scrub") {
  const TempDir dir;
  const auto database = Ok(Database::Open(dir.path()));
  std::mt19937 random(2);
  const Rows doomed = RandomRows("doomed", random);
  Ok(PutAll(*database, doomed));
  const pid_t child = fork();
  if (child == 0) {
    const auto own = Database::Open(dir.path());
    _exit(own.ok() && EraseAll(**own, doomed).ok() && (*own)->Scrub(absl::Minutes(1)).ok() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  REQUIRE(status == 0);
  const Rows later = RandomRows("kept", random);
  Ok(PutAll(*database, later));
  CHECK_FALSE(OnDisk(dir.path(), "doom"));
  CHECK((RowsIn(*database) == later));
}

TEST_CASE("a scrub leaves a reader's pages alone, and says so") {
  const TempDir dir;
  const auto database = Ok(Database::Open(dir.path()));
  const Rows doomed = {{"k", Repeated("doomed", 20000)}};
  Ok(PutAll(*database, doomed));
  int status = -1;
  Ok(database->Read([&](Transaction& txn) {
    const std::string_view value = txn.Get("k").value_or("");
    const pid_t child = fork();
    if (child == 0) {
      const auto own = Database::Open(dir.path());
      const bool erased = own.ok() && EraseAll(**own, doomed).ok();
      _exit(erased && absl::IsUnavailable((*own)->Scrub(absl::ZeroDuration())) ? 0 : 1);
    }
    waitpid(child, &status, 0);
    CHECK((value == doomed.at("k")));
    return absl::OkStatus();
  }));
  CHECK(status == 0);
  Ok(database->Scrub(absl::Minutes(1)));
  CHECK_FALSE(OnDisk(dir.path(), "doom"));
}

TEST_CASE("scrubbers that are killed at random lose nothing") {
  const TempDir dir;
  std::mt19937 random(3);
  const Rows kept = RandomRows("kept", random);
  const auto database = Ok(Database::Open(dir.path()));
  Ok(PutAll(*database, kept));
  const Rows doomed = RandomRows("doomed", random);
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      const auto own = Database::Open(dir.path());
      while (own.ok() && PutAll(**own, doomed).ok() && EraseAll(**own, doomed).ok() &&
             (*own)->Scrub(absl::Minutes(1)).ok()) {
      }
      _exit(1);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 60000));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    REQUIRE(WIFSIGNALED(status));
    Ok(EraseAll(*database, doomed));
    REQUIRE((RowsIn(*database) == kept));
  }
  Ok(database->Scrub(absl::Minutes(1)));
  CHECK_FALSE(OnDisk(dir.path(), "doom"));
}

TEST_CASE("pruned events leave the journal's file, also after a pruning that was cut short") {
  const TempDir dir;
  const Journal journal = Ok(Journal::Open(dir.path(), Ok(Identity::Generate())));
  Journal::Impl& impl = JournalAccess::Of(journal);
  const auto text = [](std::string_view word) {
    return Ok(Redactor().RedactJson(Json(word).Canonical()));
  };
  for (const char* name : {"old", "halfway", "new"}) {
    for (int i = 0; i < 200; ++i) Ok(journal.Queue(name, "output", text(Cat("said by ", name))));
    Ok(journal.Seal(name, text("the end")));
  }
  Ok(PruneStream(impl.database(), "old"));
  StreamState halfway = Ok(impl.Load("halfway"));
  Ok(impl.database().Write([&](Transaction& txn) {
    halfway.pruned = true;
    SaveStream(txn, halfway);
    return absl::OkStatus();
  }));
  CHECK(OnDisk(dir.path(), "said by old"));
  Ok(impl.Scrub());
  CHECK_FALSE(OnDisk(dir.path(), "said by old"));
  CHECK_FALSE(OnDisk(dir.path(), "said by halfway"));
  CHECK(OnDisk(dir.path(), "said by new"));
  for (const char* name : {"old", "new"})
    CHECK(Ok(journal.Verify(name)).verdict == Verdict::kTrusted);
}

}  // namespace
}  // namespace agentbox
