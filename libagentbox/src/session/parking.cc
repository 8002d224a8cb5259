#include "session/parking.h"

#include "base/crypto.h"
#include "workspace/stamps.h"

namespace agentbox {
namespace {

constexpr size_t kParkedForProject = 3;
constexpr size_t kParkedInAll = 12;

// Nothing is synced, so it does not outlast a restart.
std::string LabelFor(const std::string& key) {
  return Sha256Hex(ReadFile("/proc/sys/kernel/random/boot_id", 100).value_or("") + key);
}

// `list` has an empty file "PROJECT-RUN" for each. One of this project's becomes its spare copy.
void LetOldestGo(const State& state, const fs::path& list, const std::string& project,
                 WorkspaceMaker& maker) {
  std::multimap<uint64_t, std::string, std::greater<>> entries;
  for (const std::string& name : NamesIn(list))
    entries.emplace(StampOfFile(list / name).changed, name);
  size_t all = 0;
  size_t ours = 0;
  for (const auto& [time, name] : entries) {
    const fs::path parked = RunDirectory(state, name.substr(name.find('-') + 1)).parked();
    const bool is_ours = name.starts_with(project);
    if (Exists(parked) && (!is_ours || ++ours <= kParkedForProject) && ++all <= kParkedInAll)
      continue;
    RemoveTree(list / name).IgnoreError();
    const absl::StatusOr<fs::path> aside = NewScratchPath(maker.modules().scratch());
    if (!aside.ok() || !MoveFile(parked, *aside).ok()) continue;
    const ScratchDirectory taken(*aside);
    if (!is_ours) continue;
    maker.ImportNotes(*aside / "workspace", *aside / "notes");
    maker.Discard(*aside / "workspace").IgnoreError();
  }
}

}  // namespace

absl::Status Park(const State& state, const RunDirectory& directory, const std::string& key,
                  const std::string& head, WorkspaceMaker& maker) {
  const fs::path notes = directory.scratch() / "notes";
  maker.ExportNotes(directory.workspace(), notes);
  ABX_LET(const ScratchDirectory staging, ScratchDirectory::In(directory.scratch()));
  for (const fs::path& path :
       {directory.workspace(), directory.outset(), directory.given(), directory.home(), notes}) {
    if (Exists(path)) ABX_TRY(MoveFile(path, staging.path() / path.filename()));
  }
  ABX_TRY(WriteScratchFile(staging.path() / "label", Cat(LabelFor(key), head)));
  ABX_TRY(MoveFile(staging.path(), directory.parked()));
  const fs::path list = state.directory() / "parked";
  const std::string project = Sha256Hex(maker.modules()[0].source.root.native()).substr(0, 32);
  ABX_TRY(MakePrivateDirectories(list));
  ABX_TRY(WriteScratchFile(list / Cat(project, '-', directory.path().filename()), ""));
  LetOldestGo(state, list, project, maker);
  return absl::OkStatus();
}

std::optional<std::string> TakeParked(const RunDirectory& earlier, const std::string& key,
                                      const RunDirectory& directory) {
  const std::string label = ReadFile(earlier.parked() / "label", 1000).value_or("");
  std::string_view head = label;
  if (!Consume(head, LabelFor(key)) || !MoveFile(earlier.parked(), directory.scratch()).ok())
    return std::nullopt;
  return Cat(head);
}

}  // namespace agentbox
