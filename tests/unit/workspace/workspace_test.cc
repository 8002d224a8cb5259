#include "support/fixtures.h"
#include "workspace/apply.h"
#include "workspace/file_swap.h"
#include "workspace/patch.h"
#include "workspace/stamps.h"

namespace agentbox {
namespace {

using FileNames = std::vector<std::string>;

std::string ContentsOf(const fs::path& file) { return Ok(ReadFile(file, 1000)); }

// A checkout with one commit, and our store beside it.
struct Checkout {
  Checkout() {
    directory.Write("repo/text", "1\n2\n3\n4\n5\n");
    directory.Write("repo/dir/gone", "gone\n");
    const Git git = Git::InCheckout(directory / "repo");
    Ok(git.Do({"init", "-q"}));
    Ok(git.Do({"add", "-A"}));
    Ok(git.Do({"-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", "a"}));
  }

  Modules Open() const {
    return Ok(Modules::Open(Ok(Repository::Open(directory / "repo")), directory / "scratch"));
  }

  TempDir directory;
  ScopedEnv settings{"GIT_CONFIG_GLOBAL", "/dev/null"};
};

TreeEntry Blob(const Modules& modules, std::string_view text, const char* mode = "100644") {
  return {mode, Ok(modules.git().Line({"hash-object", "-w", "--stdin"}, text))};
}

TEST_CASE("stamps show a write that keeps a file's size and time") {
  const TempDir directory;
  for (const char* name : {"same", "written", "gone", "becomes"}) directory.Write(name, "a");
  const FileStamps before = Ok(StampFiles(directory.path()));
  Ok(AwaitNextTick(before, directory.path()));
  const auto time = fs::last_write_time(directory / "written");
  fs::last_write_time(directory.Write("written", "b"), time);
  for (const char* name : {"gone", "becomes"}) fs::remove(directory / name);
  for (const char* name : {"becomes/file", "new/deep/line\nbreak"}) directory.Write(name, "");
  const FileStamps after = Ok(StampFiles(directory.path()));
  CHECK(WrittenSince(before, after) ==
        FileNames{"becomes/file", "new/deep/line\nbreak", "written"});
  CHECK(GoneSince(before, after) == FileNames{"becomes", "gone"});
  CHECK(AddedSince(before, after) == FileNames{"becomes/file", "new"});
  CHECK(DecodeStamps(EncodeStamps(after)) == after);
}

TEST_CASE("a swap of files follows no link, replaces nothing, and can be undone") {
  const TempDir directory;
  const fs::path root = directory / "root";
  directory.Write("root/a/b/old", "old");
  directory.Write("root/mine", "mine");
  directory.Write("outside/file", "outside");
  fs::create_directory_symlink(directory / "outside", root / "link");
  fs::create_directory(directory / "spare");
  FileSwap swap(root, directory / "spare");
  Ok(swap.Remove("a/b/old"));
  swap.Tidy("a/b/old");
  Ok(swap.Put(directory.Write("staged/1", "new"), "a"));
  Ok(swap.Put(directory.Write("staged/2", "new"), "c/d"));
  CHECK(ContentsOf(root / "a") == "new");
  const fs::path extra = directory.Write("staged/3", "new");
  for (const char* name : {"mine", "mine/below", "link/planted", "c"})
    Fails(swap.Put(extra, name), "is in the way");
  Ok(swap.Remove("link/file"));
  CHECK(ContentsOf(directory / "outside/file") == "outside");
  Ok(swap.Undo());
  CHECK(ContentsOf(root / "a/b/old") == "old");
  CHECK_FALSE(Exists(root / "c"));
}

TEST_CASE("every byte of a path survives git's quoting") {
  std::string path;
  for (int byte = 1; byte < 256; ++byte) path += static_cast<char>(byte);
  CHECK(UnquoteFromGit(QuoteForGit(path) + " \"next\"") == path);
  CHECK(UnquoteFromGit(R"("a\303\251\t\"")") == "aé\t\"");
}

TEST_CASE("a patch gives its tree back, and no other patch or base passes for it") {
  const Checkout checkout;
  const Modules modules = checkout.Open();
  const std::string tree =
      Ok(EditTree(modules.git(), modules.base(),
                  {{"text", Blob(modules, "diff --git a/x b/x\nno newline", "100755")},
                   {"dir/gone", {}},
                   {"é \"\n", Blob(modules, std::string("\0\xff", 2))},
                   {"link", Blob(modules, "/etc", "120000")}}));
  const fs::path file = checkout.directory / "patch";
  const PatchSummary summary =
      Ok(TakePatch(modules, modules.base(), tree, Ok(Redactor::Create({})), file));
  CHECK(summary.file_count == 4);
  Ok(CheckPatch(file, summary));
  CHECK(Ok(PatchedTree(modules, modules.base(), file, summary.tree)) == tree);
  Fails(PatchedTree(modules, tree, file, ""), "does not fit its base");
  Fails(PatchedTree(modules, modules.base(), file, modules.base()), "tree that was recorded");
  checkout.directory.Write("patch", ReplaceAll(ContentsOf(file), "+no newline", "+NO newline"));
  CHECK(absl::IsDataLoss(CheckPatch(file, summary)));
}

TEST_CASE("a merge keeps uncommitted edits, and writes nothing until it is told") {
  const Checkout checkout;
  const Modules modules = checkout.Open();
  const std::string theirs = Ok(
      EditTree(modules.git(), modules.base(), {{"text", Blob(modules, "1\n2\n3\n4\ntheirs\n")}}));
  const auto plan = [&] { return Ok(CheckoutMerge::Plan(modules, modules.base(), theirs, "run")); };
  const fs::path file = checkout.directory.Write("repo/text", "1\n2\n3\n4\nmine\n");
  CHECK(plan().conflicts() == FileNames{"text"});
  CHECK(ContentsOf(file) == "1\n2\n3\n4\nmine\n");
  checkout.directory.Write("repo/text", "mine\n2\n3\n4\n5\n");
  Ok(plan().Write());
  CHECK(ContentsOf(file) == "mine\n2\n3\n4\ntheirs\n");
  CHECK(plan().changed().empty());
}

}  // namespace
}  // namespace agentbox
