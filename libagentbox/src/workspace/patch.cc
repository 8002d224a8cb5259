#include "workspace/patch.h"

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"

namespace agentbox {
namespace {

// The summary has to fit in one event.
constexpr size_t kMaxListedFiles = 500;
constexpr size_t kMaxListedBytes = size_t{48} << 10;
constexpr size_t kMaxFindings = 50;
constexpr size_t kMaxFindingPathBytes = 200;

std::vector<std::string> Diff(const std::string& base, const std::string& tree,
                              std::vector<std::string> options) {
  options.insert(options.begin(),
                 {"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"});
  options.insert(options.end(), {base, tree});
  return options;
}

bool IsTest(const fs::path& path) {
  const std::string name = path.filename();
  const std::string stem = path.stem();
  return name.starts_with("test_") || stem == "test" || stem == "tests" ||
         stem.ends_with("_test") || stem.ends_with("Test") || stem.ends_with(".test") ||
         stem.ends_with(".spec") || stem.ends_with("_spec") || name.starts_with("jest.config") ||
         name.starts_with("vitest.config");
}

// What acts on a file, or what it could hide, if that deserves a second look.
std::string_view FlagFor(const fs::path& path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kNames = {
      {{"agent",
        " .agents .claude .codex .cursor .cursorrules .gemini .hermes .mcp.json .opencode "
        "AGENTS.md "
        "CLAUDE.md GEMINI.md agentbox.toml blackbox.toml copilot-instructions.md opencode.json "},
       {"hook", " .githooks .husky .pre-commit-config.yaml lefthook.yml "},
       {"ci",
        " .buildkite .ci .circleci .github .gitlab-ci.yml .travis.yml Jenkinsfile "
        "azure-pipelines.yml "},
       {"config",
        " .devcontainer .envrc .gitattributes .gitmodules .idea .npmrc .vscode .worktreeinclude "},
       {"test", " __tests__ conftest.py pytest.ini spec test testdata tests tox.ini "}}};
  for (const auto& [flag, names] : kNames) {
    for (const fs::path& part : path) {
      if (Contains(names, Cat(' ', part, ' '))) return flag;
    }
  }
  return IsTest(path) ? "test" : "";
}

// Parses `git diff-tree --raw -z`: ":OLD_MODE NEW_MODE OLD NEW STATUS", then one or two paths.
std::vector<FileChange> ParseChanges(std::string_view raw) {
  std::vector<FileChange> changes;
  const std::vector<std::string_view> fields = Fields(raw, '\0');
  for (size_t i = 0; i + 1 < fields.size(); ++i) {
    const std::vector<std::string_view> facts = Fields(fields[i].substr(1), ' ');
    const char status = facts.back()[0];
    FileChange& change = changes.emplace_back();
    if (status == 'R') change.from = fields[++i];
    change.path = fields[++i];
    change.change = "modified";
    if (status == 'A') change.change = "added";
    if (status == 'D') change.change = "deleted";
    if (status == 'R') change.change = "renamed";
    if (facts[1] == "120000") {
      change.flags.emplace_back("symlink");
    } else if (facts[0] != facts[1] && facts[1] == "100755") {
      change.flags.emplace_back("executable");
    } else if (facts[0] != facts[1] && status != 'A' && status != 'D') {
      change.flags.emplace_back("mode");
    }
    for (const std::string_view flag : {FlagFor(change.path), FlagFor(change.from)}) {
      if (!flag.empty() && !Has(change.flags, flag)) change.flags.emplace_back(flag);
    }
  }
  return changes;
}

// Before 2.44, git cannot read its own header for a file in a directory whose name ends in a space,
// unless it is quoted. A name that is not quoted yet needs no escapes.
std::string Unambiguous(std::string_view header) {
  std::string_view names = header;
  if (!Consume(names, "diff --git a/") || !Contains(names, " /")) return Cat(header);
  const std::string_view name = names.substr(0, (names.size() - 4) / 2);
  if (names != Cat(name, " b/", name, '\n')) return Cat(header);
  return Cat("diff --git \"a/", name, "\" \"b/", name, "\"\n");
}

// Reads a diff in which binary files are text too, and notes secrets by the file that they are in.
class PatchScan {
 public:
  PatchScan(const Redactor& redactor, const std::vector<FileChange>& files, PatchSummary& summary)
      : stream_(redactor, /*keep_findings=*/true), files_(files), summary_(summary) {}

  void Feed(std::string_view piece) {
    while (!piece.empty()) {
      const std::string_view part =
          piece.substr(0, std::min(piece.find('\n'), piece.size() - 1) + 1);
      piece.remove_prefix(part.size());
      line_ += part.substr(0, kMaxHeaderBytes - std::min(line_.size(), kMaxHeaderBytes));
      stream_.Feed(part);
      if (part.ends_with('\n')) EndLine();
    }
  }

 private:
  static constexpr size_t kMaxHeaderBytes = 16384;

  void EndLine() {
    // A file that changes type has two sections with the same header.
    if (line_.starts_with("diff --git ") && line_ != header_) {
      header_ = line_;
      ++sections_;
    }
    for (const Finding& finding : stream_.TakeFindings()) {
      const bool granted = finding.rule == "granted";
      summary_.holds_granted_secret = summary_.holds_granted_secret || granted;
      if ((granted || (line_.starts_with('+') && finding.label == "SECRET")) && sections_ > 0 &&
          sections_ <= files_.size()) {
        Note(files_[sections_ - 1].path.substr(0, kMaxFindingPathBytes), finding.rule);
      }
    }
    line_.clear();
  }

