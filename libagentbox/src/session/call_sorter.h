#pragma once

#include <deque>

#include "base/crypto.h"
#include "model/message.h"

namespace agentbox {

// The same for a reply and for what a later request repeats of it.
Hash IdentityOf(const ModelMessage& message);

// "compaction", "side" or "step". `subagent` and `uses_tools` are as below.
std::string PurposeOf(const ModelRequest& request, std::string_view subagent, bool uses_tools);

// Where a call stands among the others.
struct CallPlace {
  std::string purpose = "step";  // As in ModelCalled.
  uint64_t conversation = 0;     // Its own number, which is new unless it `follows` a call.
  uint64_t thread = 0;
  std::optional<uint64_t> follows = {};
  std::string subagent = {};
  std::vector<Hash> messages = {};  // The identities of its own.
  std::vector<Hash> earlier = {};   // And of those of the call that it follows.
};

// Tells conversations, subagents and side calls apart, from the requests alone.
class CallSorter {
 public:
  // For an agent that `uses_tools`, a call that offers none is never a step.
  explicit CallSorter(bool uses_tools) : uses_tools_(uses_tools) {}

  // `busy` says that another call which may be a step is under way.
  CallPlace Sort(const ModelRequest& request, const std::string& subagent, bool busy);
  // For each whole reply. One that calls a tool is a step, whatever its request seemed to be.
  void Answered(uint64_t call, CallPlace& place, const ModelReply& reply);
  bool uses_tools() const { return uses_tools_; }

 private:
  struct Conversation {
    uint64_t number = 0;
    uint64_t thread = 0;
    std::string subagent = {};
    size_t opening = 0;  // How many messages it began with.
    // The rest is of its latest call.
    uint64_t call = 0;
    std::vector<Hash> messages = {};
    Hash reply = {};
    std::string reply_id = {};
    bool waits = false;  // For the results of tools.
  };

  const Conversation* Find(const ModelRequest& request, const CallPlace& place) const;

  bool uses_tools_;
  std::deque<Conversation> conversations_;  // The latest first.
  uint64_t numbers_ = 0;
  uint64_t threads_ = 0;
  std::optional<uint64_t> compacted_;  // The thread that is about to start afresh.
};

}  // namespace agentbox
