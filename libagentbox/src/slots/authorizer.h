#pragma once

// The one way to an adapter: who may make which call.

#include <mutex>

#include "credential/mandate.h"
#include "slots/slot_call.h"

namespace agentbox {

// Someone who uses the slots. Without a mandate, it has the owner's rights.
struct Party {
  // Which scopes it sees, from the most to the fewest. A mandate gives at most kGranted.
  enum class Sight : uint8_t {
    kOwners,   // The project's, those in tools.share, and the shared one.
    kGranted,  // The first two.
    kAgents,   // The same, without what a daemon keeps there for its clients.
  };

  std::string did = {};  // Empty for the owner.
  std::optional<Credential> mandate = {};
  std::optional<Identity> signer = {};  // Its key, if that is held here.
  Strings secrets = {};
  Sight sight = Sight::kOwners;
  std::string scope = {};  // An id, in place of all that it would see.
};

// Stands between one party and the adapters. Safe on any thread.
class SlotAuthorizer {
 public:
  SlotAuthorizer(std::shared_ptr<Backends> backends, Party party);

  // `scope` is the namespace or the path that the call concerns.
  absl::StatusOr<SlotCall> ToRead(Slot slot, std::string_view scope = {}) const {
    return Enter(slot, "read", scope);
  }
  absl::StatusOr<SlotCall> ToWrite(Slot slot, std::string_view scope = {}) const {
    return Enter(slot, "write", scope);
  }
  // For what only the owner may write, and always redacted.
  absl::StatusOr<Redactor> AsOwner() const;

  // Whether the party's mandate is the owner's, is for it, and still holds.
  absl::Status CheckMandate() const;
  // As Credentials::Check.
  absl::Status Check(const Credential& credential) const;

  // Whether the party may know of `run`. The owner knows of other projects' runs too.
  bool Sees(std::string_view run) const;
  // Whether an event of the journal's main stream belongs to a scope that the party sees.
  bool Sees(const Event& event) const;

  bool is_owner() const { return !party_.mandate; }
  const Party& party() const { return party_; }
  const std::shared_ptr<Backends>& backends() const { return backends_; }
  Journal::Impl& journal() const { return JournalAccess::Of(backends_->journal()); }

 private:
  friend class SlotCall;
  absl::StatusOr<SlotCall> Enter(Slot slot, std::string_view verb, std::string_view scope) const;
  absl::StatusOr<Redactor> RedactorFor(PrivacyFilter::Policy policy) const;

  std::shared_ptr<Backends> backends_;
  Party party_;
  std::optional<Mandate> mandate_;
  std::string agent_;
  View view_;
  // By policy. They are made once the manifest is seen to be trusted.
  mutable std::mutex mutex_;
  mutable std::array<std::optional<Redactor>, 3> redactors_;
};

}  // namespace agentbox
