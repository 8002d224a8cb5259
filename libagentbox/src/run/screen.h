#pragma once

#include <deque>

#include "base/common.h"

namespace agentbox {

// Follows what a program writes to its terminal, as far as it takes to hand that program to another
// terminal or to none: the modes that it set, and the end of what it drew. One thread at a time.
class Screen {
 public:
  // Returns what a terminal would answer to the questions in it.
  std::string Feed(std::string_view bytes);

  // For a terminal that comes late. It asks nothing, since the answers would be taken for typing.
  std::string Replay() const;
  // For a terminal that leaves: turns off what the program turned on.
  std::string Reset() const;

 private:
  // Whether it is to be drawn again.
  bool Take(std::string_view sequence, std::string& answers);
  void SetModes(std::string_view numbers, bool on);

  std::string pending_;  // The start of an escape sequence.
  std::deque<std::string> drawn_;
  size_t drawn_bytes_ = 0;
  std::map<uint64_t, bool> modes_;  // DEC's private ones.
  Strings keyboards_;               // The stack of kitty's keyboard protocol.
  std::string other_keys_;          // How xterm's modifyOtherKeys was set.
};

// The key that detaches, Ctrl-\, in any of those protocols. Returns where it starts, or npos.
size_t FindDetachKey(std::string_view typed);

}  // namespace agentbox
