#pragma once

// Cards in LMDB, from when they are raised until their asker has the answer. A card is a JSON
// object; what is large is kept beside it as its detail.

#include <functional>
#include <mutex>

#include "agentbox/inbox.h"
#include "base/database.h"
#include "base/json.h"
#include "project/trust.h"

namespace agentbox {

inline int64_t NowMillis() { return absl::ToUnixMillis(absl::Now()); }
inline bool HasPassed(const Json& millis) {
  return millis.count().value_or(0) <= static_cast<uint64_t>(NowMillis());
}

// Safe on any thread. The database is opened at its first use.
class Inbox::Impl {
 public:
  // It may change the card, or make it null to remove it.
  using Edit = std::function<absl::Status(Json& card)>;

  Impl(ProjectHandle project, const State& state)
      : project_(std::move(project)), directory_(state.directory() / "inbox") {}
  static Inbox Handle(ProjectHandle project, const State& state) {
    return Inbox(std::make_shared<Impl>(std::move(project), state));
  }
  static Impl& Of(const Inbox& inbox) { return *inbox.impl_; }

  // Gives it an id, and returns it. Cards that no one waits for any more are removed meanwhile.
  absl::StatusOr<Json> Add(Json card, const Json& detail);
  absl::StatusOr<Json> Get(uint64_t id);
  absl::StatusOr<Json> Detail(uint64_t id);
  absl::StatusOr<std::vector<Json>> All();
  // Atomic across processes. Returns the card as it was. A `detail` replaces the card's own.
  absl::StatusOr<Json> Change(uint64_t id, const Edit& edit, const Json& detail = {});

  // Whether it is still before the person: it has not expired, and its asker has not died.
  bool IsOpen(const Json& card) const;
  // As Inbox::Answer. `proof` goes into the asker's record.
  absl::Status Answer(uint64_t id, const CardAnswer& answer, const Json& proof = {});
  // Passes on what an artifact's page has emitted.
  absl::Status Emit(uint64_t id, const std::string& name, const Json& data);

  // Has `watch` wake when any card changes.
  absl::Status Notify(FileWatch& watch);

  const ProjectHandle& project() const { return project_; }
  const fs::path& directory() const { return directory_; }
  // An asker's own directory. A lock beside it is held while the asker lives.
  fs::path DeskOf(std::string_view name) const { return directory() / "desks" / name; }
  // Where a secret lies until its asker has had it hidden.
  fs::path StagedSecret(const Json& card) const {
    return DeskOf(card["desk"].str()) / card["nonce"].str();
  }

 private:
  absl::StatusOr<std::shared_ptr<Database>> Opened();
  absl::StatusOr<Json> Read(char table, uint64_t id);

  ProjectHandle project_;
  fs::path directory_;
  std::mutex mutex_;
  std::shared_ptr<Database> database_;
};

absl::Status NoSuchCard(uint64_t id);
Card CardFrom(const Json& card);

}  // namespace agentbox
