#pragma once

#include <absl/functional/function_ref.h>

#include "base/common.h"

namespace agentbox {

// The most of one reply that is read.
inline constexpr size_t kMaxReplyBytes = size_t{64} << 20;

// Finds the JSON texts in a reply, which is one of them, server-sent events or Bedrock's frames.
class ReplyEvents {
 public:
  using Read = absl::FunctionRef<void(std::string_view json)>;

  explicit ReplyEvents(std::string_view path);

  // An empty piece is the end of the reply.
  void Feed(std::string_view piece, Read read);
  // Whether a frame has held an error in place of an event.
  bool failed() const { return failed_; }

 private:
  void FeedFrames(std::string_view piece, Read read);

  bool framed_;
  bool failed_ = false;
  std::string held_;
  std::optional<bool> whole_;  // One JSON text, as opposed to events.
};

}  // namespace agentbox