  void Note(const std::string& path, const std::string& rule) {
    std::vector<PatchFinding>& findings = summary_.findings;
    const auto same = [&](const PatchFinding& other) {
      return other.path == path && other.rule == rule;
    };
    if (findings.size() < kMaxFindings && std::ranges::none_of(findings, same))
      findings.push_back({path, rule});
  }

  RedactingStream stream_;
  const std::vector<FileChange>& files_;
  PatchSummary& summary_;
  std::string line_;
  std::string header_;
  size_t sections_ = 0;
};

}  // namespace

absl::StatusOr<PatchSummary> DescribeChanges(const Git& git, const std::string& base,
                                             const std::string& tree, const Redactor& redactor) {
  PatchSummary summary;
  summary.tree = tree;
  ABX_ASSIGN_OR_RETURN(const std::string raw, git.Run(Diff(base, tree, {"--raw", "-z"})));
  const std::vector<FileChange> files = ParseChanges(raw);
  summary.file_count = files.size();
  if (files.empty()) return summary;
  ABX_ASSIGN_OR_RETURN(const std::string counts, git.Run(Diff(base, tree, {"--numstat"})));
  for (const std::string_view line : Fields(counts, '\n')) {
    const std::vector<std::string_view> fields = Split(line, '\t');
    summary.lines_added += ParseUint(fields[0]).value_or(0);
    summary.lines_removed += ParseUint(fields.size() > 1 ? fields[1] : "").value_or(0);
  }
  // What deserves a second look must not be among those that are left out.
  std::vector<FileChange> listed = files;
  if (listed.size() > kMaxListedFiles)
    std::ranges::stable_partition(listed,
                                  [](const FileChange& file) { return !file.flags.empty(); });
  size_t listed_bytes = 0;
  for (const FileChange& change : listed) {
    listed_bytes += change.path.size() + change.from.size();
    if (summary.files.size() == kMaxListedFiles || listed_bytes > kMaxListedBytes) break;
    summary.files.push_back(change);
  }
  PatchScan scan(redactor, files, summary);
  ABX_RETURN_IF_ERROR(
      git.Stream(Diff(base, tree, {"--patch", "--text"}), "", [&scan](std::string_view piece) {
        scan.Feed(piece);
        return absl::OkStatus();
      }));
  return summary;
}

absl::Status WritePatch(const Git& git, const std::string& base, const std::string& tree,
                        const ByteSink& sink) {
  // Git cannot apply the renaming of a link whose place a directory takes.
  ABX_ASSIGN_OR_RETURN(const std::string renames,
                       git.Run(Diff(base, tree, {"--raw", "--diff-filter=R"})));
  const char* detection = Contains(renames, ":120000 ") ? "--no-renames" : "--find-renames";
  std::string header;
  bool at_start = true;
  const auto pass = [&](std::string_view piece) {
    std::string out;
    while (!piece.empty()) {
      const std::string_view part =
          piece.substr(0, std::min(piece.find('\n'), piece.size() - 1) + 1);
      piece.remove_prefix(part.size());
      (!header.empty() || (at_start && part[0] == 'd') ? header : out) += part;
      at_start = part.ends_with('\n');
      if (at_start && !header.empty()) out += Unambiguous(std::exchange(header, {}));
    }
    return sink(out);
  };
  return git.Stream(Diff(base, tree, {"--patch", "--binary", "--full-index", detection}), "", pass);
}

absl::StatusOr<PatchSummary> TakePatch(const Git& git, const std::string& base,
                                       const std::string& tree, const Redactor& redactor,
                                       const fs::path& file) {
  ABX_ASSIGN_OR_RETURN(PatchSummary summary, DescribeChanges(git, base, tree, redactor));
  ABX_ASSIGN_OR_RETURN(AtomicFile out, AtomicFile::Create(file, 0600));
  Sha256 digest;
  ABX_RETURN_IF_ERROR(WritePatch(git, base, tree, [&](std::string_view piece) {
    digest.Update(piece);
    summary.bytes += piece.size();
    return out.Write(piece);
  }));
  ABX_RETURN_IF_ERROR(out.Commit(/*replace=*/true));
  summary.sha256 = ToHex(AsBytes(digest.Finish()));
  return summary;
}

absl::Status CheckPatch(const fs::path& file, const PatchSummary& summary) {
  if (!Exists(file))
    return NotFound("the run's patch is no longer stored; it may have been pruned");
  ABX_ASSIGN_OR_RETURN(const std::string digest, HashOfFile(file));
  if (digest == summary.sha256) return absl::OkStatus();
  return Damaged(file, " is not the patch that the run recorded; it has been changed since");
}

absl::StatusOr<std::string> ApplyToIndex(const Git& git, const std::string& base,
                                         const fs::path& patch) {
  ABX_RETURN_IF_ERROR(git.Run({"read-tree", base}).status());
  if (std::error_code ignored; fs::file_size(patch, ignored) > 0) {
    const absl::Status applied =
        git.Run({"apply", "--cached", "--whitespace=nowarn", patch}).status();
    if (absl::IsFailedPrecondition(applied))
      return Damaged("the patch does not fit its base: ", applied.message());
    ABX_RETURN_IF_ERROR(applied);
  }
  return git.Line({"write-tree"});
}

}  // namespace agentbox
