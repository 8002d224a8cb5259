#pragma once

// The one way to an adapter: authorise, redact, name, journal, store.

#include <array>
#include <functional>
#include <mutex>
#include <optional>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/json.h"
#include "credential/mandate.h"
#include "journal/journal_impl.h"
#include "slots/backends.h"

namespace agentbox {

// For ids, kinds and the like.
inline constexpr size_t kMaxNameBytes = 256;

// A content-addressed URN with all of the digest that it is the start of.
struct Minted {
  // What the journal files it under.
  std::string name() const { return Cat(urn, ' ', AsBytes(digest)); }

  std::string urn;
  Hash digest{};
};

// What one write does, for its PROV-O activity.
struct Change {
  std::string_view operation;
  Json::Array generated = {};           // Each is an object with an "@id".
  Json::Array used = {};                // The same.
  std::vector<std::string> names = {};  // More to file the activity under.
};

// What passes between the authorizer and the call that stores.
struct Stored {
  std::string activity;  // In JSON-LD.
  std::string urn = {};  // Set if the adapter named what it made.
};

// An entity of a Change.
Json Entity(std::string_view id, std::initializer_list<Json::Member> facts = {});
// The JSON-LD context of activities and of resolved records.
Json RecordContext();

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
  std::vector<std::string> secrets = {};
  Sight sight = Sight::kOwners;
  std::string scope = {};  // An id, in place of all that it would see.
};

class SlotAuthorizer;

// One call that has been authorised. Whatever it hands to an adapter goes through here first.
class SlotCall {
 public:
  // For what identifies something, and so cannot be changed: refused if redaction would.
  absl::Status Name(std::string_view what, std::string_view text, size_t max_bytes);
  // `key` is context, as in a JSON object.
  absl::StatusOr<Json> Value(const Json& value, std::string_view key = {});
  absl::StatusOr<std::string> Text(std::string_view text);
  // Redacts a whole text file and keeps its encoding. Only the rules read what is not UTF-8.
  absl::StatusOr<std::string> Document(std::string_view text);
  // The rule that finds a secret in `bytes`; empty if none does.
  std::string SecretIn(std::string_view bytes) const;

  absl::StatusOr<Minted> Mint(std::string_view kind, const Json& payload) const;

  // Journals the activity, calls `store`, and journals how that went. Coming first, the activity is
  // on the record whenever a crash might have let the write happen.
  absl::Status Write(const Change& change, const std::function<absl::Status(Stored&)>& store);
  // The same for a `store` that returns a StatusOr.
  template <typename Store>
  std::invoke_result_t<Store, Stored&> Yield(const Change& change, const Store& store) {
    std::invoke_result_t<Store, Stored&> result;
    ABX_RETURN_IF_ERROR(
        Write(change, [&](Stored& stored) { return (result = store(stored)).status(); }));
    return result;
  }
  // Calls an adapter, and tells telemetry of that.
  template <typename Work>
  auto Call(std::string_view method, const Work& work) const -> decltype(work()) {
    const absl::Time start = absl::Now();
    auto result = Guarded(work);
    if constexpr (std::is_same_v<decltype(result), absl::Status>) {
      Report(method, start, result);
    } else {
      Report(method, start, result.status());
    }
    return result;
  }
  // For a write to the journal itself. The records, which have been through this call, become
  // events of `kind` in one commit with their activity. Returns those events.
  absl::StatusOr<std::vector<std::string>> Journal(std::string_view operation,
                                                   std::string_view kind,
                                                   std::vector<std::pair<Minted, Json>> records);

  Backends& backends() const;
  const View& view() const;
  const std::string& agent() const;
  bool is_owner() const;

 private:
  friend class SlotAuthorizer;
  SlotCall(const SlotAuthorizer& authorizer, Slot slot, Redactor redactor);

  struct Activity {
    Minted id;
    std::vector<Draft> drafts;
  };
  void Report(std::string_view method, absl::Time start, const absl::Status& status) const;
  absl::StatusOr<Activity> Describe(const Change& change, bool ended) const;
  std::vector<Draft> Drafts(std::string_view kind, const RedactedJson& data,
                            std::vector<std::string> names) const;

  const SlotAuthorizer* authorizer_;
  Slot slot_;
  Redactor redactor_;
  bool off_;
  absl::Time started_;
  bool redacted_ = false;
  std::string degraded_;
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
