#pragma once

// The asking side of cards. Nothing here can answer one.

#include <deque>

#include "inbox/card_store.h"
#include "inbox/exact_cards.h"
#include "record/stream.h"

namespace agentbox {

// Safe on any thread. Its cards that wait go with it, and so do its secrets.
class Asker {
 public:
  struct Origin {
    std::string name;
    std::string run;
    fs::path workspace;  // All that its paths can name.
    fs::path directory;  // Where in that they start.
    EventStream events;
    std::function<void(const std::string& news)> tell = {};
  };

  struct Settled {
    bool answered() const { return outcome == "answered"; }

    std::string outcome;  // "answered", "expired", "dismissed" or "cancelled".
    Json value = {};
    std::string comment = {};
    fs::path secret = {};  // Its file, which the caller moves or removes.
  };

  Asker(ProjectHandle project, const State& state, Origin origin)
      : store_(std::move(project), state), origin_(std::move(origin)) {}
  Asker(const Asker&) = delete;
  Asker& operator=(const Asker&) = delete;
  ~Asker();

  // With `replaced`, which must be one of its own, that card is changed.
  absl::StatusOr<uint64_t> Show(const CardRequest& request, uint64_t replaced = 0);
  // Waits for at most `patience`, and never longer than the manifest's cards.timeout.
  absl::StatusOr<Settled> Ask(const CardRequest& request, absl::Duration patience,
                              const StopToken& stop);
  // One of its own as it was asked for; otherwise an empty one.
  Card Shown(uint64_t id);
  // With 0, all of its own. Returns those that were there.
  std::vector<uint64_t> Retract(uint64_t id);
  // From that artifact, or with 0 from any of its own; null if none came.
  absl::StatusOr<Json> NextEvent(uint64_t id, const Strings& names, absl::Duration patience,
                                 const StopToken& stop);

  // A file of the workspace, reached through no link.
  absl::StatusOr<std::string> ReadOwn(const fs::path& path, size_t max_bytes) const;
  // A private directory, made at the first call. It goes with the asker, or soon after its death.
  absl::StatusOr<fs::path> Desk();
  void RemoveDesk();
  Inbox::Impl& store() { return store_; }

 private:
  CardDetail DetailOf(const CardRequest& request, const Json& words) const;
  // Returns it as it is to be stored, and holds it as it is to be shown.
  absl::StatusOr<WholeCard> Compose(const CardRequest& request, const std::string& nonce);
  absl::StatusOr<StoredCard> Raise(const CardRequest& request,
                                   std::optional<absl::Duration> patience);
  absl::StatusOr<Settled> Await(const StoredCard& asked, const StopToken& stop);
  // That card if it is an open one of its own, or with 0 all of those.
  std::vector<uint64_t> Own(uint64_t id);
  absl::Duration Bounded(absl::Duration patience) const;

  Inbox::Impl store_;
  Origin origin_;
  std::mutex mutex_;
  fs::path desk_;
  UniqueFd desk_lock_;
  ExactCards exact_;
  std::map<uint64_t, std::string> raised_;  // With their nonces.
  std::deque<absl::Time> recent_;
};

}  // namespace agentbox
