#include "slots/bead_ledger.h"

#include <set>

#include "base/json.h"
#include "base/timestamp.h"

namespace agentbox {
namespace {

using enum Bead::Status;

constexpr size_t kMaxBlockers = 1000;

}  // namespace

absl::StatusOr<Bead> BeadLedger::Book::Get(std::string_view id) {
  ABX_LET(std::optional<Bead> bead, Find(id));
  if (!bead) return NotFound("there is no bead ", id);
  return *std::move(bead);
}

absl::StatusOr<Bead> BeadLedger::Change(std::string_view id,
                                        const std::function<absl::Status(Book&, Bead&)>& change) {
  Bead bead;
  const absl::Status status = Transact(/*write=*/true, [&](Book& book) -> absl::Status {
    ABX_LET(bead, book.Get(id));
    ABX_TRY(change(book, bead));
    bead.updated_at = NowInMillis();
    return book.Save(bead);
  });
  ABX_TRY(status);
  return bead;
}

absl::StatusOr<Bead> BeadLedger::Create(const Bead& bead) {
  const absl::Status status = Transact(/*write=*/true, [&bead](Book& book) -> absl::Status {
    if (!bead.parent.empty()) ABX_TRY(book.Get(bead.parent).status());
    ABX_LET(const std::optional<Bead> other, book.Find(bead.id));
    return other ? absl::AlreadyExistsError(Cat(bead.id, " is taken; try again")) : book.Save(bead);
  });
  ABX_TRY(status);
  return bead;
}

absl::StatusOr<Bead> BeadLedger::Show(std::string_view id) {
  absl::StatusOr<Bead> bead;
  ABX_TRY(Transact(/*write=*/false, [&](Book& book) {
    bead = book.Get(id);
    return bead.status();
  }));
  return bead;
}

absl::StatusOr<Bead> BeadLedger::Claim(std::string_view id, std::string_view actor) {
  return Change(id, [actor](Book& /*book*/, Bead& bead) {
    if (bead.status == kClosed) return absl::AbortedError("that bead is closed");
    if (bead.status == kClaimed && bead.actor != actor)
      return absl::AbortedError(Cat("that bead is already claimed by ", bead.actor));
    bead.status = kClaimed;
    bead.actor = actor;
    return absl::OkStatus();
  });
}

absl::StatusOr<Bead> BeadLedger::Close(std::string_view id, std::string_view outcome) {
  return Change(id, [outcome](Book& /*book*/, Bead& bead) {
    bead.status = kClosed;
    bead.tags = Json::ParseOrNull(bead.tags).Set("outcome", outcome).Canonical();
    return absl::OkStatus();
  });
}

absl::StatusOr<Bead> BeadLedger::Depend(std::string_view id, std::string_view blocker) {
  return Change(id, [blocker](Book& book, Bead& bead) -> absl::Status {
    std::set<std::string> seen = {Cat(blocker)};
    for (Strings pending = {Cat(blocker)}; !pending.empty();) {
      if (pending.back() == bead.id)
        return Invalid("that would make a cycle: the bead would wait for itself");
      ABX_LET(const Bead next, book.Get(pending.back()));
      pending.pop_back();
      for (const std::string& further : next.blockers) {
        if (seen.insert(further).second) pending.push_back(further);
      }
    }
    if (!Has(bead.blockers, blocker)) bead.blockers.emplace_back(blocker);
    return bead.blockers.size() > kMaxBlockers
               ? TooLarge("that is over the limit of 1,000 blockers")
               : absl::OkStatus();
  });
}

absl::StatusOr<std::vector<Bead>> BeadLedger::AllUnclosed(std::string_view parent) {
  std::vector<Bead> beads;
  const absl::Status status = Transact(/*write=*/false, [&](Book& book) -> absl::Status {
    if (!parent.empty()) ABX_TRY(book.Get(parent).status());
    ABX_LET(beads, book.Unclosed());
    return absl::OkStatus();
  });
  ABX_TRY(status);
  return beads;
}

absl::StatusOr<std::vector<Bead>> BeadLedger::List(std::string_view parent) {
  ABX_LET(std::vector<Bead> beads, AllUnclosed(parent));
  std::erase_if(beads, [&](const Bead& bead) { return !parent.empty() && bead.parent != parent; });
  return beads;
}

absl::StatusOr<std::vector<Bead>> BeadLedger::Ready(std::string_view parent) {
  ABX_LET(std::vector<Bead> beads, AllUnclosed(parent));
  std::set<std::string> unclosed;
  for (const Bead& bead : beads) unclosed.insert(bead.id);
  std::erase_if(beads, [&](const Bead& bead) {
    return bead.status != kOpen || (!parent.empty() && bead.parent != parent) ||
           std::ranges::any_of(bead.blockers,
                               [&](const std::string& id) { return unclosed.contains(id); });
  });
  return beads;
}

}  // namespace agentbox
