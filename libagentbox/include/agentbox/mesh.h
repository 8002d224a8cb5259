#pragma once

// Nostr: events, private messages, decisions, witnesses and anchors. docs/mesh.md says how they
// travel. Events are passed as their JSON.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/receipt.h"

namespace agentbox {

struct NostrDraft {
  uint16_t kind = 1;
  std::string content = {};
  std::vector<std::vector<std::string>> tags = {};
};

struct MeshMessage {
  std::string id;
  std::string sender;  // A DID.
  absl::Time time;     // As the sender says.
  std::string text;
};

// What a witness said about a checkpoint.
struct Testimony {
  std::string witness;  // A DID.
  std::string stream;
  // "witnessed"; "conflict" if it has seen another history; "silent" if it did not answer in time.
  std::string status;
  std::string event;  // Its signed answer, if any.
};

// A handle: cheap to copy and safe on any thread. FailedPrecondition unless the manifest has a
// relay or peers; PermissionDenied if it is not trusted.
class AGENTBOX_EXPORT Mesh {
 public:
  // Each of these three redacts, signs and journals an event, and returns it once it is in the
  // durable outbox. The daemon or Sync sends it.
  absl::StatusOr<std::string> Publish(const NostrDraft& draft) const;
  // Encrypted for `recipient`, a key in any form.
  absl::StatusOr<std::string> Send(std::string_view recipient, std::string_view text) const;
  // Answers another machine's card, by the id of its request or the start of that.
  absl::StatusOr<std::string> Decide(std::string_view request, bool approve,
                                     std::string_view reason = {}) const;

  // From what is stored here, newest first. `filter` is NIP-01's.
  absl::StatusOr<std::vector<std::string>> Query(std::string_view filter = "{}") const;
  absl::StatusOr<std::vector<MeshMessage>> Messages() const;
  // One exchange with each peer. Unavailable names those that it did not finish with in time.
  absl::Status Sync(absl::Duration timeout = absl::Seconds(10)) const;

  // Publishes the main stream's checkpoint, and that of `run` too if it is given, and waits for the
  // manifest's witnesses.
  absl::StatusOr<std::vector<Testimony>> Anchor(std::string_view run = {},
                                                absl::Duration timeout = absl::Seconds(10)) const;
  // For each stream that `witness` has countersigned, whether the journal still begins with that.
  // NotFound if there is none.
  absl::StatusOr<std::vector<Verification>> VerifyWitnessed(std::string_view witness) const;

  // The block-trail, which needs no relay. Each of the first three gives the trail as JSON.
  absl::StatusOr<std::string> Trail() const;
  // Adds a mark for the pods' latest commit and the journal's checkpoint, unless nothing is new.
  absl::StatusOr<std::string> Mark() const;
  // Asks the manifest's Esplora server which marks are funded.
  absl::StatusOr<std::string> VerifyTrail() const;
  // For each mark, a wallet descriptor that holds the key which spends it.
  absl::StatusOr<std::vector<std::string>> RevealTrailKeys() const;

  class AGENTBOX_HIDDEN Impl;

 private:
  explicit Mesh(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

// OK if `events`, one a line, hold `witness`'s countersignature of the checkpoint in that verified
// receipt. It works offline. Unauthenticated otherwise.
AGENTBOX_EXPORT absl::Status CheckWitness(const Verification& receipt, std::string_view witness,
                                          std::string_view events);

}  // namespace agentbox
