#include "project/plain_work.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/trees.h"
#include "box/workspace_scan.h"
#include "project/stored_work.h"

namespace agentbox {
namespace {

absl::StatusOr<Hash> SavepointIn(const fs::path& file) {
  ABX_LET(const std::string text, ReadFile(file, 64));
  if (const std::optional<Hash> id = ParseSavepointId(text)) return *id;
  return Damaged(file, " does not name a savepoint");
}

}  // namespace

bool IsUsersOwn(const HeldFile& file, std::string_view name) {
  if (IsInRepository(name)) return true;
  if (!S_ISDIR(file.status().stx_mode)) return IsEnvFile(name);
  // A bare repository, whose settings may hold a password.
  return std::ranges::all_of(std::array{"HEAD", "objects", "refs"}, [&file](const char* part) {
    return faccessat(file.fd(), part, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
  });
}

std::optional<Hash> ParseSavepointId(std::string_view text) {
  return ToHash(FromHex(Lower(Trim(text))).value_or(""));
}

std::string SavepointId(const Hash& id) { return ToHex(AsBytes(id)); }

absl::Status SavePlainWork(const RunDirectory& directory, const fs::path& workspace, uint64_t room,
                           const Redactor& redactor, RunResult& result) {
  ABX_LET(const Hash first, SavepointIn(directory.first_savepoint()));
  std::error_code error;
  const uint64_t used = fs::file_size(directory.savepoints(), error);
  ABX_LET(ObjectFile objects, ObjectFile::Open(directory.savepoints(), error ? room : used + room));
  ABX_LET(const UniqueFd root, OpenFile(workspace, O_PATH | O_DIRECTORY));
  const bool in_place = workspace != directory.workspace();
  // A copy is about to go, so none of it may be left out.
  TreeSaver saver(in_place ? TreeSaver::Rules{.excludes = IsUsersOwn}
                           : TreeSaver::Rules{.max_file_bytes = UINT64_MAX});
  ABX_LET(const TreeSaver::Saved last, saver.Save(root.get(), objects));
  if (!in_place && !last.left_out.empty())
    return TooLarge(last.left_out[0], " lies more than 200 directories deep");
  ABX_TRY(ReplaceFile(directory.last_savepoint(), SavepointId(last.id), 0600));
  ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(directory.path()));
  RunResult saved{.warnings = result.warnings};
  ABX_LET(saved.patch, TakeSavedPatch(objects, first, last.id, {IsEnvFile}, redactor,
                                      scratch.path(), directory.patch(), saved.kept));
  ABX_TRY(KeepUnrecorded(directory, redactor, saved));
  result.patch = saved.patch;
  result.kept = saved.kept;
  return in_place ? WriteScratchFile(directory.applied(), "") : absl::OkStatus();
}

absl::Status WritePatchedStart(const RunDirectory& directory, const Strings& protect,
                               const fs::path& into, const CompareStart& compare) {
  ABX_LET(const Hash first, SavepointIn(directory.first_savepoint()));
  ABX_LET(const Hash last, SavepointIn(directory.last_savepoint()));
  ABX_LET(const ObjectFile objects, ObjectFile::Open(directory.savepoints()));
  ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(directory.scratch()));
  const fs::path patch = scratch.path() / "patch";
  KeptWork unwanted;
  ABX_TRY(TakeSavedPatch(objects, first, last, {IsEnvFile, protect}, Redactor(), scratch.path(),
                         patch, unwanted)
              .status());
  ABX_TRY(MakePrivateDirectories(into));
  ABX_TRY(WriteSavedTree(objects, first, into));
  // Neither those files nor the patch has a .git.
  const Git git = Git::Own(scratch.path(), into, scratch.path() / "whole.index");
  const auto tree_of_files = [&git]() -> absl::StatusOr<std::string> {
    ABX_TRY(git.Do({"add", "--all", "--force"}));
    return WriteTree(git);
  };
  ABX_LET(const std::string base, tree_of_files());
  ABX_TRY(ApplySavedPatch(patch, into, scratch.path()));
  ABX_LET(const std::string tree, tree_of_files());
  compare(git, base, tree);
  return absl::OkStatus();
}

absl::StatusOr<Strings> WriteSavepoint(const RunDirectory& directory, const std::string& savepoint,
                                       const fs::path& into) {
  if (!Exists(directory.savepoints()))
    return NotFound("the run has no savepoints; it may have been pruned");
  ABX_LET(const ObjectFile objects, ObjectFile::Open(directory.savepoints()));
  std::optional<Hash> id = ParseSavepointId(savepoint);
  if (savepoint.empty()) {
    ABX_LET(id, SavepointIn(directory.last_savepoint()));
  }
  if (!id || !objects.Has(*id))
    return NotFound("the run has no savepoint '", savepoint, "'; `abx show --events` lists them");
  ABX_TRY(WriteSavedTree(objects, *id, into));
  ABX_LET(const FileStamps all, StampFiles(into));
  // Otherwise a directory could be neither moved nor changed.
  for (const auto& [name, stamp] : all) {
    std::error_code ignored;
    if (stamp.directory)
      fs::permissions(into / name, fs::perms::owner_all, fs::perm_options::add, ignored);
  }
  Strings warnings;
  // The deepest first, and so before the directory above it is renamed.
  for (auto entry = all.rbegin(); entry != all.rend(); ++entry) {
    const fs::path path = into / entry->first;
    if (!IsInRepository(path.filename().native())) continue;
    std::string aside = Cat(path, ".from-box");
    while (Exists(aside)) aside += '_';
    if (rename(path.c_str(), aside.c_str()) != 0) return Errno("rename ", path);
    warnings.push_back(Cat(entry->first, " has the box's settings, which git would run, so it is ",
                           fs::path(aside).filename(), "; read them before you rename it back"));
  }
  return warnings;
}

}  // namespace agentbox
