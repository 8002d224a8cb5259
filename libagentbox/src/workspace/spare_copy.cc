#include "workspace/spare_copy.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/trees.h"

namespace agentbox {
namespace {

// A smaller copy is written in a few milliseconds.
constexpr size_t kLeastSpareFiles = 500;
constexpr size_t kMostSpares = 4;
constexpr std::string_view kSparePrefix = "copy-";
constexpr std::string_view kPackFolder = ".git/objects/pack/";

struct SpareList {
  static absl::StatusOr<SpareList> Load(const fs::path& spare) {
    ABX_LET(const std::string contents, ReadFile(spare / "list", size_t{4} << 30));
    const std::string_view text = contents;
    const size_t newline = text.find('\n');
    ABX_LET(Json head, Json::Parse(text.substr(0, newline)));
    return SpareList{std::move(head), KnownFiles::Decode(text.substr(newline + 1))};
  }
  absl::Status Save(const fs::path& spare) const {
    return WriteScratchFile(spare / "list", Cat(head.Canonical(), '\n', known.Encode()));
  }

  Json head;
  KnownFiles known;
};

// The paths that differ. An error if that may change how other files are written.
absl::StatusOr<Strings> PlainChanges(const Git& git, const std::string& from,
                                     const std::string& to) {
  Strings paths;
  if (from == to) return paths;
  ABX_LET(std::vector<TreeChange> changes, CompareTrees(git, from, to));
  for (TreeChange& change : changes) {
    if (Lower(change.path).ends_with(".gitattributes") || change.after.is_submodule())
      return Unready(change.path, " differs");
    paths.push_back(std::move(change.path));
  }
  return paths;
}

absl::StatusOr<ScratchDirectory> Withdraw(const fs::path& spare, const fs::path& scratch) {
  ABX_LET(fs::path path, NewScratchPath(scratch));
  if (rename(spare.c_str(), path.c_str()) != 0) return Errno("take ", spare);
  return ScratchDirectory(std::move(path));
}

void RemoveOldestSpares(const fs::path& cache, const fs::path& scratch) {
  std::multimap<uint64_t, std::string, std::greater<>> spares;
  for (const std::string& name : NamesIn(cache)) {
    if (name.starts_with(kSparePrefix))
      spares.emplace(StampOfFile(cache / name / "list").changed, name);
  }
  for (size_t count = 0; const auto& [time, name] : spares) {
    if (++count > kMostSpares) Withdraw(cache / name, scratch).IgnoreError();
  }
}

}  // namespace

std::optional<SpareCopy> SpareCopy::In(const fs::path& cache, const Modules& modules,
                                       const CopiedHistory& history) {
  if (cache.empty() || modules.size() > 1 || !modules.absent().empty() ||
      !modules[0].settings.promisor().empty() || !KnownFiles::CanTrust(modules.scratch()))
    return std::nullopt;
  // Nothing is synced, so it does not outlast a restart.
  const absl::StatusOr<std::string> boot = ReadFile("/proc/sys/kernel/random/boot_id", 100);
  // A new directory's mode tells the mask with which git will write.
  const fs::path probe = modules.scratch() / "modes";
  struct stat made{};
  if (!boot.ok() || mkdir(probe.c_str(), 0777) != 0 || stat(probe.c_str(), &made) != 0)
    return std::nullopt;
  return SpareCopy(
      cache / Cat(kSparePrefix, Sha256Hex(modules[0].source.root.native()).substr(0, 32)),
      Sha256Hex(
          Cat(*boot, made.st_mode, ' ', made.st_uid, ' ', made.st_gid, ' ', modules.Rules(0))),
      Sha256Hex(history.ToJson().Canonical()));
}

SpareCopy::Found SpareCopy::Take(const Modules& modules, const fs::path& path,
                                 const std::string& tree) const {
  const absl::StatusOr<ScratchDirectory> taken = Withdraw(place_, modules.scratch());
  if (!taken.ok()) return {};
  absl::StatusOr<SpareList> list = SpareList::Load(taken->path());
  const fs::path index = path / ".git/index";
  if (!list.ok() || list->head["key"].bytes() != key_ ||
      !PlainChanges(modules.git(), list->head["base"].bytes(), tree).ok() ||
      rename((taken->path() / "index").c_str(), index.c_str()) != 0)
    return {};
  // Git reads each file that is as new as its index, and these are known already.
  const timespec later = absl::ToTimespec(absl::Now() + absl::Hours(1));
  utimensat(AT_FDCWD, index.c_str(), std::array{later, later}.data(), 0);

  const bool everything = list->known.Carry(taken->path() / "files", path);
  return {.files = true,
          .exact = everything && list->head["tree"].bytes() == tree,
          .packs = list->head["history"].bytes() == history_ &&
                   NamesIn(path / kPackFolder) == list->head["packs"].strings()};
}

absl::Status SpareCopy::Note(const Modules& modules, const fs::path& path, const Written& written) {
  absl::StatusOr<KnownFiles> known =
      KnownFiles::Renew(path, written.tree.size() / 2, written.reused ? 0 : kLeastSpareFiles);
  if (!known.ok()) return written.reused ? known.status() : absl::OkStatus();
  for (const std::string& name : written.packs) known->Add(path, Cat(kPackFolder, name));
  // A patch and uncommitted changes are work, which must go when their run is pruned.
  const absl::StatusOr<Strings> work = PlainChanges(modules.git(), modules.base(), written.tree);
  if (!work.ok()) return absl::OkStatus();
  for (const Strings* names : {&*work, &written.filtered}) {
    for (const std::string& name : *names) known->Forget(name);
  }
  const SpareList list{Json::Object({{"key", key_},
                                     {"base", modules.base()},
                                     {"tree", written.tree},
                                     {"history", history_},
                                     {"packs", written.packs}}),
                       *std::move(known)};
  const absl::StatusOr<fs::path> notes = NewScratchPath(modules.scratch());
  if (notes.ok() && CopyTree(path / ".git/index", *notes / "index").ok() &&
      list.Save(*notes).ok() && list.known.Settle(*notes).ok())
    noted_[path] = *notes;
  return absl::OkStatus();
}

absl::Status SpareCopy::Keep(const Modules& modules, const fs::path& path) {
  const auto noted = noted_.extract(path);
  if (!noted || Exists(place_)) return absl::OkStatus();
  const ScratchDirectory spare(noted.mapped());
  ABX_LET(SpareList list, SpareList::Load(spare.path()));
  ABX_TRY(MakePrivateDirectories(spare.path() / "files"));
  list.known.Carry(path, spare.path() / "files");
  ABX_TRY(list.Save(spare.path()));
  ABX_TRY(MakePrivateDirectories(place_.parent_path()));
  if (rename(spare.path().c_str(), place_.c_str()) != 0) return Errno("create ", place_);
  RemoveOldestSpares(place_.parent_path(), modules.scratch());
  return absl::OkStatus();
}

}  // namespace agentbox
