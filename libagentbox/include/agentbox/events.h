#pragma once

// Events that agents and hosts announce. They are kept in the journal's main stream, and may be
// passed on from there to a sink.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"

namespace agentbox {

// The kind and the ids are each at most 256 bytes of text.
struct EventRequest {
  std::string kind = {};
  std::string payload = "{}";  // JSON, at most 512 KiB.
  std::string session_id = {};
  std::string execution_id = {};
};

struct AGENTBOX_EXPORT EventRecord {
  std::string ToJson() const;

  std::string urn;
  uint64_t position = 0;  // In the main stream. It grows, but not by one.
  absl::Time time;
  std::string agent;  // A DID; empty for an imported event.
  EventRequest event;
};

struct EventFilter {
  std::string kind = {};  // Empty for all.
  uint64_t first = 0;     // The first position.
};

struct AGENTBOX_EXPORT ImportReport {
  std::string ToJson() const;

  uint64_t chained = 0;    // Records whose hashes were checked.
  uint64_t unchained = 0;  // Records before the chain began, which nothing vouches for.
  uint64_t added = 0;      // Those of both kinds that were new.
  std::string tail_hash;
};

// Receives each event in order and at least once, on a thread of the library's. After an error the
// same event comes again, with back-off. `urn` tells a repeat.
class AGENTBOX_EXPORT EventAdapter {
 public:
  virtual ~EventAdapter() = default;
  virtual absl::Status Deliver(const EventRecord& record) = 0;
};

class AGENTBOX_HIDDEN SlotAuthorizer;

// A handle: cheap to copy and safe on any thread. slots.h lists the errors that all slots share.
class AGENTBOX_EXPORT Events {
 public:
  using Visitor = std::function<bool(const EventRecord&)>;

  // Returns once the event is on disk, without waiting for a sink.
  absl::StatusOr<EventRecord> Dispatch(const EventRequest& request) const;

  // The position that lies after every event so far.
  absl::StatusOr<uint64_t> End() const;
  // Visits events, those of other processes too, until `visit` returns false or none has come for
  // `timeout`. Returns the position to go on from.
  absl::StatusOr<uint64_t> Follow(const EventFilter& filter, absl::Duration timeout,
                                  const Visitor& visit) const;

  // Waits until the sink, if there is one, has every event so far. Unavailable, with the cause, if
  // `timeout` runs out; the events are kept, and a later Dispatch or Flush sends them.
  absl::Status Flush(absl::Duration timeout) const;

  // Verifies one chained JSONL log of the Agentbox ecosystem, in files or directories of them, and
  // takes in its lines as they are. DataLoss names the first broken line, and PermissionDenied one
  // that redaction would change; then nothing is taken. Lines that are here already are skipped.
  absl::StatusOr<ImportReport> Import(const std::vector<std::filesystem::path>& paths) const;

 private:
  friend class Slots;
  explicit Events(std::shared_ptr<const SlotAuthorizer> authorizer)
      : authorizer_(std::move(authorizer)) {}

  std::shared_ptr<const SlotAuthorizer> authorizer_;
};

}  // namespace agentbox
