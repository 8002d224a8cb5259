#pragma once

// Cards in LMDB, redacted, from when they are raised until their asker has the answer.

#include "base/database.h"
#include "inbox/card.h"
#include "project/trust.h"

namespace agentbox {

// Safe on any thread. The database is opened at its first use.
class Inbox::Impl {
 public:
  Impl(ProjectHandle project, const State& state)
      : project_(std::move(project)), directory_(state.directory() / "inbox") {}
  static Inbox Handle(ProjectHandle project, const State& state) {
    return Inbox(std::make_shared<Impl>(std::move(project), state));
  }
  static Impl& Of(const Inbox& inbox) { return *inbox.impl_; }

  // Gives it an id. Cards that no one waits for any more are removed meanwhile.
  absl::Status Add(StoredCard& card, const CardDetail& detail);
  absl::StatusOr<StoredCard> Get(uint64_t id);
  absl::StatusOr<CardDetail> Detail(uint64_t id);
  absl::StatusOr<std::vector<StoredCard>> All();
  // These two are atomic across processes. A `detail` replaces the card's own.
  absl::Status Change(uint64_t id, const std::function<absl::Status(StoredCard&)>& edit,
                      const CardDetail* detail = nullptr);
  // Returns the card as it was. With `only_if_over`, Aborted if its end has not come.
  absl::StatusOr<StoredCard> Remove(uint64_t id, bool only_if_over = false);

  // These two give cards as a person is to see them: exact, where their askers still answer. The
  // second gives Unavailable for one that is suspended.
  void MakeExact(std::span<StoredCard> cards) const;
  absl::StatusOr<WholeCard> Whole(uint64_t id);

  // Whether it is still before the person: it has not expired, and its asker has not died.
  bool IsOpen(const StoredCard& card) const;
  // As Inbox::Answer. `proof` goes into the asker's record.
  absl::Status Answer(uint64_t id, const CardAnswer& answer, const Json& proof = {});
  // Passes on what an artifact's page has emitted. False if its asker has ended.
  absl::StatusOr<bool> Emit(uint64_t id, const std::string& name, const Json& data);

  // Has `watch` wake when any card changes.
  absl::Status Notify(FileWatch& watch);

  const ProjectHandle& project() const { return project_; }
  const fs::path& directory() const { return directory_; }
  // An asker's own directory. A lock beside it is held while the asker lives.
  fs::path DeskOf(std::string_view name) const { return directory() / "desks" / name; }
  // Where a secret lies until its asker has had it hidden.
  fs::path StagedSecret(const StoredCard& card) const { return DeskOf(card.desk) / card.nonce; }

 private:
  absl::StatusOr<Database*> Opened();
  template <typename T>
  absl::StatusOr<T> Read(const std::function<absl::StatusOr<T>(Transaction&)>& read);

  ProjectHandle project_;
  fs::path directory_;
  std::mutex mutex_;
  std::shared_ptr<Database> database_;
};

absl::Status NoSuchCard(uint64_t id);

}  // namespace agentbox
