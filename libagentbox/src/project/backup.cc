// Backing up and restoring the state directory.

#include "base/trees.h"
#include "journal/journal_impl.h"
#include "project/project_store.h"
#include "project/run_directory.h"
#include "project/verification.h"
#include "workspace/git.h"

namespace agentbox {
namespace {

absl::Status CopyFile(const fs::path& from, const fs::path& to) {
  if (!Exists(from)) return absl::OkStatus();
  ABX_TRY(MakePrivateDirectories(to.parent_path()));
  ABX_LET(AtomicFile out, AtomicFile::Create(to, 0600));
  ABX_TRY(StreamFile(from, std::bind_front(&AtomicFile::Write, &out)));
  return out.Commit(/*replace=*/false);
}

absl::Status CopyRun(const RunDirectory& source, const RunDirectory& target) {
  using Run = RunDirectory;
  for (const auto file :
       {&Run::project,      &Run::name,       &Run::secret_in_patch, &Run::secret_in_commits,
        &Run::later_secret, &Run::continued,  &Run::patch,           &Run::snapshot,
        &Run::request,      &Run::envelopes,  &Run::unrecorded,      &Run::applied,
        &Run::checked_out,  &Run::savepoints, &Run::first_savepoint, &Run::last_savepoint,
        &Run::first_patch,  &Run::messages,   &Run::step_savepoints, &Run::steps_clean,
        &Run::best,         &Run::batch,      &Run::chosen})
    ABX_TRY(CopyFile((source.*file)(), (target.*file)()));
  for (const auto folder : {&Run::kept, &Run::conversation}) {
    if (Exists((source.*folder)())) ABX_TRY(CopyTree((source.*folder)(), (target.*folder)()));
  }
  for (const std::string& name : NamesIn(source.With("").path()))
    ABX_TRY(CopyRun(source.With(name), target.With(name)));
  return absl::OkStatus();
}

// A patch is on disk before its event, so copying these after the journal misses none that it
// names.
absl::Status CopyFiles(const fs::path& from, const fs::path& to, bool with_key) {
  for (const std::string& run : NamesIn(from / "runs"))
    ABX_TRY(CopyRun(RunDirectory(from / "runs" / run), RunDirectory(to / "runs" / run)));
  for (const char* name : {"skills", "jobs"}) {
    if (Exists(from / name)) ABX_TRY(CopyTree(from / name, to / name));
  }
  for (const std::string& name : NamesIn(from / "trust"))
    ABX_TRY(CopyFile(from / "trust" / name, to / "trust" / name));
  for (const std::string& name : NamesIn(from)) {
    if (name.starts_with("signer-") || (with_key && name.starts_with("key")))
      ABX_TRY(CopyFile(from / name, to / name));
  }
  ABX_TRY(CopyFile(from / "trail/marks.json", to / "trail/marks.json"));
  if (with_key) ABX_TRY(CopyFile(from / "trail/key", to / "trail/key"));
  return CopyFile(from / "format", to / "format");
}

// Each write is journaled before it is stored, so copying these before the journal takes along
// nothing unrecorded. A vector index is left behind, and is made again.
absl::Status CopySlots(const fs::path& from, const fs::path& to, bool live) {
  for (const char* name : {"memory", "beads", "mesh", "payments", "ledger"}) {
    if (!Exists(from / name / "data.mdb")) continue;
    if (!live) {
      ABX_TRY(CopyFile(from / name / "data.mdb", to / name / "data.mdb"));
      continue;
    }
    ABX_LET(const auto database, Database::Open(from / name));
    ABX_TRY(MakePrivateDirectories(to / name));
    ABX_TRY(database->CopyTo(to / name));
  }
  if (!Exists(from / "pods/HEAD")) return absl::OkStatus();
  ABX_LET(const Git git, Git::Store(to / "pods"));
  return git
      .Run({"fetch", "--quiet", "--keep", ResolveExisting(from / "pods"),
            "+refs/heads/*:refs/heads/*"})
      .status();
}

// Fills a directory beside `target` and then gives it that name, so that a half-made one never has
// it.
absl::Status MakeDirectory(const fs::path& target,
                           const std::function<absl::Status(const fs::path&)>& fill) {
  if (Exists(target) && (!IsDirectory(target) || !NamesIn(target).empty())) {
    return absl::AlreadyExistsError(
        Cat(target, " is not empty; name a new directory, or move that one aside"));
  }
  ABX_LET(const fs::path path, NewScratchPath(target.parent_path()));
  const ScratchDirectory staging(path);
  ABX_TRY(MakePrivateDirectories(path / "journal"));
  ABX_TRY(fill(path));
  return rename(path.c_str(), target.c_str()) == 0 ? absl::OkStatus() : Errno("create ", target);
}

absl::Status VerifyRestored(const fs::path& directory) {
  ABX_LET(const State state, State::Locate(directory));
  // Nothing is signed here, so any key will do.
  ABX_LET(const Identity reader, Identity::Generate());
  ABX_LET(const Journal journal, Journal::Open(directory / "journal", reader));
  ABX_LET(const auto results, VerifyRecord({state, journal, {}}, state, journal));
  for (const Verification& result : results) {
    if (result.verdict == Verdict::kAltered)
      return Damaged("the backup is damaged, so nothing was restored: stream ", result.stream, ": ",
                     result.reason);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status BackUp(const State& state, const Journal& journal, const fs::path& directory,
                    bool with_key) {
  const fs::path target = ResolveExisting(directory);
  if (IsWithin(target, state.directory()))
    return Invalid("a backup cannot lie inside the state directory");
  ABX_TRY(journal.Flush());
  return MakeDirectory(target, [&](const fs::path& staging) -> absl::Status {
    ABX_TRY(CopySlots(state.directory(), staging, /*live=*/true));
    ABX_TRY(JournalAccess::Of(journal).database().CopyTo(staging / "journal"));
    ABX_TRY(CopyFiles(state.directory(), staging, with_key));
    // Without the keys, their public halves still tell verification whose signatures to expect.
    for (const PublicKey& signer : ExpectedSigners(state, journal))
      ABX_TRY(ReplaceFile(staging / ("signer-" + signer.hex()), "", 0600));
    return absl::OkStatus();
  });
}

absl::Status State::Restore(const fs::path& backup) const {
  if (!Exists(backup / "format") || !Exists(backup / "journal/data.mdb")) {
    return NotFound(backup, " is not a backup; name a directory that `abx backup` made");
  }
  ABX_TRY(Locate(backup).status());
  return MakeDirectory(directory_, [&backup](const fs::path& staging) -> absl::Status {
    ABX_TRY(CopyFile(backup / "journal/data.mdb", staging / "journal/data.mdb"));
    ABX_TRY(CopyFiles(backup, staging, /*with_key=*/true));
    ABX_TRY(CopySlots(backup, staging, /*live=*/false));
    return VerifyRestored(staging);
  });
}

}  // namespace agentbox
