#pragma once

// What happens to a call once it is authorised: redact, name, journal, store.

#include "base/crypto.h"
#include "record/slot_events.h"
#include "slots/backends.h"

namespace agentbox {

// For ids, kinds and the like.
inline constexpr size_t kMaxNameBytes = 256;

// A content-addressed URN with all of the digest that it is the start of.
struct Minted {
  // What the journal files it under.
  std::string name() const { return Cat(urn, ' ', AsBytes(digest)); }
  Entity entity() const { return {.id = urn, .treat_id = Treat::kFixed}; }

  std::string urn;
  Hash digest{};
};

// What one write does, for its PROV-O activity.
struct Change {
  std::string_view operation;
  std::vector<Entity> generated = {};
  std::vector<Entity> used = {};
  Strings names = {};  // More to file the activity under.
};

// What passes between SlotCall::Write and the function that stores.
struct Stored {
  std::string activity;  // In JSON-LD.
  std::string urn = {};  // Set if the adapter named what it made.
};

// One call that has been authorised. Whatever it hands to an adapter goes through here first.
class SlotCall {
 public:
  // For what identifies something, and so cannot be changed: refused if redaction would.
  absl::Status Name(std::string_view what, std::string_view text, size_t max_bytes = kMaxNameBytes);
  // For a URN that is made of such names.
  Entity Named(std::string urn) const {
    return {.id = std::move(urn), .treat_id = off_ ? Treat::kText : Treat::kFixed};
  }
  // `key` is context, as in a JSON object.
  absl::StatusOr<Json> Value(const Json& value, std::string_view key = {});
  absl::StatusOr<std::string> Text(std::string_view text);
  // Redacts a whole text file and keeps its encoding. Only the rules read what is not UTF-8.
  absl::StatusOr<std::string> Document(std::string_view text);
  // The rule that finds a secret in `bytes`; empty if none does.
  std::string SecretIn(std::string_view bytes) const;

  // As Name and Value, for the fields of an event.
  absl::StatusOr<Admitted> AdmitName(std::string_view what, std::string_view text);
  absl::StatusOr<Admitted> AdmitValue(const Json& value);
  // For the line of a chained log that holds `record`. Refused if redaction would change that.
  absl::StatusOr<Admitted> AdmitLine(std::string_view line, const Json& record);

  // `payload` is canonical JSON.
  absl::StatusOr<Minted> Mint(std::string_view kind, const std::string& payload) const;

  // Journals the activity, calls `store`, and journals how that went. Coming first, the activity is
  // on the record whenever a crash might have let the write happen.
  template <typename Store>
  std::invoke_result_t<Store, Stored&> Write(const Change& change, const Store& store) {
    ABX_LET(const Described activity, Describe(change, /*ended=*/false));
    ABX_TRY(main_.Commit(activity.drafts));
    Stored stored{.activity = activity.drafts[0].data.json()};
    auto result = Call(change.operation, [&] { return store(stored); });
    End(activity.id, stored, StatusOf(result));
    return result;
  }
  // Calls an adapter, and tells telemetry of that.
  template <typename Work>
  auto Call(std::string_view method, const Work& work) const -> decltype(work()) {
    const absl::Time start = absl::Now();
    auto result = Guarded(work);
    Report(method, start, StatusOf(result));
    return result;
  }

  // For a write to the journal itself. Commit stores the events that were staged since the last
  // one, together with their activity, and returns them.
  absl::Status Stage(const Minted& id, auto event) {
    event.id = Fixed{id.urn};
    ABX_LET(Draft draft, main_.Prepare(event));
    staged_.emplace_back(id, std::move(draft));
    return absl::OkStatus();
  }
  absl::StatusOr<Strings> Commit(std::string_view operation);

  Backends& backends() const;
  const View& view() const;
  const std::string& agent() const;
  bool is_owner() const;

 private:
  friend class SlotAuthorizer;
  SlotCall(const SlotAuthorizer& authorizer, Slot slot, Redactor redactor);

  struct Described {
    Minted id;
    std::vector<Draft> drafts;
  };
  static absl::Status StatusOf(const absl::Status& status) { return status; }
  template <typename T>
  static absl::Status StatusOf(const absl::StatusOr<T>& result) {
    return result.status();
  }
  void Report(std::string_view method, absl::Time start, const absl::Status& status) const;
  absl::StatusOr<Described> Describe(const Change& change, bool ended) const;
  void End(const Minted& activity, const Stored& stored, const absl::Status& status) const;
  std::vector<Draft> Drafts(Draft draft, Strings names) const;

  const SlotAuthorizer* authorizer_;
  Slot slot_;
  EventStream main_;
  bool off_;
  absl::Time started_ = absl::Now();
  bool redacted_ = false;
  std::string degraded_;
  std::vector<std::pair<Minted, Draft>> staged_;
};

// A call with its slot's adapter.
template <typename Adapter>
struct OpenSlot {
  SlotCall call;
  std::shared_ptr<Adapter> adapter;
};

}  // namespace agentbox
