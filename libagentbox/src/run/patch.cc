#include "run/patch.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>

#include "agentbox/text.h"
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

bool IsActedOn(const fs::path& path) {
  constexpr std::array kNames = {".github",
                                 ".gitlab-ci.yml",
                                 ".circleci",
                                 ".ci",
                                 ".buildkite",
                                 "Jenkinsfile",
                                 ".husky",
                                 ".githooks",
                                 ".pre-commit-config.yaml",
                                 ".gitattributes",
                                 ".gitmodules",
                                 ".vscode",
                                 ".idea",
                                 ".devcontainer",
                                 ".envrc",
                                 ".npmrc",
                                 ".claude",
                                 ".codex",
                                 ".cursor",
                                 ".gemini",
                                 ".mcp.json",
                                 "AGENTS.md",
                                 "CLAUDE.md",
                                 "agentbox.toml"};
  return std::ranges::any_of(path, [&kNames](const fs::path& part) { return Has(kNames, part); });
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
    if (IsActedOn(change.path) || IsActedOn(change.from)) change.flags.emplace_back("config");
  }
  return changes;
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

// `git apply` checks everything before it writes, but cannot undo its writes if the disk fills.
absl::Status CheckSpace(const fs::path& root, const fs::path& file, const PatchSummary& summary) {
  struct statvfs disk{};
  if (statvfs(root.c_str(), &disk) != 0 || disk.f_blocks == 0) return absl::OkStatus();
  uint64_t needed = summary.bytes + ((summary.file_count + 16) * 2 * disk.f_frsize);
  // Binary files are compressed in the patch, which gives their real size on a line of its own.
  std::string line;
  ABX_RETURN_IF_ERROR(StreamFile(file, [&](std::string_view piece) {
    for (const char c : piece) {
      if (c != '\n' && line.size() < 32) line += c;
      if (c != '\n') continue;
      if (line.starts_with("literal ")) needed += ParseUint(line.substr(8)).value_or(0);
      line.clear();
    }
    return absl::OkStatus();
  }));
  return disk.f_bavail * disk.f_frsize >= needed
             ? absl::OkStatus()
             : SystemError(ENOSPC, Cat("apply the patch in ", root));
}

}  // namespace

absl::StatusOr<PatchSummary> DescribeChanges(const Git& git, const std::string& base,
                                             const std::string& tree, const Redactor& redactor) {
  PatchSummary summary;
  summary.tree = tree;
  ABX_ASSIGN_OR_RETURN(const std::string raw, git.Run(Diff(base, tree, {"--raw", "-z"})));
  const std::vector<FileChange> files = ParseChanges(raw);
  summary.file_count = files.size();
  size_t listed_bytes = 0;
  for (const FileChange& change : files) {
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

absl::StatusOr<PatchSummary> TakePatch(const Git& git, const std::string& base,
                                       const std::string& tree, const Redactor& redactor,
                                       const fs::path& file) {
  ABX_ASSIGN_OR_RETURN(PatchSummary summary, DescribeChanges(git, base, tree, redactor));
  ABX_ASSIGN_OR_RETURN(AtomicFile out, AtomicFile::Create(file, 0600));
  Sha256 digest;
  ABX_RETURN_IF_ERROR(git.Stream(Diff(base, tree, {"--patch", "--binary", "--full-index"}), "",
                                 [&](std::string_view piece) {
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
  Sha256 digest;
  ABX_RETURN_IF_ERROR(StreamFile(file, [&digest](std::string_view piece) {
    digest.Update(piece);
    return absl::OkStatus();
  }));
  if (ToHex(AsBytes(digest.Finish())) == summary.sha256) return absl::OkStatus();
  return Damaged(file, " is not the patch that the run recorded; it has been changed since");
}

absl::Status ApplyPatch(const fs::path& root, const fs::path& file, const PatchSummary& summary) {
  if (summary.bytes == 0) return absl::OkStatus();
  const Git git = Git::InCheckout(root);
  const absl::Status fits = git.Run({"apply", "--whitespace=nowarn", "--check", file}).status();
  if (!fits.ok() && git.Run({"apply", "--whitespace=nowarn", "--check", "--reverse", file}).ok()) {
    return absl::AbortedError("the patch is already applied, so nothing was changed");
  }
  if (!fits.ok()) {
    return absl::AbortedError(
        Cat("the patch no longer applies, so nothing was changed (",
            ReplaceAll(ReplaceAll(Cat(fits.message()), "git apply failed: ", ""), "error: ", ""),
            "); to merge it, commit your work and run: abx diff RUN | git -C ",
            QuoteForShell(root.native()), " apply --3way"));
  }
  ABX_RETURN_IF_ERROR(CheckSpace(root, file, summary));
  return git.Run({"apply", "--whitespace=nowarn", file}).status();
}

}  // namespace agentbox
