#pragma once

// Cards on a terminal.

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "agentbox/inbox.h"

namespace abx {

// All that a person needs to answer it, made harmless for `fd`.
std::string DescribeCard(int fd, const agentbox::Inbox& inbox, const agentbox::Card& card);

// Shows a card that waits, and reads its answer from the terminal. It returns without one on an
// empty line, once the card has been settled elsewhere, or when `stop` says so.
void Interview(const agentbox::Inbox& inbox, const agentbox::Card& card,
               const std::function<bool()>& stop);

// While it lives, each card that `mine` picks is put to the person, if they are at this terminal.
class Interviewer {
 public:
  Interviewer(const agentbox::Inbox& inbox, std::function<bool(const agentbox::Card&)> mine);
  Interviewer(const Interviewer&) = delete;
  Interviewer& operator=(const Interviewer&) = delete;
  ~Interviewer();

 private:
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace abx
