#include "coverage/shelf.h"

#include "base/unicode.h"

namespace agentbox {
namespace {

// For each ref, the commits that change more than half of the files that it hints at.
std::vector<Strings> CommitsLike(const std::vector<AttachmentRef>& refs,
                                 const std::vector<LoggedCommit>& commits) {
  std::map<std::string, std::vector<size_t>> by_hint;
  for (size_t i = 0; i < commits.size(); ++i) {
    if (commits[i].is_merge()) continue;
    for (const LoggedChange& change : commits[i].changes)
      by_hint[PathHint(change.path)].push_back(i);
  }
  std::vector<Strings> like;
  for (const AttachmentRef& ref : refs) {
    std::map<size_t, size_t> shared;
    for (const std::string& hint : ref.hints) {
      for (const size_t commit : by_hint[hint]) ++shared[commit];
    }
    Strings& ids = like.emplace_back();
    for (const auto& [commit, count] : shared) {
      if (2 * count > ref.hints.size()) ids.push_back(commits[commit].id);
    }
  }
  return like;
}

}  // namespace

AttachmentShelf::AttachmentShelf(const CommitRange& range, const MergePolicy& policy, absl::Time at,
                                 LineReader& reader)
    : range_(&range),
      users_(Git::InCheckout(range.root)),
      policy_(&policy),
      at_(at),
      reader_(&reader) {
  for (const ListedSigner& signer : policy.signers) known_.push_back(signer.key);
}

absl::StatusOr<AttachmentShelf> AttachmentShelf::Open(const CommitRange& range,
                                                      const std::set<std::string>& named,
                                                      const MergePolicy& policy, absl::Time at,
                                                      LineReader& reader) {
  AttachmentShelf shelf(range, policy, at, reader);
  ABX_LET(std::vector<AttachmentRef> all, ListAttachments(shelf.users_));
  std::vector<AttachmentRef> refs;
  for (AttachmentRef& ref : all)
    (named.contains(ref.digest) ? refs : shelf.unnamed_).push_back(std::move(ref));
  ABX_TRY(shelf.ShelveAll(refs).status());
  return shelf;
}

absl::Status AttachmentShelf::AddLikely() {
  std::vector<Strings> like = CommitsLike(unnamed_, range_->commits);
  std::vector<AttachmentRef> refs;
  for (size_t i = 0; i < like.size(); ++i) {
    if (!like[i].empty()) refs.push_back(unnamed_[i]);
  }
  std::erase(like, Strings());
  ABX_LET(const std::vector<const Attachment*> found, ShelveAll(refs));
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == nullptr) continue;
    for (const std::string& commit : like[i]) by_commit_[commit].push_back(found[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<const Attachment*>> AttachmentShelf::ShelveAll(
    const std::vector<AttachmentRef>& refs) {
  std::vector<const Attachment*> found;
  const auto take = [&](size_t place, const AttachmentFiles& files) {
    absl::StatusOr<Attachment> opened = files.Open(refs[place], known_);
    if (!opened.ok()) {
      opened = Damaged(
          "the receipt in ", refs[place].ref, " is damaged: ", opened.status().message(),
          "; its author can attach it again with `abx apply --branch` and `abx receipts push`");
    }
    found.push_back(Shelve(refs[place].digest, std::move(opened)));
  };
  ABX_TRY(Explain("a receipt cannot be read; fetch it again with `abx receipts fetch`",
                  AttachmentFiles::Read(range_->git, refs, take)));
  return found;
}

const Attachment* AttachmentShelf::Shelve(const std::string& digest,
                                          absl::StatusOr<Attachment> attachment) {
  Shelved& shelved = by_digest_[digest];
  absl::Status fault = attachment.status();
  if (attachment.ok()) {
    for (const AttachedRun& each : attachment->runs)
      fault.Update(Explain("the receipt of run " + each.run.id,
                           policy_->SignerAmong(each.keys, at_).status()));
    fault.Update(Explain("the list of the lines of run " + attachment->last().run.id,
                         policy_->SignerAmong(attachment->keys, at_).status()));
  }
  shelved.fault.Update(fault);
  if (!fault.ok()) return nullptr;
  return shelved.trusted.emplace_back(&attachments_.emplace_back(*std::move(attachment)));
}

absl::StatusOr<std::vector<const Attachment*>> AttachmentShelf::Claimed(
    const std::string& digest, const LoggedCommit& commit) {
  if (!by_digest_.contains(digest)) {
    absl::StatusOr<Attachment> noted = AttachmentFromNote(users_, commit.id, known_, *reader_);
    if (!noted.ok() || noted->last().digest != digest) {
      return NotFound("the receipt sha256:", TruncateUtf8(digest, 64),
                      " is not here; fetch it with `abx receipts fetch`, once its author has run "
                      "`abx receipts push`");
    }
    Shelve(digest, std::move(noted));
  }
  const Shelved& shelved = by_digest_[digest];
  if (shelved.trusted.empty()) return shelved.fault;
  return shelved.trusted;
}

std::vector<const Attachment*> AttachmentShelf::Likely(const LoggedCommit& commit) const {
  const auto found = by_commit_.find(commit.id);
  return found == by_commit_.end() ? std::vector<const Attachment*>() : found->second;
}

}  // namespace agentbox
