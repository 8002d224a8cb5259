#pragma once

// Which of a commit's changes are those of some runs.

#include "coverage/attachment.h"
#include "coverage/commit_range.h"
#include "coverage/expected_file.h"

namespace agentbox {

// An attachment whose work a commit may have.
struct AttachmentUse {
  const Attachment* attachment;
  bool whole;  // The commit must leave all of that work done, and not just some of its commits.
};

// For each weave, the latest version that the commits so far have made.
using VersionsReached = std::map<const Weave*, size_t>;

struct ChangeFinding {
  // Whether no attachment accounts for it.
  bool foreign() const { return source.use == kNoLine || kind == "omitted" || kind == "kept"; }

  std::string path;
  std::string_view kind;  // These three are as in JudgedChange.
  uint64_t first = 0;
  uint64_t count = 0;
  LineSource source = {};
};

struct Judgement {
  // Lines and files.
  uint64_t CountForeign() const;

  std::vector<ChangeFinding> findings;
  std::vector<size_t> superseded;  // As ExpectedFile::superseded.
  VersionsReached reached;         // By this commit.
};

// Adds a change as git's hunks have it.
void AddAsLogged(const LoggedChange& change, LineSource source,
                 std::vector<ChangeFinding>& findings);

// The files of `commit` that JudgeCommit will read for that attachment.
std::vector<TreeEntry> EntriesToJudge(const LoggedCommit& commit, const Attachment& attachment);

// Makes the changes of `uses`, in that order, to the commit's parent, and compares the result with
// the commit.
absl::StatusOr<Judgement> JudgeCommit(const Git& git, LineReader& reader,
                                      const LoggedCommit& commit,
                                      const std::vector<AttachmentUse>& uses,
                                      const VersionsReached& reached);

// The same for a merge, whose changes are from what git would have made of its parents.
absl::StatusOr<Judgement> JudgeMerge(const Git& git, LineReader& reader, const LoggedCommit& merge,
                                     const std::vector<AttachmentUse>& uses,
                                     const VersionsReached& reached);

}  // namespace agentbox
