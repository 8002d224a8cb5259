#include <sys/stat.h>

#include "oci/layer.h"
#include "oci/layout.h"
#include "oci/root_store.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

std::string Packed(const fs::path& root) {
  std::string layer;
  Ok(PackLayer(root, [&layer](std::string_view piece) {
    layer += piece;
    return absl::OkStatus();
  }));
  return layer;
}

// Each of `layers` is a directory.
std::string WriteLayout(const fs::path& layout, const std::vector<fs::path>& layers) {
  OciWriter writer(layout);
  for (const fs::path& layer : layers)
    Ok(writer.AddLayer([&layer](const ByteSink& sink) { return PackLayer(layer, sink); }));
  return Ok(writer.Finish(
      Json::Object({{"Env", Json::Array{"PATH=/opt", "A=b=c", "HOME=/root", "BARE", "1=x"}}})));
}

TEST_CASE("a layer depends only on names, contents and what is executable") {
  const TempDir directory;
  directory.Write("one/a", "text");
  directory.Write("one/bin/b", "program", 0755);
  directory.Write("two/bin/b", "program", 04700);
  fs::last_write_time(directory.Write("two/a", "text", 0600), fs::file_time_type());
  REQUIRE(mkfifo((directory / "two/pipe").c_str(), 0600) == 0);
  CHECK(Packed(directory / "one") == Packed(directory / "two"));
  directory.Write("two/a", "text", 0700);
  CHECK(Packed(directory / "one") != Packed(directory / "two"));
}

TEST_CASE("unpacking stays within its room, and notices a layer that is cut short") {
  const TempDir directory;
  directory.Write("source/large", std::string(100000, 'a'));
  const std::string layer = Packed(directory / "source");
  const fs::path file = directory.Write("layer", layer);
  const fs::path root = directory / "root";
  Ok(MakePrivateDirectories(root));
  uint64_t room = 150000;
  CHECK(Ok(UnpackLayer(file, root, room)) == "sha256:" + Ok(HashOfFile(file)));
  CHECK(fs::file_size(root / "large") == 100000);
  CHECK(absl::IsOutOfRange(UnpackLayer(file, root, room).status()));
  room = 150000;
  CHECK(absl::IsDataLoss(
      UnpackLayer(directory.Write("cut", layer.substr(0, 50000)), root, room).status()));
}

TEST_CASE("upper layers replace and white out, and their links resolve in the root") {
  const TempDir directory;
  for (const char* name : {"gone", "kept", "replaced/inner", "opaque/old", "real/tool"})
    directory.Write(Cat("lower/", name), "lower");
  fs::create_symlink("/real", directory / "lower/opt");
  for (const char* name : {".wh.gone", "replaced", "opaque/.wh..wh..opq", "opaque/new"})
    directory.Write(Cat("upper/", name), "upper");
  const std::string digest =
      WriteLayout(directory / "layout", {directory / "lower", directory / "upper"});
  const RootStore store(directory / "store");
  CHECK(absl::IsNotFound(store.Find(digest).status()));
  const Root root = Ok(store.Add(directory / "layout"));
  CHECK(Ok(store.Find(digest)).directory == root.directory);
  CHECK(Ok(ReadFile(root.directory / "kept", 9)) == "lower");
  CHECK(Ok(ReadFile(root.directory / "replaced", 9)) == "upper");
  CHECK(Exists(root.directory / "opaque/new"));
  for (const char* name : {"gone", ".wh.gone", "opaque/old"})
    CHECK_FALSE(Exists(root.directory / name));
  CHECK(root.env == std::map<std::string, std::string>{{"A", "b=c"}, {"PATH", "/opt"}});
  CHECK(root.Has("tool"));
  CHECK_FALSE(root.Has("/bin/sh"));
  Fails(store.Find("sha256:../layout"), "SHA-256");
}

TEST_CASE("no blob of an image can be changed unnoticed") {
  const TempDir directory;
  directory.Write("files/a", "text");
  const fs::path layout = directory / "layout";
  const std::string digest = WriteLayout(layout, {directory / "files"});
  const RootStore store(directory / "store");
  const std::vector<fs::path> blobs(fs::directory_iterator(layout / "blobs/sha256"), {});
  REQUIRE(blobs.size() == 3);
  for (const fs::path& blob : blobs) {
    const std::string before = Ok(ReadFile(blob, size_t{1} << 20));
    Ok(ReplaceFile(blob, before + ' ', 0600));
    Fails(store.Add(layout), "does not have that digest");
    Ok(ReplaceFile(blob, before, 0600));
  }
  CHECK(Ok(store.Add(layout)).digest == digest);
}

TEST_CASE("of an index, the one image for this machine is chosen") {
  const TempDir directory;
  const std::string digest = WriteLayout(directory.path(), {});
  const auto entry = [](const std::string& named, std::string_view architecture) {
    return Json::Object(
        {{"digest", named}, {"platform", Json::Object({{"architecture", architecture}})}});
  };
  const auto read = [&directory](const Json::Array& entries) {
    directory.Write("index.json", Json::Object({{"manifests", entries}}).Canonical());
    return OciImage::Read(directory.path());
  };
  const std::string other = "sha256:" + std::string(64, '0');
  CHECK(Ok(read({entry(other, "vax"), entry(digest, kArchitecture)})).digest == digest);
  Fails(read({entry(digest, "vax")}), "no image for");
  Fails(read({entry(other, kArchitecture), entry(digest, kArchitecture)}), "several images");
  Fails(read({entry("sha256:../../index.json", kArchitecture)}), "other than a SHA-256");
}

}  // namespace
}  // namespace agentbox
