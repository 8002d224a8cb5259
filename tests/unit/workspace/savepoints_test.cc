#include "workspace/savepoints.h"

#include <fcntl.h>

#include "support/fixtures.h"

namespace agentbox {
namespace {

// As docs/live.md gives the format, with none of the library's help.
struct HandmadeSavepoints {
  static std::string Number(uint64_t number) {
    std::string bytes;
    for (; bytes.size() < 8; number /= 256) bytes += static_cast<char>(number % 256);
    return bytes;
  }
  std::string Object(const std::string& bytes) {
    std::string hash(AsBytes(Sha256::Of(bytes)));
    objects += hash + Number(bytes.size()) + bytes;
    return hash;
  }
  std::string Entry(const std::string& kind_and_name, uint64_t mode, uint64_t modified,
                    const std::string& bytes) {
    return kind_and_name + '\0' + Number(mode) + Number(modified) +
           Number(kind_and_name[0] == 'd' ? 0 : bytes.size()) + Object(bytes);
  }
  std::string File() const { return "abx savepoints 1" + Number(24 + objects.size()) + objects; }

  std::string objects;
};

absl::Status WriteOut(const std::string& file, const std::string& top, const TempDir& directory) {
  ABX_TRY(RemoveTree(directory / "out"));
  ABX_TRY(MakePrivateDirectories(directory / "out"));
  ABX_LET(const ObjectFile objects, ObjectFile::Open(directory.Write("savepoints", file)));
  return WriteSavedTree(objects, ToHash(top).value_or(Hash()), directory / "out");
}

TEST_CASE("savepoints of version 1 are read, and the same files get the same id") {
  HandmadeSavepoints made;
  const std::string inner = made.Entry("fa", 0751, 1234567890123456789, "text");
  const std::string top =
      made.Object(made.Entry("ddir", 0750, 0, inner) + made.Entry("llink", 0, 0, "dir/a"));
  const TempDir directory;
  Ok(WriteOut(made.File() + "a write that did not finish", top, directory));
  CHECK(Ok(ReadFile(directory / "out/link", 100)) == "text");

  ObjectFile objects = Ok(ObjectFile::Open(directory / "again"));
  const UniqueFd root = Ok(OpenFile(directory / "out", O_PATH));
  CHECK(AsBytes(Ok(TreeSaver({}).Save(root.get(), objects)).id) == top);
}

TEST_CASE("damage to savepoints is never taken for a file") {
  HandmadeSavepoints made;
  const std::string top = made.Object(made.Entry("fa", 0644, 0, "text"));
  const std::string file = made.File();
  const TempDir directory;
  for (size_t at = 0; at < file.size(); ++at) {
    CAPTURE(at);
    CHECK_FALSE(WriteOut(file.substr(0, at), top, directory).ok());
    std::string changed = file;
    changed[at] ^= 0x40;
    if (WriteOut(changed, top, directory).ok())
      CHECK(Ok(ReadFile(directory / "out/a", 100)) == "text");
  }
}

TEST_CASE("a listing cannot name a place outside") {
  HandmadeSavepoints made;
  const std::string top =
      made.Object(made.Entry(GENERATE("f../a", "f..", "f/a", "f"), 0644, 0, "text"));
  const TempDir directory;
  Fails(WriteOut(made.File(), top, directory), "not a savepoint");
}

}  // namespace
}  // namespace agentbox
