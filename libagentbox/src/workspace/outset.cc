#include "workspace/outset.h"

#include <fcntl.h>

#include "base/trees.h"
#include "workspace/work.h"

namespace agentbox {
namespace {

// Keeps an agent's `git add -A` from committing installed packages, which would then be its work.
absl::Status IgnoreDependencies(const fs::path& workspace, const Strings& added) {
  constexpr std::array kNames = {"node_modules", ".venv", "venv", "__pycache__"};
  std::string lines = "\n";
  for (const fs::path path : added) {
    if (!Has(kNames, path.filename()) && path.extension() != ".egg-info") continue;
    lines += '/';
    for (const char c : path.native())
      lines += c == '\n' || c == '\r' ? "?" : Cat(c == '/' ? "" : "\\", c);
    lines += '\n';
  }
  const absl::StatusOr<UniqueFd> file =
      OpenBeneath(workspace, ".git/info/exclude", O_WRONLY | O_APPEND);
  // The set-up may have removed the repository.
  return file.ok() ? WriteAll(file->get(), lines, "the list of ignored files") : absl::OkStatus();
}

}  // namespace

Json HistoriesToJson(const std::map<std::string, CopiedHistory>& histories) {
  Json::Array items;
  for (const auto& [path, history] : histories) items.push_back(history.ToJson().Set("path", path));
  return items;
}

std::map<std::string, CopiedHistory> HistoriesFromJson(const Json& json) {
  std::map<std::string, CopiedHistory> histories;
  for (const Json& item : json.items())
    histories[item["path"].bytes()] = CopiedHistory::FromJson(item);
  return histories;
}

absl::StatusOr<Outset> Outset::Of(const WorkspaceMaker& maker, const fs::path& path,
                                  const std::string& tree) {
  Outset outset{.tree = tree, .filters = maker.filters(), .included = maker.included()};
  for (size_t index = 0; index < maker.modules().size(); ++index)
    outset.histories[maker.modules()[index].path] = maker.histories()[index];
  std::ranges::sort(outset.included);
  ABX_LET(outset.stamps, StampFiles(path));
  ABX_TRY(AwaitNextTick(outset.stamps, path.parent_path()));
  return outset;
}

absl::Status Outset::NoteSetUp(const fs::path& path) {
  ABX_LET(FileStamps now, StampFiles(path));
  set_up = AddedSince(stamps, now);
  ABX_TRY(IgnoreDependencies(path, set_up));
  ABX_TRY(AwaitNextTick(now, path.parent_path()));
  for (const std::string& name : included) {
    if (const auto stamp = now.find(name); stamp != now.end()) stamps[name] = stamp->second;
  }
  // A tracked file keeps its older stamp, so a change to it is in the patch.
  stamps.merge(now);
  return absl::OkStatus();
}

absl::Status Outset::Inherit(const fs::path& path, const Outset& parent,
                             const fs::path& parents_path, const Strings& retimed) {
  set_up = parent.set_up;
  Strings untouched = retimed;
  // What the parent had at its outset and the commit lacks came from the set-up, unless it has been
  // written since.
  for (const auto& [name, stamp] : parent.stamps) {
    if (!stamps.contains(name) && !IsInRepository(name) &&
        StampOfFile(parents_path / name) == stamp)
      untouched.push_back(name);
  }
  for (const std::string& name : untouched) {
    if (const FileStamp stamp = StampOfFile(path / name); stamp != FileStamp())
      stamps[name] = stamp;
  }
  return AwaitNextTick(stamps, path.parent_path());
}

bool Outset::IsApart(std::string_view name) const {
  for (std::string_view above = name; !above.empty(); above = FolderOf(above)) {
    if (std::ranges::binary_search(set_up, above, std::less<>()) ||
        std::ranges::binary_search(included, above, std::less<>()))
      return true;
  }
  return Contains(Cat('/', name), "/.claude/worktrees/") && !stamps.contains(Cat(name));
}

// One line of JSON, and then the stamps.
absl::Status Outset::Save(const fs::path& file) const {
  const Json head = Json::Object({{"tree", tree},
                                  {"filters", filters},
                                  {"included", included},
                                  {"set_up", set_up},
                                  {"histories", HistoriesToJson(histories)}});
  return ReplaceFile(file, Cat(head.Canonical(), '\n', EncodeStamps(stamps)), 0600);
}

absl::StatusOr<Outset> Outset::Load(const fs::path& file) {
  ABX_LET(const std::string contents, ReadFile(file, size_t{4} << 30));
  const std::string_view text = contents;
  const size_t newline = text.find('\n');
  ABX_LET(const Json head, Json::Parse(text.substr(0, newline)));
  return Outset{.tree = head["tree"].bytes(),
                .filters = head["filters"].strings(),
                .included = head["included"].strings(),
                .set_up = head["set_up"].strings(),
                .histories = HistoriesFromJson(head["histories"]),
                .stamps = DecodeStamps(text.substr(newline + 1))};
}

}  // namespace agentbox
