#pragma once

// What passes between an asker and a person is exact, and the store is redacted. So the exact text
// stays in the asker's memory, which the person's process reaches by a socket on the asker's desk.

#include <deque>
#include <thread>

#include "base/fd.h"
#include "base/stop.h"
#include "inbox/card.h"

namespace agentbox {

// The asker's side. Cards go by their nonces. Safe on any thread, but for Open and Close.
class ExactCards {
 public:
  struct Said {
    Json value;
    std::string comment;
    ABX_FIELDS(value, comment)
  };

  ExactCards() = default;
  ExactCards(const ExactCards&) = delete;
  ExactCards& operator=(const ExactCards&) = delete;
  ~ExactCards() { Close(); }

  absl::Status Open(const fs::path& desk);
  void Close();

  // Without `detail`, the store's own is exact.
  void Hold(const std::string& nonce, Card card, std::optional<CardDetail> detail);
  // The card as it is held, or an empty one.
  Card Held(const std::string& nonce) const;
  // Returns the answer that was handed over under the name `held`, if one was.
  std::optional<Said> Release(const std::string& nonce, const std::string& held = {});
  // The oldest event of one of those artifacts that has one of those names, if any are given. If
  // there is none it is null, and `arrived` stops at the next.
  Json TakeEvent(const std::vector<uint64_t>& ids, const Strings& names, StopToken& arrived);

 private:
  struct Entry {
    Card card;
    std::optional<CardDetail> detail;
    std::map<std::string, Said> answers = {};
  };

  void Serve(int listener, const StopToken& stop);
  Json Handle(const Json& request);

  mutable std::mutex mutex_;
  std::map<std::string, Entry> cards_;
  std::deque<Json> events_;
  uint64_t dropped_ = 0;
  StopSource arrived_;
  StopSource stop_;
  UniqueFd listener_;
  std::jthread thread_;
};

// The person's side. Each gives NotFound if the asker has gone, and Unavailable if it is silent.

// Makes `card` exact, and `detail` if it is given.
absl::Status FetchExact(const fs::path& desk, StoredCard& card, CardDetail* detail,
                        const Deadline& deadline);
// Returns the name under which the asker holds it.
absl::StatusOr<std::string> HandOverAnswer(const fs::path& desk, const StoredCard& card,
                                           const ExactCards::Said& said);
absl::Status HandOverEvent(const fs::path& desk, const StoredCard& card, const std::string& name,
                           const Json& data);

}  // namespace agentbox
