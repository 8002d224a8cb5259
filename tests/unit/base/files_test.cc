#include <fcntl.h>
#include <sys/stat.h>

#include "base/database.h"
#include "base/subprocess.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a file appears whole or not at all") {
  const TempDir dir;
  Ok(Ok(AtomicFile::Create(dir / "a", 0600)).Write("abandoned"));
  CHECK(Ok(ListDirectory(AT_FDCWD, dir.path())).empty());
  Ok(CreateFile(dir / "a", "one", 0600));
  CHECK(absl::IsAlreadyExists(CreateFile(dir / "a", "two", 0600)));
  CHECK(Ok(ReadFile(dir / "a", 3)) == "one");
  Fails(ReadFile(dir / "a", 2), "limit of 2 bytes");
}

TEST_CASE("a tree is removed whatever its depth and modes, and its links are not followed") {
  const TempDir dir;
  const fs::path kept = dir.Write("outside/kept", "x");
  dir.Write("tree/locked/file", "x", 0);
  fs::create_directory_symlink(kept.parent_path(), dir / "tree/link");
  REQUIRE(chmod((dir / "tree/locked").c_str(), 0) == 0);
  UniqueFd level = Ok(OpenFile(dir / "tree", O_RDONLY));
  for (int depth = 0; depth < 3000; ++depth) {
    mkdirat(level.get(), "deeper", 0700);
    level = UniqueFd(openat(level.get(), "deeper", O_RDONLY));
  }
  REQUIRE(level);
  Ok(RemoveTree(dir / "tree"));
  CHECK_FALSE(Exists(dir / "tree"));
  CHECK(Exists(kept));
}

TEST_CASE("a child gets only the descriptors and variables that are listed") {
  const UniqueFd inheritable(open("/dev/null", O_RDONLY));
  std::string output;
  const Finished finished =
      Ok(RunProgram({"/bin/sh", "-c", "echo $A$HOME; ls /proc/$$/fd; echo no >&2; exit 3"}, {"A=1"},
                    inheritable.get(), [&output](std::string_view piece) {
                      output += piece;
                      return absl::OkStatus();
                    }));
  CHECK(output == "1\n0\n1\n2\n");
  CHECK(finished.errors == "no\n");
  CHECK(finished.status == 3);
}

TEST_CASE("one database is opened once, and its map grows") {
  const TempDir dir;
  const auto database = Ok(Database::Open(dir / "db"));
  CHECK(Ok(Database::Open(dir / "." / "db")) == database);
  const std::string value(size_t{40} << 20, 'x');
  for (const char* key : {"a", "b"}) {
    Ok(database->Write([&](Transaction& txn) {
      txn.Put(key, value);
      return absl::OkStatus();
    }));
  }
  Ok(database->Read([&](Transaction& txn) {
    CHECK(txn.Get("a").value_or("").size() + txn.Get("b").value_or("").size() == 2 * value.size());
    return absl::OkStatus();
  }));
}

TEST_CASE("a database opens when its last pages were freed before they were written") {
  const TempDir dir;
  uintmax_t size = UINTMAX_MAX;
  int were_short = 0;
  for (size_t round = 1; round < 20; ++round) {
    const std::shared_ptr<Database> database = Ok(Database::Open(dir.path()));
    were_short += fs::file_size(dir / "data.mdb") > size ? 1 : 0;
    Ok(database->Write([round](Transaction& txn) {
      txn.Put("kept", Cat(round));
      txn.Put("passing", std::string(round * 100000, 'a'));
      txn.Erase("passing");
      return absl::OkStatus();
    }));
    size = fs::file_size(dir / "data.mdb");
  }
  CHECK(were_short > 0);
}

}  // namespace
}  // namespace agentbox
