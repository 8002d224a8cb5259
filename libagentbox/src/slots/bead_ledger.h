#pragma once

// The rules of beads, once, for every adapter that has transactions.

#include "agentbox/beads.h"
#include "base/common.h"

namespace agentbox {

class BeadLedger : public BeadAdapter {
 public:
  absl::StatusOr<Bead> Create(const Bead& bead) final;
  absl::StatusOr<Bead> Show(std::string_view id) final;
  absl::StatusOr<Bead> Claim(std::string_view id, std::string_view actor) final;
  absl::StatusOr<Bead> Close(std::string_view id, std::string_view outcome) final;
  absl::StatusOr<Bead> Depend(std::string_view id, std::string_view blocker) final;
  absl::StatusOr<std::vector<Bead>> List(std::string_view parent) final;
  absl::StatusOr<std::vector<Bead>> Ready(std::string_view parent) final;

 protected:
  // The beads, within one transaction.
  class Book {
   public:
    virtual ~Book() = default;
    virtual absl::StatusOr<std::optional<Bead>> Find(std::string_view id) = 0;
    virtual absl::Status Save(const Bead& bead) = 0;
    virtual absl::StatusOr<std::vector<Bead>> Unclosed() = 0;

    absl::StatusOr<Bead> Get(std::string_view id);
  };
  using Body = std::function<absl::Status(Book&)>;

  // Those that write take turns, across processes. `body` may be run again.
  virtual absl::Status Transact(bool write, const Body& body) = 0;

 private:
  // Of any parent, once `parent` is known to exist.
  absl::StatusOr<std::vector<Bead>> AllUnclosed(std::string_view parent);
  absl::StatusOr<Bead> Change(std::string_view id,
                              const std::function<absl::Status(Book&, Bead&)>& change);
};

}  // namespace agentbox
