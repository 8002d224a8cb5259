#include "workspace/saved_tree.h"

#include <fcntl.h>

#include "base/encoding.h"
#include "base/trees.h"
#include "workspace/patch.h"
#include "workspace/work.h"

namespace agentbox {
namespace {

// Writes, as two commits for `git fast-import`, only the files that differ.
class SavedChanges {
 public:
  SavedChanges(const ObjectFile& objects, const SavedPatchRules& rules, KeptWork& kept)
      : objects_(objects), rules_(rules), kept_(kept) {}

  absl::Status Compare(const std::string& prefix, const SavedEntry* before,
                       const SavedEntry* after) {
    std::array<SavedListing, 2> listings;
    for (size_t side = 0; const SavedEntry* entry : {before, after}) {
      if (entry != nullptr && entry->kind == SavedEntry::Kind::kDirectory) {
        ABX_LET(listings[side], ReadListing(objects_, entry->id));
      }
      ++side;
    }
    return ForEachDifference(listings[0], listings[1],
                             std::bind_front(&SavedChanges::Note, this, std::cref(prefix)));
  }

  absl::Status Write(const ByteSink& sink) const {
    for (size_t side = 0; side < files_.size(); ++side) {
      ABX_TRY(sink(Cat("commit refs/heads/", side, "\ncommitter A <a@b> 0 +0000\ndata 0\n")));
      for (const SavedEntry& file : files_[side]) {
        const char* mode = (file.mode & 0100) != 0 ? "100755" : "100644";
        ABX_TRY(sink(Cat("M ", file.kind == SavedEntry::Kind::kLink ? "120000" : mode, " inline ",
                         QuoteForGit(file.name), "\ndata ", file.size, '\n')));
        ABX_TRY(objects_.Stream(file.id, sink));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Note(const std::string& prefix, const SavedEntry* before, const SavedEntry* after) {
    const SavedEntry& entry = after != nullptr ? *after : *before;
    const std::string path = prefix + entry.name;
    const bool is_directory = entry.kind == SavedEntry::Kind::kDirectory;
    if (IsInRepository(path) ||
        (!is_directory && rules_.keeps_out && rules_.keeps_out(entry.name))) {
      if (after != nullptr && ++kept_.file_count <= 50)
        kept_.files.push_back(is_directory ? path + '/' : path);
      return absl::OkStatus();
    }
    const std::array sides = {before, after};
    if (std::ranges::any_of(sides,
                            [](auto* side) { return side != nullptr && side->is_left_out(); }))
      return absl::OkStatus();
    for (size_t side = 0; side < sides.size(); ++side) {
      if (sides[side] != nullptr && sides[side]->kind != SavedEntry::Kind::kDirectory)
        files_[side].emplace_back(*sides[side]).name = path;
    }
    return Compare(path + '/', before, after);
  }

  const ObjectFile& objects_;
  const SavedPatchRules& rules_;
  KeptWork& kept_;
  std::array<SavedListing, 2> files_;  // By their whole paths.
};

absl::StatusOr<Git> ScratchGit(const fs::path& scratch, const fs::path& work_tree) {
  ABX_TRY(InitGitDirectory(scratch, "sha1"));
  // The patch has the files' very bytes, whatever their attributes say.
  ABX_TRY(MakePrivateDirectories(scratch / "info"));
  ABX_TRY(WriteScratchFile(scratch / "info/attributes",
                           "* -text -ident -filter -working-tree-encoding\n"));
  return Git::Own(scratch, work_tree, scratch / "index");
}

using FileModes = std::map<std::string, mode_t>;

absl::StatusOr<FileModes> ModesOfPatched(const Git& git, const fs::path& patch,
                                         const fs::path& root) {
  ABX_LET(const Strings lines, git.Names({"apply", "--numstat", "-z", "--allow-empty", patch}));
  FileModes modes;
  for (const std::string& line : lines) {
    // Two numbers come first, each with a tab.
    const std::string name = line.substr(line.find('\t', line.find('\t') + 1) + 1);
    if (struct stat status{}; lstat((root / name).c_str(), &status) == 0 && S_ISREG(status.st_mode))
      modes[name] = status.st_mode & 0777;
  }
  return modes;
}

}  // namespace

void AppendEntry(std::string& listing, const SavedEntry& entry) {
  Append(listing, static_cast<char>(entry.kind), entry.name, '\0');
  for (const uint64_t word :
       {uint64_t{entry.mode}, static_cast<uint64_t>(entry.modified), entry.size})
    AppendWord(listing, word);
  listing += AsBytes(entry.id);
}

absl::StatusOr<SavedListing> ReadListing(const ObjectFile& objects, const Hash& id) {
  ABX_LET(const std::string bytes, objects.Read(id));
  SavedListing listing;
  for (std::string_view rest = bytes; !rest.empty();) {
    SavedEntry entry{.name = Cat(rest.substr(1, rest.find('\0') - 1)),
                     .kind = static_cast<SavedEntry::Kind>(rest[0])};
    rest.remove_prefix(std::min(entry.name.size() + 2, rest.size()));
    entry.mode = static_cast<uint32_t>(TakeWord(rest) & 0777);
    entry.modified = static_cast<int64_t>(TakeWord(rest));
    entry.size = TakeWord(rest);
    const std::optional<Hash> part = ToHash(rest.substr(0, sizeof(Hash)));
    // A file's contents could be named as a listing, so nothing is taken on trust.
    if (!part || !Contains("fldbx", Cat(static_cast<char>(entry.kind))) ||
        Contains(entry.name, "/") || entry.name == "." || entry.name == ".." ||
        entry.name <= (listing.empty() ? "" : listing.back().name))
      return Damaged(ToHex(AsBytes(id)), " is not a savepoint");
    rest.remove_prefix(sizeof(Hash));
    entry.id = *part;
    listing.push_back(std::move(entry));
  }
  return listing;
}

absl::Status ForEachDifference(
    const SavedListing& before, const SavedListing& after,
    const std::function<absl::Status(const SavedEntry*, const SavedEntry*)>& visit) {
  for (size_t i = 0, j = 0; i < before.size() || j < after.size();) {
    int order = i == before.size() ? 1 : -1;
    if (i < before.size() && j < after.size()) order = before[i].name.compare(after[j].name);
    const SavedEntry* was = order <= 0 ? &before[i++] : nullptr;
    const SavedEntry* is = order >= 0 ? &after[j++] : nullptr;
    if (order != 0 || *was != *is) ABX_TRY(visit(was, is));
  }
  return absl::OkStatus();
}

absl::StatusOr<PatchSummary> TakeSavedPatch(const ObjectFile& objects, const Hash& before,
                                            const Hash& after, const SavedPatchRules& rules,
                                            const Redactor& redactor, const fs::path& scratch,
                                            const fs::path& file, KeptWork& kept) {
  SavedChanges changes(objects, rules, kept);
  const std::array tops = {SavedEntry{.id = before}, SavedEntry{.id = after}};
  ABX_TRY(changes.Compare("", &tops[0], &tops[1]));
  ABX_LET(const Git git, ScratchGit(scratch, scratch / "refs"));
  ABX_TRY(git.Feed({"fast-import", "--quiet"}, std::bind_front(&SavedChanges::Write, &changes)));
  ABX_LET(const std::string base, git.Line({"rev-parse", "refs/heads/0^{tree}"}));
  ABX_LET(const std::string whole, git.Line({"rev-parse", "refs/heads/1^{tree}"}));
  ABX_LET(const std::string tree, ProtectInTree(git, base, whole, rules.protect));
  ABX_LET(PatchSummary summary, TakePatch(git, base, tree, redactor, file));
  summary.tree.clear();
  return summary;
}

absl::Status ApplySavedPatch(const fs::path& patch, const fs::path& root, const fs::path& scratch) {
  ABX_LET(const Git git, ScratchGit(scratch, root));
  ABX_LET(const FileModes modes, ModesOfPatched(git, patch, root));
  const absl::Status applied = git.Do({"apply", "--whitespace=nowarn", "--allow-empty", patch});
  // Git knows only whether a file can be run.
  for (const auto& [name, mode] : modes) {
    const absl::StatusOr<UniqueFd> file = OpenBeneath(root, name, O_RDONLY);
    if (struct stat now{}; file.ok() && fstat(file->get(), &now) == 0) {
      const mode_t changed =
          (mode & 0666) | ((now.st_mode & S_IXUSR) != 0 ? (mode & 0444) >> 2 : 0);
      fchmod(file->get(), ((now.st_mode ^ mode) & S_IXUSR) == 0 ? mode : changed);
    }
  }
  if (!absl::IsFailedPrecondition(applied)) return applied;
  return absl::AbortedError(
      Cat("the patch no longer applies, so nothing was changed; `abx checkout` writes the run's "
          "files elsewhere (",
          applied.message(), ')'));
}

}  // namespace agentbox
