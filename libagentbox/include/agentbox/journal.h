#pragma once

// An append-only log of named streams. Each stream is both a hash chain and a Merkle tree, and each
// commit stores a signed checkpoint. docs/receipt.md specifies the formats.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/identity.h"
#include "agentbox/proof.h"
#include "agentbox/receipt.h"
#include "agentbox/redactor.h"

namespace agentbox {

enum class Source {
  kObserved,  // The recorder saw it happen.
  kClaimed,   // The agent said so.
};

struct Event {
  std::string stream;
  uint64_t seq = 0;  // From 0.
  absl::Time time;
  std::string kind;
  Source source = Source::kObserved;
  std::string data;  // Canonical JSON.
  std::string json;  // The whole event, exactly as hashed.
};

struct StreamInfo {
  std::string name;
  uint64_t size = 0;
  bool sealed = false;
  bool pruned = false;     // Only its seal is left.
  std::string checkpoint;  // The latest, as a signed note.
};

// Receives a long result piece by piece. An error stops the work and is passed back to the caller.
using Writer = std::function<absl::Status(std::string_view)>;

struct Disclosure {
  enum class Kind { kAll, kNone, kListed };

  Kind kind = Kind::kAll;
  std::vector<uint64_t> events = {};  // Sequence numbers, for kListed; at most 10,000.
};

// Copies share one connection, which flushes and closes when the last goes. Safe on any thread, and
// any number of processes may use one directory. A forked child must Open its own.
class AGENTBOX_EXPORT Journal {
 public:
  static constexpr size_t kMaxEventBytes = size_t{1} << 20;

  // Makes `directory` if it is missing. `identity` signs the checkpoints and receipts. A journal
  // that cannot be written is opened for reading, and each write to it is FailedPrecondition.
  static absl::StatusOr<Journal> Open(const std::filesystem::path& directory,
                                      const Identity& identity);

  // Adds an event and returns its sequence number once it is on disk. Threads that append together
  // share one commit. After an error the event is not in the journal.
  //
  // A stream starts with its first event. Its name and `kind` are 1 to 64 of A-Z a-z 0-9 . _ - and
  // are not redacted. OutOfRange past kMaxEventBytes; FailedPrecondition if the stream is sealed.
  absl::StatusOr<uint64_t> Append(std::string_view stream, std::string_view kind,
                                  const RedactedJson& data,
                                  Source source = Source::kObserved) const;

  // As Append, without waiting: the event is on disk within 100 ms, or when a later Append or Flush
  // returns. While commits fail, queued events are kept for the next try and new ones are refused.
  absl::Status Queue(std::string_view stream, std::string_view kind, const RedactedJson& data,
                     Source source = Source::kObserved) const;
  absl::Status Flush() const;

  // Appends a stream's last event, of kind "seal". `data` becomes the summary in its receipt.
  absl::Status Seal(std::string_view stream, const RedactedJson& data) const;

  // Oldest first.
  absl::StatusOr<std::vector<StreamInfo>> Streams() const;
  // NotFound if there is no such stream.
  absl::StatusOr<StreamInfo> Stream(std::string_view stream) const;

  // Visits the committed events from `first` on, until `visit` returns false. It may call the
  // journal.
  absl::Status Read(std::string_view stream, uint64_t first,
                    const std::function<bool(const Event&)>& visit) const;

  // As Read, but goes on with events that any process adds, until the seal, or until none has come
  // for `patience`. The stream need not have started yet.
  absl::Status Follow(std::string_view stream, uint64_t first, absl::Duration patience,
                      const std::function<bool(const Event&)>& visit) const;

  // Recomputes a stream's chain and tree, and checks its checkpoint. The verdict is kTrusted or
  // kUnsealed only if one of `signers` signed it; if there are none, this journal's key must have.
  absl::StatusOr<Verification> Verify(std::string_view stream,
                                      const std::vector<PublicKey>& signers = {}) const;

  // As Verify, for the stream that `checkpoint` names. It is kAltered too if it no longer begins
  // with what that checkpoint signed, which shows a rollback or a rewrite even by the key's holder.
  absl::StatusOr<Verification> VerifySince(std::string_view checkpoint,
                                           const std::vector<PublicKey>& signers = {}) const;

  // Proofs against the stream's latest checkpoint, in time logarithmic in its size.
  absl::StatusOr<Proof> ProveInclusion(std::string_view stream, uint64_t seq) const;
  absl::StatusOr<Proof> ProveConsistency(std::string_view stream, uint64_t old_size) const;

  // Writes a receipt for a stream, sealed or not. DataLoss if the stream does not verify.
  absl::Status Export(std::string_view stream, const Disclosure& disclosure,
                      const Writer& out) const;

  const Identity& identity() const;

  // LMDB trusts its file, so damage to it can show as SIGSEGV, SIGBUS or SIGABRT. A host's handler
  // may ask this, to tell that from a fault of its own.
  static bool InUseOnThisThread();

  class AGENTBOX_HIDDEN Impl;

 private:
  friend class JournalAccess;
  explicit Journal(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace agentbox
