#pragma once

// Cards on a terminal.

#include <functional>
#include <string>
#include <thread>

#include "agentbox/inbox.h"

namespace abx {

// All that a person needs to answer it, made harmless for `fd`.
std::string DescribeCard(int fd, const agentbox::Inbox& inbox, const agentbox::Card& card);

// Shows a card that waits, and reads its answer from the terminal. It returns without one on an
// empty line, once the card has been settled elsewhere, or once `stop` is requested.
void Interview(const agentbox::Inbox& inbox, const agentbox::Card& card,
               const std::stop_token& stop);

// While it lives, each card that `mine` picks is put to the person, if they are at this terminal.
class Interviewer {
 public:
  Interviewer(const agentbox::Inbox& inbox, std::function<bool(const agentbox::Card&)> mine);

 private:
  std::jthread thread_;
};

}  // namespace abx
