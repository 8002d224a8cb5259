#pragma once

#include <deque>
#include <set>

#include "coverage/commit_judge.h"
#include "coverage/merge_policy.h"

namespace agentbox {

// The attachments that some commits could be about, each read and verified once.
class AttachmentShelf {
 public:
  // `named` has the digests that those commits claim. The arguments must outlive it.
  static absl::StatusOr<AttachmentShelf> Open(const CommitRange& range,
                                              const std::set<std::string>& named,
                                              const MergePolicy& policy, absl::Time at,
                                              LineReader& reader);

  // Adds those that no commit names but one resembles. The range's changes must have been read.
  absl::Status AddLikely();

  // The trusted ones of a receipt; never none. PermissionDenied if its keys are not trusted, and
  // otherwise the error says what to fetch.
  absl::StatusOr<std::vector<const Attachment*>> Claimed(const std::string& digest,
                                                         const LoggedCommit& commit);
  // The trusted ones that no commit names, and most of whose files this one changes.
  std::vector<const Attachment*> Likely(const LoggedCommit& commit) const;

  // The name of the trusted key of a run in one of those.
  std::string SignerOf(const AttachedRun& run) const {
    return policy_->SignerAmong(run.keys, at_).value_or("");
  }

 private:
  struct Shelved {
    std::vector<const Attachment*> trusted;
    absl::Status fault;
  };

  AttachmentShelf(const CommitRange& range, const MergePolicy& policy, absl::Time at,
                  LineReader& reader);

  // Null unless it is sound and trusted.
  const Attachment* Shelve(const std::string& digest, absl::StatusOr<Attachment> attachment);

  // Returns those that are sound and trusted, and null for each other.
  absl::StatusOr<std::vector<const Attachment*>> ShelveAll(const std::vector<AttachmentRef>& refs);

  const CommitRange* range_;
  Git users_;
  std::vector<AttachmentRef> unnamed_;
  const MergePolicy* policy_;
  absl::Time at_;
  LineReader* reader_;
  std::vector<VerifyingKey> known_;
  std::deque<Attachment> attachments_;
  std::map<std::string, Shelved> by_digest_;
  std::map<std::string, std::vector<const Attachment*>> by_commit_;
};

}  // namespace agentbox
