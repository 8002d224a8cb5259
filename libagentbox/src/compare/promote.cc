// A passed run as an Agent Skills folder.

#include "agentbox/text.h"
#include "base/encoding.h"
#include "base/unicode.h"
#include "compare/export.h"
#include "journal/checkpoint.h"
#include "project/skill_library.h"

namespace agentbox {
namespace {

std::string Fenced(std::string_view text) {
  std::string fence = "```";
  while (Contains(text, fence)) fence += fence;
  return Cat(fence, "text\n", EscapeForTerminal(Trim(text)), '\n', fence, "\n\n");
}

// Readers find the end of the front matter by its three hyphens, wherever they are.
std::string Yaml(std::string_view text) {
  std::string line = EscapeForTerminal(text);
  for (const char* gap : {"\n", "\t", "\u2028", "\u2029"}) line = ReplaceAll(line, gap, " ");
  return ReplaceAll(QuoteJson(TruncateUtf8(line, 900)), "--", "-\\u002d");
}

std::string SkillText(const RunResult& run, const std::string& name, const Checkpoint& checkpoint) {
  const PatchSummary patch = run.patch.value_or(PatchSummary());
  std::string files;
  for (const FileChange& file : patch.files) Append(files, file.change, ' ', file.path, '\n');
  if (patch.file_count > patch.files.size())
    Append(files, "and ", patch.file_count - patch.files.size(), " more");
  std::string checks;
  for (const CheckResult& check : run.checks) {
    Append(checks,
           check.directory.empty() ? "" : Cat("cd ", QuoteForShell(check.directory), " && "),
           check.command, '\n');
  }
  std::string text =
      Cat("---\nname: ", Yaml(name), "\ndescription: ",
          Yaml("What one run changed to pass its checks. Use for a task like this: " + run.task),
          "\nmetadata:\n");
  const std::vector<std::pair<const char*, std::string>> provenance = {
      {"run", run.id},
      {"agent", run.agent},
      {"agent-version", run.agent_version},
      {"model", run.model},
      {"base-commit", run.base_commit},
      {"patch-sha256", patch.sha256},
      {"receipt", "sha256:" + ToHex(AsBytes(checkpoint.root))},
      {"signer", checkpoint.signer.did()}};
  for (const auto& [key, value] : provenance) {
    if (!value.empty()) Append(text, "  ", key, ": ", Yaml(value), '\n');
  }
  return Cat(text, "---\n\n# ", name,
             "\n\nThis describes one run, which passed the checks below. It has not been tried on "
             "any other task or commit.\n\n## Task\n\n",
             Fenced(run.task), "## Files that changed\n\n", Fenced(files.empty() ? "none" : files),
             "## Checks that passed\n\n", Fenced(checks),
             "## Provenance\n\nWhere the run was made, `abx diff ", run.id,
             "` shows its patch and `abx export ", run.id, "` gives its receipt.\n");
}

}  // namespace

absl::StatusOr<fs::path> PromoteRun(const RunStore& runs, const RunResult& result,
                                    const Verification& verdict, const std::string& name,
                                    const fs::path& root, const fs::path& directory) {
  ABX_TRY(CheckSkillName(name));
  ABX_TRY(RefuseRerun(result));
  if (result.status != RunStatus::kPassed) {
    return absl::AbortedError(Cat("run ", result.id, " is ", RunStatusName(result.status),
                                  "; only one that passed its checks can be promoted"));
  }

  if (!verdict.ok()) return Damaged("run ", result.id, " does not verify: ", verdict.reason);
  ABX_LET(const std::string note, runs.LatestCheckpoint(result.id));
  ABX_LET(const Checkpoint checkpoint, Checkpoint::Open(note));

  const fs::path folder =
      ResolveExisting((directory.empty() ? root / ".agents/skills" : directory) / name);
  if (directory.empty() && !IsWithin(folder, root))
    return Refused("a link leads .agents/skills out of the project; name a directory");
  fs::path file = folder / "SKILL.md";
  if (Exists(file))
    return absl::AlreadyExistsError(Cat(file, " exists already; choose another name"));
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return SystemError(error.value(), Cat("make the directory ", folder));
  ABX_TRY(CreateFile(file, SkillText(result, name, checkpoint), 0666));
  return file;
}

}  // namespace agentbox
