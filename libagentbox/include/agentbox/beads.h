#pragma once

// Work items: epics and their children, which may block one another.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"

namespace agentbox {

struct BeadRequest {
  std::string title = {};   // At most 4 KiB.
  std::string parent = {};  // Empty for an epic.
  uint32_t priority = 1;    // Up to 1,000; lower comes first.
  std::string tags = "{}";  // A JSON object, at most 64 KiB.
  std::string actor = {};   // Claims it at once.
};

struct AGENTBOX_EXPORT Bead {
  enum class Status { kOpen, kClaimed, kClosed };

  static absl::StatusOr<Bead> FromJson(std::string_view json);
  std::string ToJson() const;

  std::string id;  // A URN.
  std::string title;
  std::string parent;
  Status status = Status::kOpen;
  uint32_t priority = 1;
  std::string actor;
  std::string tags = "{}";  // Has "outcome" once the bead is closed.
  std::vector<std::string> blockers;
  absl::Time created_at;
  absl::Time updated_at;
};

// Where beads are kept, as for MemoryAdapter. Each change is atomic across processes, and returns
// the bead as it then is. NotFound for an id that it does not have.
class AGENTBOX_EXPORT BeadAdapter {
 public:
  virtual ~BeadAdapter() = default;

  // AlreadyExists if the id is taken. A server may give the bead an id of its own.
  virtual absl::StatusOr<Bead> Create(const Bead& bead) = 0;
  virtual absl::StatusOr<Bead> Show(std::string_view id) = 0;
  // Aborted if the bead is closed, or another actor has it.
  virtual absl::StatusOr<Bead> Claim(std::string_view id, std::string_view actor) = 0;
  virtual absl::StatusOr<Bead> Close(std::string_view id, std::string_view outcome) = 0;
  // InvalidArgument if that would make a cycle.
  virtual absl::StatusOr<Bead> Depend(std::string_view id, std::string_view blocker) = 0;
  // The beads that are not closed; with a `parent`, only its children.
  virtual absl::StatusOr<std::vector<Bead>> List(std::string_view parent) = 0;
  // Of those, the open ones whose blockers are all closed.
  virtual absl::StatusOr<std::vector<Bead>> Ready(std::string_view parent) = 0;
};

class AGENTBOX_HIDDEN SlotAuthorizer;

// A handle: cheap to copy and safe on any thread. It behaves as BeadAdapter says, and slots.h lists
// the errors that all slots share. An id may be shortened to its last 12 digits if we made it.
class AGENTBOX_EXPORT Beads {
 public:
  absl::StatusOr<Bead> Create(const BeadRequest& request) const;
  absl::StatusOr<Bead> Show(std::string_view id) const;
  // `actor` is by default the caller's DID. Only the owner may give another.
  absl::StatusOr<Bead> Claim(std::string_view id, std::string_view actor = {}) const;
  absl::StatusOr<Bead> Close(std::string_view id, std::string_view outcome = "done") const;
  absl::StatusOr<Bead> Depend(std::string_view id, std::string_view blocker) const;
  // Both by priority, then oldest first.
  absl::StatusOr<std::vector<Bead>> List(std::string_view parent = {}) const;
  absl::StatusOr<std::vector<Bead>> Ready(std::string_view parent = {}) const;

 private:
  friend class Slots;
  explicit Beads(std::shared_ptr<const SlotAuthorizer> authorizer)
      : authorizer_(std::move(authorizer)) {}

  std::shared_ptr<const SlotAuthorizer> authorizer_;
};

}  // namespace agentbox
