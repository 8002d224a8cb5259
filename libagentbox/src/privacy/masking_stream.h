#pragma once

#include "agentbox/redactor.h"
#include "base/json.h"
#include "privacy/visible_text.h"

namespace agentbox {

// Passes bytes on exactly, except that a redactor's granted values become [SECRET]; no rule
// applies. The output is the same wherever the input is split. It holds back only what may be the
// start of such a value, of a character or of a colour code. One thread at a time.
class MaskingStream {
 public:
  explicit MaskingStream(const Redactor& redactor);

  // Each returns the output that is now certain.
  std::string Feed(std::string_view bytes);
  // For when the input has paused: keeps only three or more bytes that start a granted value.
  std::string Drain() { return Release(Hold::kStartOfValue); }
  std::string Finish() { return Release(Hold::kNothing); }

  bool masked() const { return masked_; }

 private:
  enum class Hold : uint8_t { kAnyDoubt, kStartOfValue, kNothing };

  size_t Certain(Hold hold);
  std::string Release(Hold hold);

  std::shared_ptr<const Redactor::Impl> redactor_;
  VisibleText visible_;
  std::string text_;     // The end of what was passed on, as context, and then what is held.
  size_t passed_ = 0;    // How much of text_ is context.
  bool hiding_ = false;  // The context ends in a granted value.
  bool masked_ = false;
};

// The same for each string in `value`. Sets `masked` if one changed.
Json MaskGranted(const Redactor& redactor, const Json& value, bool& masked);

}  // namespace agentbox
