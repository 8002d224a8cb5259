#pragma once

// Events in LMDB, numbered in the order of their arrival. That order is also the outbox.

#include <span>

#include "base/database.h"
#include "nostr/filter.h"

namespace agentbox {

// A handle. Threads and processes may share a store.
class EventStore {
 public:
  enum class Fate : uint8_t { kAdded, kDuplicate, kSuperseded, kDeleted };

  struct Stored {
    uint64_t number = 0;
    std::string origin;  // The peer that it came from, if any.
    std::string json;
  };

  struct Found {
    std::vector<uint64_t> numbers;  // Newest first, and of two at one time the lower id.
    uint64_t last = 0;              // The store's last number at that moment.
  };

  using Test = std::function<bool(const NostrEvent&)>;

  static absl::StatusOr<EventStore> Open(const fs::path& directory);

  // Takes verified events in one commit, and carries out their replacements and deletions.
  absl::StatusOr<std::vector<Fate>> Add(std::span<const NostrEvent> events,
                                        std::string_view origin = {}) const;
  // Expired events are passed over. OutOfRange if it would look at more than 200,000.
  absl::StatusOr<Found> Find(std::span<const Filter> filters, const Test& visible = {}) const;
  absl::StatusOr<std::vector<NostrEvent>> Query(const Filter& filter) const;
  // Empty if it has gone.
  absl::StatusOr<std::string> At(uint64_t number) const;
  absl::StatusOr<std::vector<Stored>> After(uint64_t number, size_t most) const;
  absl::StatusOr<uint64_t> Last() const;
  // Has `watch` wake after each change, by any process.
  void Notify(FileWatch& watch) const { database_->Notify(watch); }
  // Removes what arrived before that time, unless `keep` says otherwise.
  absl::Status Sweep(uint64_t before, const Test& keep) const;

  // Small values for the store's users, such as cursors. Empty if there is none.
  absl::StatusOr<std::string> Note(std::string_view name) const;
  absl::Status SetNote(std::string_view name, std::string_view value) const;

 private:
  explicit EventStore(std::shared_ptr<Database> database) : database_(std::move(database)) {}

  std::shared_ptr<Database> database_;
};

}  // namespace agentbox
